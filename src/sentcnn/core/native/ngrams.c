/* The linear term at prediction: a table row for each known token, and for each run of them.
 * A bucket is seldom in the cache, so one chunk's buckets are fetched while the last is added up. */
#include <string.h>

#include "linear.h"

#define FIRST_WORD_ID 2
#define HASH_MULTIPLIER 1000003
#define HASH_MODULUS 0x7fffffff
#define CHUNK 256     /* tokens */
#define ROWS_AHEAD 24 /* tokens, in which time a row arrives from memory */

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

/* For the run of each length that starts at each token of a chunk: its table row, or 0 for none.
 * Until `find_rows`, a run of several tokens has its bucket instead. */
typedef struct {
    uint32_t rows[MAX_NGRAM_LENGTH][CHUNK];
    uint32_t whole[MAX_NGRAM_LENGTH][CHUNK]; /* all ones if the run has only known tokens, else 0 */
} Chunk;

/* Hash the runs of the chunk from token `first` on. Sentence `b` begins no later than that. */
static void find_buckets(const NgramLookup *lookup, Divider buckets, Size b, Size first,
                         Chunk *restrict chunk) {
    Packed sentences = lookup->sentences;
    Size count = MIN(CHUNK, sentences.bounds[sentences.rows] - first);
    Size visible = MIN(count + lookup->longest - 1, sentences.bounds[sentences.rows] - first);
    uint32_t words = (uint32_t)(lookup->first_extra_id - FIRST_WORD_ID);
    uint32_t known[CHUNK + MAX_NGRAM_LENGTH] = {0}; /* a token's id if it has a row, else 0 */
    for (Size i = 0; i < visible; i++) {
        uint32_t id = sentences.ids[first + i];
        known[i] = id - FIRST_WORD_ID < words ? id : 0;
    }
    uint32_t codes[CHUNK];
    for (Size i = 0; i < CHUNK; i++) {
        codes[i] = chunk->rows[0][i] = known[i];
        chunk->whole[0][i] = known[i] ? UINT32_MAX : 0;
    }

    /* From here on `known` only extends runs, which a sentence's first token cannot do. */
    for (Size next = b + 1; next < sentences.rows; next++) {
        if (sentences.bounds[next] >= first + visible) break;
        if (sentences.bounds[next] >= first) known[sentences.bounds[next] - first] = 0;
    }
    for (Size last = 1; last < lookup->longest; last++) {
        for (Size i = 0; i < CHUNK; i++) {
            uint32_t whole = chunk->whole[last - 1][i] & (known[i + last] ? UINT32_MAX : 0);
            codes[i] = extend_code(codes[i], known[i + last]);
            chunk->whole[last][i] = whole;
            chunk->rows[last][i] = remainder_of(codes[i], buckets) & whole;
        }
    }
}

/* Turn the buckets into rows. It is false if one is not in the table. */
static int find_rows(const NgramLookup *lookup, Size count, Chunk *restrict chunk) {
    uint32_t highest_row = 0;
    for (Size last = 1; last < lookup->longest; last++) {
        uint32_t *rows = chunk->rows[last];
        for (Size i = 0; i < count; i++) {
            rows[i] = lookup->row_of_bucket[rows[i]] & chunk->whole[last][i];
            highest_row = MAX(highest_row, rows[i]);
        }
    }
    if (highest_row >= lookup->weights.rows) return 0;
    for (Size last = 0; last < lookup->longest; last++) {
        for (Size i = 0; i < ROWS_AHEAD; i++) {
            prefetch(ROW(float, lookup->weights, chunk->rows[last][i]));
        }
    }
    return 1;
}

/* While token i is added, fetch a row that is needed soon, and a bucket of the next chunk. */
static inline void prefetch_later(const NgramLookup *lookup, const Chunk *chunk, const Chunk *next,
                                  Size last, Size i) {
    prefetch(ROW(float, lookup->weights, chunk->rows[last][(size_t)(i + ROWS_AHEAD) % CHUNK]));
    if (last) prefetch(lookup->row_of_bucket + next->rows[last][i]);
}

/* `add_rows` for two classes, the commonest case, which is kept in registers. */
static inline void add_pairs(const NgramLookup *lookup, Size longest, const Chunk *chunk,
                             const Chunk *next, Size start, Size end, float *sums) {
    float pair[2] = {sums[0], sums[1]};
    for (Size i = start; i < end; i++) {
        float token[2] = {0, 0};
        for (Size last = 0; last < longest; last++) {
            prefetch_later(lookup, chunk, next, last, i);
            token[0] += ROW(float, lookup->weights, chunk->rows[last][i])[0];
            token[1] += ROW(float, lookup->weights, chunk->rows[last][i])[1];
        }
        pair[0] += token[0];
        pair[1] += token[1];
    }
    memcpy(sums, pair, sizeof pair);
}

