/* The forward pass for prediction, from projections that are stored as int16.
 * It serves the models that have no table of bytes. */

#define MAX_VECTORS (LANES == 16 ? 4 : 7) /* running maxima: 100 maps take one pass from AVX2 up */
#define MAPS_AT_ONCE (MAX_VECTORS * SHORT_LANES)
#define PREFETCH_TOKENS 12 /* a rare word's row takes this many tokens to arrive from memory */

/* peaks [MAPS_AT_ONCE]: sentence b's largest window sums, for one width from `first_map` on. */
static inline void table_peaks(const TableLookup *lookup, Size b, Size width, Size first_tap,
                               Size first_map, int16_t *peaks) {
    Matrix table = lookup->table;
    Packed sentences = lookup->sentences;
    Size maps = lookup->shape.maps;
    const int32_t *tokens = sentences.ids + sentences.bounds[b];
    Size length = sentences.bounds[b + 1] - sentences.bounds[b];
    Size tokens_to_come = sentences.bounds[sentences.rows] - sentences.bounds[b];

    Shorts best_sums[MAX_VECTORS];
    FOR_UNROLLED(v, MAX_VECTORS) {
        best_sums[v] = splat_shorts(length ? INT16_MIN : 0);
    }
    for (Size start = 1 - width; start < length; start++) {
        if (first_map == 0 && start >= 0 && start + PREFETCH_TOKENS < tokens_to_come) {
            const int16_t *later_word = ROW(int16_t, table, tokens[start + PREFETCH_TOKENS]);
            for (Size tap = 0; tap < width * maps; tap += CACHE_LINE / sizeof(int16_t)) {
                prefetch(later_word + first_tap + tap);
            }
        }
        Shorts sums[MAX_VECTORS];
        FOR_UNROLLED(v, MAX_VECTORS) {
            sums[v] = splat_shorts(0);
        }
        Size end = MIN(width, length - start);
        for (Size offset = MAX(0, -start); offset < end; offset++) {
            const int16_t *word = ROW(int16_t, table, tokens[start + offset]);
            const int16_t *taps = word + first_tap + offset * maps + first_map;
            FOR_UNROLLED(v, MAX_VECTORS) {
                sums[v] = add_shorts(sums[v], load_shorts(taps + v * SHORT_LANES));
            }
        }
        FOR_UNROLLED(v, MAX_VECTORS) {
            best_sums[v] = max_shorts(best_sums[v], sums[v]);
        }
    }
    FOR_UNROLLED(v, MAX_VECTORS) {
        store_shorts(peaks + v * SHORT_LANES, best_sums[v]);
    }
}

static Status pool_table(const TableLookup *lookup) {
    FilterShape shape = lookup->shape;
    const float *scales = ROW(float, lookup->affine, 0);
    const float *biases = ROW(float, lookup->affine, 1);
    const float *floors = ROW(float, lookup->affine, 2);
    for (Size b = 0; b < lookup->sentences.rows; b++) {
        float *features = ROW(float, lookup->features, b);
        Size first_tap = 0;
        for (Size group = 0; group < shape.groups; group++) {
            for (Size first_map = 0; first_map < shape.maps; first_map += MAPS_AT_ONCE) {
                int16_t peaks[MAPS_AT_ONCE];
                table_peaks(lookup, b, shape.widths[group], first_tap, first_map, peaks);
                Size maps = MIN(MAPS_AT_ONCE, shape.maps - first_map);
                for (Size map = 0; map < maps; map++) {
                    Size filter = group * shape.maps + first_map + map;
                    float feature = peaks[map] * scales[filter] + biases[filter];
                    features[filter] = MAX(feature, floors[filter]);
                }
            }
            first_tap += shape.widths[group] * shape.maps;
        }
    }
    return OK;
}
