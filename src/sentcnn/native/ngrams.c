/* The linear term at prediction: a table row for each known token, and for each run of them.
 * Both look-ups miss the cache, so a chunk of tokens goes through each stage before the next. */
#include <math.h>
#include <string.h>

#include "linear.h"

#define FIRST_WORD_ID 2
#define HASH_MULTIPLIER 1000003
#define HASH_MODULUS 0x7fffffff
#define CHUNK 256 /* tokens */

/* Division of numbers below 2^31 as a product and a shift (Granlund and Montgomery 1994). */
typedef struct {
    uint32_t divisor;
    uint64_t multiplier;
    int shift;
} Divider;

static Divider new_divider(uint32_t divisor) {
    int shift = 31;
    while ((uint64_t)1 << (shift - 31) < divisor) {
        shift++;
    }
    return (Divider){divisor, ((uint64_t)1 << shift) / divisor + 1, shift};
}

static inline uint32_t remainder_of(uint32_t number, Divider divider) {
    uint32_t quotient = (uint32_t)(number * divider.multiplier >> divider.shift);
    return number - quotient * divider.divisor;
}

/* (code * HASH_MULTIPLIER + id) % HASH_MODULUS. As 2^31 leaves 1, the high bits can be added on. */
static inline uint32_t extend_code(uint32_t code, uint32_t id) {
    uint64_t product = (uint64_t)code * HASH_MULTIPLIER + id;
    uint32_t folded = (uint32_t)(product & HASH_MODULUS) + (uint32_t)(product >> 31);
    return folded >= HASH_MODULUS ? folded - HASH_MODULUS : folded;
}

/* rows [longest, CHUNK]: the table row of the run of each length that starts at each of `count`
 * tokens from `first` on, or 0. No sentence after `b` begins before `first`. */
static Status find_rows(const NgramLookup *lookup, Divider buckets, Size b, Size first, Size count,
                        uint32_t rows[][CHUNK]) {
    Packed sentences = lookup->sentences;
    Size visible = MIN(count + lookup->longest - 1, sentences.bounds[sentences.rows] - first);
    uint32_t words = (uint32_t)(lookup->first_extra_id - FIRST_WORD_ID);
    uint32_t known[CHUNK + MAX_NGRAM_LENGTH] = {0}; /* a token's id if it has a row, else 0 */
    for (Size i = 0; i < visible; i++) {
        uint32_t id = sentences.ids[first + i];
        known[i] = id - FIRST_WORD_ID < words ? id : 0;
    }
    memcpy(rows[0], known, count * sizeof(uint32_t));

    /* From here on `known` only extends runs, which a sentence's first token cannot do. */
    for (Size next = b + 1; next < sentences.rows; next++) {
        if (sentences.bounds[next] >= first + visible) break;
        known[sentences.bounds[next] - first] = 0;
    }
    uint32_t codes[CHUNK];
    uint32_t whole[CHUNK]; /* all ones while the run has only known tokens, else 0 */
    for (Size i = 0; i < count; i++) {
        codes[i] = rows[0][i];
        whole[i] = codes[i] ? UINT32_MAX : 0;
    }
    uint32_t highest_row = 0;
    for (Size last = 1; last < lookup->longest; last++) {
        for (Size i = 0; i < count; i++) {
            whole[i] &= known[i + last] ? UINT32_MAX : 0;
            codes[i] = extend_code(codes[i], known[i + last]);
            rows[last][i] = remainder_of(codes[i], buckets) & whole[i];
        }
        for (Size i = 0; i < count; i++) {
            rows[last][i] = lookup->row_of_bucket[rows[last][i]] & whole[i];
            highest_row = MAX(highest_row, rows[last][i]);
        }
    }
    if (highest_row >= lookup->weights.rows) return INDEX_OUT_OF_RANGE;
    for (Size last = 0; last < lookup->longest; last++) {
        for (Size i = 0; i < count; i++) {
            prefetch(ROW(float, lookup->weights, rows[last][i]));
        }
    }
    return OK;
}

/* logits [C] += scale * the table rows of the chunk's tokens from `start` to before `end`.
 * Each weight is added in the same order wherever the chunks begin. */
static Status add_rows(const NgramLookup *lookup, uint32_t rows[][CHUNK], Size start, Size end,
                       float scale, float *restrict logits) {
    Matrix weights = lookup->weights;
    Size classes = lookup->logits.columns;
    if (classes == 2 && !lookup->labels.data) { /* the commonest case, kept in registers */
        float pair[2] = {logits[0], logits[1]};
        for (Size i = start; i < end; i++) {
            float token[2] = {0, 0};
            for (Size last = 0; last < lookup->longest; last++) {
                token[0] += ROW(float, weights, rows[last][i])[0];
                token[1] += ROW(float, weights, rows[last][i])[1];
            }
            pair[0] += scale * token[0];
            pair[1] += scale * token[1];
        }
        memcpy(logits, pair, sizeof pair);
        return OK;
    }
    for (Size i = start; i < end; i++) {
        for (Size last = 0; last < lookup->longest; last++) {
            const float *restrict row = ROW(float, weights, rows[last][i]);
            if (!lookup->labels.data) {
                for (Size k = 0; k < classes; k++) {
                    logits[k] += scale * row[k];
                }
                continue;
            }
            if (rows[last][i] == 0) continue;
            const int16_t *labels = ROW(int16_t, lookup->labels, rows[last][i]);
            for (Size k = 0; k < weights.columns; k++) {
                if (labels[k] < 0 || labels[k] >= classes) return INDEX_OUT_OF_RANGE;
                logits[labels[k]] += scale * row[k];
            }
        }
    }
    return OK;
}

Status add_ngram_logits(const NgramLookup *lookup) {
    const int64_t *bounds = lookup->sentences.bounds;
    Size total = bounds[lookup->sentences.rows];
    Divider buckets = new_divider((uint32_t)lookup->buckets);
    uint32_t rows[MAX_NGRAM_LENGTH][CHUNK];
    Size b = 0;
    for (Size first = bounds[0]; first < total; first += CHUNK) {
        Size count = MIN(CHUNK, total - first);
        Status status = find_rows(lookup, buckets, b, first, count, rows);
        Size start = 0;
        while (status == OK && start < count) {
            while (bounds[b + 1] <= first + start) {
                b++;
            }
            Size end = MIN(count, bounds[b + 1] - first);
            float scale = 1 / sqrtf((float)(bounds[b + 1] - bounds[b]));
            status = add_rows(lookup, rows, start, end, scale, ROW(float, lookup->logits, b));
            start = end;
        }
        if (status != OK) return status;
    }
    return OK;
}