/* sums [C] += the table rows of the chunk's tokens from `start` to before `end`.
 * Each weight is added in the same order wherever the chunks begin. It is false if a label is
 * no class. */
static int add_rows(const NgramLookup *lookup, const Chunk *chunk, const Chunk *next, Size start,
                       Size end, float *restrict sums) {
    Matrix weights = lookup->weights;
    Size classes = lookup->sums.columns;
    if (classes == 2 && !lookup->labels.data) {
        if (lookup->longest == 2) { /* a constant unrolls the loop */
            add_pairs(lookup, 2, chunk, next, start, end, sums);
        } else {
            add_pairs(lookup, lookup->longest, chunk, next, start, end, sums);
        }
        return 1;
    }
    for (Size i = start; i < end; i++) {
        for (Size last = 0; last < lookup->longest; last++) {
            prefetch_later(lookup, chunk, next, last, i);
            uint32_t row_number = chunk->rows[last][i];
            const float *restrict row = ROW(float, weights, row_number);
            if (!lookup->labels.data) {
                for (Size k = 0; k < classes; k++) {
                    sums[k] += row[k];
                }
                continue;
            }
            if (row_number == 0) continue;
            const int16_t *labels = ROW(int16_t, lookup->labels, row_number);
            for (Size k = 0; k < weights.columns; k++) {
                if (labels[k] < 0 || labels[k] >= classes) return 0;
                sums[labels[k]] += row[k];
            }
        }
    }
    return 1;
}

/* The rows that one sentence has had so far: a bit for each row, and a list to clear them by. */
typedef struct {
    uint32_t *bits;
    uint32_t *rows;
    Size count;
} RowSet;

/* Put the rows of the chunk's tokens from `start` to before `end` in the set, and turn those that
 * were in it into 0. Returns how many words were new. */
static int32_t drop_repeats(RowSet *set, Size longest, Chunk *chunk, Size start, Size end) {
    uint32_t *restrict bits = set->bits, *restrict list = set->rows;
    Size count = set->count;
    int32_t new_words = 0;
    for (Size last = 0; last < longest; last++) {
        for (Size i = start; i < end; i++) {
            uint32_t row = chunk->rows[last][i];
            uint32_t is_new = ~bits[row / 32] >> row % 32 & (row != 0);
            bits[row / 32] |= 1u << row % 32;
            list[count] = row;
            count += is_new;
            chunk->rows[last][i] = row * is_new;
        }
        if (last == 0) new_words = (int32_t)(count - set->count);
    }
    set->count = count;
    return new_words;
}

static void clear(RowSet *set) {
    while (set->count) {
        set->bits[set->rows[--set->count] / 32] = 0;
    }
}

void add_ngram_rows(const NgramLookup *lookup, Workspace *space) {
    Size bit_bytes = (lookup->weights.rows / 32 + 1) * sizeof(uint32_t);
    RowSet seen = {.bits = allocate(space, bit_bytes)};
    seen.rows = allocate(space, lookup->weights.rows * sizeof(uint32_t));
    if (space->fault) return;
    memset(seen.bits, 0, bit_bytes);

    const int64_t *bounds = lookup->sentences.bounds;
    Size total = bounds[lookup->sentences.rows];
    Divider buckets = new_divider((uint32_t)lookup->buckets);
    Chunk chunks[2], *chunk = chunks, *next = chunks + 1;
    Size b = 0;
    int is_valid = 1;
    find_buckets(lookup, buckets, b, bounds[0], next);
    for (Size first = bounds[0]; is_valid && first < total; first += CHUNK) {
        Size count = MIN(CHUNK, total - first);
        Chunk *done = chunk;
        chunk = next;
        next = done;
        is_valid = find_rows(lookup, count, chunk);
        find_buckets(lookup, buckets, b, first + count, next); /* after the last, an empty one */
        Size start = 0;
        while (is_valid && start < count) {
            while (bounds[b + 1] <= first + start) {
                b++;
                clear(&seen);
            }
            Size end = MIN(count, bounds[b + 1] - first);
            if (lookup->distinct_words) {
                lookup->distinct_words[b] += drop_repeats(&seen, lookup->longest, chunk, start, end);
            }
            is_valid = add_rows(lookup, chunk, next, start, end, ROW(float, lookup->sums, b));
            start = end;
        }
    }
    if (!is_valid) space->fault = INDEX_OUT_OF_RANGE;
}
