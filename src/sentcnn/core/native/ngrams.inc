/* The linear term at prediction: a table row for each known token, and for each run of them.
 * Each step is a loop of its own with no branch on the data, so that many reads are under way at
 * once. Every SIMD level adds a class's weights in the same order. */

#define HASH_MULTIPLIER 1000003
#define HASH_MODULUS 0x7fffffff
#define AHEAD 64 /* steps of a loop, in which time what is fetched arrives from memory */

/* Division of numbers below 2^31 as a product and a shift (Granlund and Montgomery 1994). */
typedef struct {
    uint32_t divisor;
    uint32_t multiplier;
    int shift;
} Divider;

static Divider new_divider(uint32_t divisor) {
    int shift = 31;
    while ((uint64_t)1 << (shift - 31) < divisor) {
        shift++;
    }
    return (Divider){divisor, (uint32_t)(((uint64_t)1 << shift) / divisor + 1), shift};
}

static inline uint32_t remainder_of(uint32_t number, Divider divider) {
    uint32_t quotient = (uint32_t)((uint64_t)number * divider.multiplier >> divider.shift);
    return number - quotient * divider.divisor;
}

/* (code * HASH_MULTIPLIER + id) % HASH_MODULUS. As 2^31 leaves 1, the high bits can be added on. */
static inline uint32_t extend_code(uint32_t code, uint32_t id) {
    uint64_t product = (uint64_t)code * HASH_MULTIPLIER + id;
    uint32_t folded = (uint32_t)(product & HASH_MODULUS) + (uint32_t)(product >> 31);
    return folded >= HASH_MODULUS ? folded - HASH_MODULUS : folded;
}

/* Compilers make this one instruction, where the level has it. */
static inline uint32_t count_bits(uint32_t bits) {
    bits = bits - (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

/* rows [longest, count] = the table row of the run of each length from each of `ids` on, or 0.
 * Runs pass from one sentence into the next. `codes` [count] is scratch. It is false if a row
 * is not in the table. */
static int find_rows(const NgramLookup *lookup, const int32_t *ids, Size count,
                     uint32_t *restrict codes, uint32_t *restrict rows) {
    const uint32_t BROKEN = UINT32_MAX; /* the code of a run that has an unknown token */
    uint32_t words = (uint32_t)(lookup->first_extra_id - FIRST_WORD_ID);
    for (Size i = 0; i < count; i++) {
        int is_known = (uint32_t)ids[i] - FIRST_WORD_ID < words;
        rows[i] = is_known ? ids[i] : 0;
        codes[i] = is_known ? (uint32_t)ids[i] : BROKEN;
    }
    Divider buckets = new_divider((uint32_t)lookup->buckets);
    const uint32_t *index = lookup->index;
    uint32_t highest_row = 0;
    for (Size last = 1; last < lookup->longest; last++) {
        uint32_t *runs = rows + last * count;
        for (Size i = 0; i < count - last; i++) {
            uint32_t broken = ((codes[i] == BROKEN) | (rows[i + last] == 0)) ? BROKEN : 0;
            codes[i] = extend_code(codes[i], rows[i + last]) | broken;
            runs[i] = remainder_of(codes[i] & ~broken, buckets);
        }
        for (Size i = 0; i < count - last; i++) {
            prefetch(index + runs[MIN(i + AHEAD, count - last - 1)] / 32 * 2);
            const uint32_t *entry = index + runs[i] / 32 * 2;
            uint32_t bits = entry[0] << (31 - runs[i] % 32); /* the bucket's own is at the top */
            uint32_t has_row = (bits & ~codes[i]) >> 31;
            runs[i] = (entry[1] + count_bits(bits) - 1) * has_row;
            highest_row = MAX(highest_row, runs[i]);
        }
    }
    return highest_row < lookup->weights.rows;
}

/* Append those of `rows` [count] that are not 0 to `list`, and return how many they are. */
static inline Size list_rows(const uint32_t *rows, Size count, uint32_t *restrict list) {
    Size listed = 0;
    for (Size i = 0; i < count; i++) {
        list[listed] = rows[i];
        listed += rows[i] != 0;
    }
    return listed;
}

/* Keep those of `rows` [count] whose bit in `seen` is clear, set it, and return how many they are. */
static inline Size drop_repeats(uint32_t *restrict rows, Size count, uint32_t *restrict seen) {
    Size kept = 0;
    for (Size i = 0; i < count; i++) {
        uint32_t row = rows[kept] = rows[i];
        kept += ~seen[row / 32] >> row % 32 & 1;
        seen[row / 32] |= 1u << row % 32;
    }
    return kept;
}

/* sums [C] = the sum of the table's `rows` [count], which AHEAD more follow. */
static void add_dense_rows(Matrix weights, const uint32_t *rows, Size count, float *sums) {
    const float *end = ROW(float, weights, weights.rows - 1) + weights.columns;
    for (Size k = 0; k < weights.columns; k += LANES) {
        Floats total = splat(0); /* lanes beyond the classes hold the next row, and are dropped */
        for (Size i = 0; i < count; i++) {
            const float *later = ROW(float, weights, rows[i + AHEAD]) + k;
            prefetch(later);
            prefetch((const void *)((uintptr_t)later + VECTOR_BYTES - 1)); /* may be another line */
            const float *row = ROW(float, weights, rows[i]) + k;
            total = add(total, end - row >= LANES ? load(row) : load_part(row, end - row));
        }
        store_part(sums + k, total, weights.columns - k);
    }
}

/* The same, into zeros, for weights that each name their class. It is false if one names none. */
static int add_labelled_rows(const NgramLookup *lookup, const uint32_t *rows, Size count,
                             float *restrict sums) {
    for (Size i = 0; i < count; i++) {
        const float *row = ROW(float, lookup->weights, rows[i]);
        const int16_t *labels = ROW(int16_t, lookup->labels, rows[i]);
        prefetch(ROW(float, lookup->weights, rows[i + AHEAD]));
        prefetch(ROW(int16_t, lookup->labels, rows[i + AHEAD]));
        for (Size k = 0; k < lookup->weights.columns; k++) {
            if (labels[k] < 0 || labels[k] >= lookup->sums.columns) return 0;
            sums[labels[k]] += row[k];
        }
    }
    return 1;
}

static void add_ngram_rows(const NgramLookup *lookup, Workspace *space) {
    Packed sentences = lookup->sentences;
    const int64_t *bounds = sentences.bounds;
    Size count = bounds[sentences.rows] - bounds[0];
    Size seen_bytes = DIVIDE_UP(lookup->weights.rows, 32) * sizeof(uint32_t);
    uint32_t *rows = allocate(space, lookup->longest * count * sizeof(uint32_t));
    uint32_t *list = allocate(space, (lookup->longest * count + AHEAD) * sizeof(uint32_t));
    Size *ends = allocate(space, sentences.rows * sizeof(Size)); /* of each sentence in `list` */
    uint32_t *seen = allocate(space, seen_bytes); /* a bit for each row that a sentence has had */
    if (space->fault) return;
    memset(seen, 0, seen_bytes);
    if (!find_rows(lookup, sentences.ids + bounds[0], count, list, rows)) {
        space->fault = INDEX_OUT_OF_RANGE;
        return;
    }

    Size end = 0;
    for (Size b = 0; b < sentences.rows; b++) {
        Size start = end;
        for (Size last = 0; last < lookup->longest; last++) {
            const uint32_t *runs = rows + last * count + bounds[b] - bounds[0];
            Size listed = list_rows(runs, bounds[b + 1] - bounds[b] - last, list + end);
            end += lookup->counts_repeats ? listed : drop_repeats(list + end, listed, seen);
            if (last == 0) lookup->words[b] = (int32_t)(end - start);
        }
        ends[b] = end;
        for (Size i = start; i < end; i++) {
            seen[list[i] / 32] = 0;
        }
    }
    memset(list + end, 0, AHEAD * sizeof(uint32_t));

    for (Size b = 0, start = 0; b < sentences.rows; start = ends[b++]) {
        float *sums = ROW(float, lookup->sums, b);
        if (!lookup->labels.data) {
            add_dense_rows(lookup->weights, list + start, ends[b] - start, sums);
        } else if (!add_labelled_rows(lookup, list + start, ends[b] - start, sums)) {
            space->fault = INDEX_OUT_OF_RANGE;
        }
    }
}
