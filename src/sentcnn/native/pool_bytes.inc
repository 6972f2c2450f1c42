/* The forward pass for prediction, from projections that are stored as bytes.
 * Sums are kept in 16 bits, so none can overflow, and every SIMD level gives the same result. */

#define VECTOR_BYTES (4 * LANES)
#define BYTE_VECTORS 4 /* at a time: each needs two sums and two running maxima */
#define BYTE_MAPS (BYTE_VECTORS * VECTOR_BYTES)
#define PREFETCH_WORDS 16

/* The windows of one sentence, as filters of one width see them. */
typedef struct {
    const uint8_t *const *words; /* [count + width - 1] rows of the table, then PREFETCH_WORDS */
    Size count;
    Size width;
    Size first_tap; /* the column of the first tap of the first map */
    Size maps;      /* the columns from one tap to the next */
} Windows;

/* peaks [vectors * VECTOR_BYTES]: the largest window sums of the maps from `first_map` on.
 *
 * A 16-bit lane holds the bytes of two maps, an even and an odd one. Whole lanes are added up, and
 * beside them their high bytes alone. The sum of the low bytes is what is left. */
static ALWAYS_INLINE void byte_peaks(Windows windows, Size first_map, int vectors, int16_t *peaks) {
    Shorts best_lows[BYTE_VECTORS];
    Shorts best_highs[BYTE_VECTORS];
    FOR_UNROLLED(v, vectors) {
        best_lows[v] = best_highs[v] = splat_shorts(0);
    }
    Size bytes_to_prefetch = first_map == 0 ? windows.width * windows.maps : 0;
    for (Size start = 0; start < windows.count; start++) {
        const uint8_t *const *words = windows.words + start;
        for (Size byte = 0; byte < bytes_to_prefetch; byte += CACHE_LINE) {
            prefetch(words[PREFETCH_WORDS] + windows.first_tap + byte);
        }
        Size column = windows.first_tap + first_map;
        Shorts lanes[BYTE_VECTORS];
        Shorts highs[BYTE_VECTORS];
        FOR_UNROLLED(v, vectors) {
            lanes[v] = load_byte_pairs(words[0] + column + v * VECTOR_BYTES);
            highs[v] = high_bytes(lanes[v]);
        }
        for (Size offset = 1; offset < windows.width; offset++) {
            column += windows.maps;
            FOR_UNROLLED(v, vectors) {
                Shorts pairs = load_byte_pairs(words[offset] + column + v * VECTOR_BYTES);
                lanes[v] = add_shorts(lanes[v], pairs);
                highs[v] = add_shorts(highs[v], high_bytes(pairs));
            }
        }
        FOR_UNROLLED(v, vectors) {
            Shorts lows = subtract_shorts(lanes[v], times_256(highs[v]));
            best_lows[v] = max_shorts(best_lows[v], lows);
            best_highs[v] = max_shorts(best_highs[v], highs[v]);
        }
    }
    FOR_UNROLLED(v, vectors) {
        int16_t even[SHORT_LANES];
        int16_t odd[SHORT_LANES];
        store_shorts(even, best_lows[v]);
        store_shorts(odd, best_highs[v]);
        for (int lane = 0; lane < SHORT_LANES; lane++) {
            peaks[v * VECTOR_BYTES + 2 * lane] = even[lane];
            peaks[v * VECTOR_BYTES + 2 * lane + 1] = odd[lane];
        }
    }
}

/* features [M] of the filters from `first_filter` on */
static void byte_features(Windows windows, Matrix affine, Size first_filter,
                          float *restrict features) {
    for (Size first_map = 0; first_map < windows.maps; first_map += BYTE_MAPS) {
        Size maps = MIN(BYTE_MAPS, windows.maps - first_map);
        int16_t peaks[BYTE_MAPS];
        switch (DIVIDE_UP(maps, VECTOR_BYTES)) { /* a constant keeps the vectors in registers */
        case 1: byte_peaks(windows, first_map, 1, peaks); break;
        case 2: byte_peaks(windows, first_map, 2, peaks); break;
        case 3: byte_peaks(windows, first_map, 3, peaks); break;
        default: byte_peaks(windows, first_map, BYTE_VECTORS, peaks);
        }
        const float *scales = ROW(float, affine, 0) + first_filter + first_map;
        const float *shifts = ROW(float, affine, 1) + first_filter + first_map;
        const float *floors = ROW(float, affine, 2) + first_filter + first_map;
        for (Size map = 0; map < maps; map++) {
            /* The sum comes first, because some levels would fuse a product with a later sum. */
            float feature = (peaks[map] + shifts[map]) * scales[map];
            features[first_map + map] = MAX(feature, floors[map]);
        }
    }
}

static Status pool_bytes(const TableLookup *lookup) {
    Packed sentences = lookup->sentences;
    FilterShape shape = lookup->shape;

    /* The tokens' rows in order, with enough padding around each sentence for any window. */
    Size gap = widest_filter(shape);
    Size tokens = sentences.bounds[sentences.rows] - sentences.bounds[0];
    Size count = tokens + (sentences.rows + 1) * gap + PREFETCH_WORDS;
    const uint8_t **words = malloc(count * sizeof *words);
    if (!words) return OUT_OF_MEMORY;
    for (Size i = 0; i < count; i++) {
        words[i] = lookup->table.data;
    }
    const uint8_t **sentence = words + gap;
    for (Size b = 0; b < sentences.rows; b++) {
        for (Size token = sentences.bounds[b]; token < sentences.bounds[b + 1]; token++) {
            *sentence++ = ROW(uint8_t, lookup->table, sentences.ids[token]);
        }
        sentence += gap;
    }

    sentence = words + gap;
    for (Size b = 0; b < sentences.rows; b++) {
        Size length = sentences.bounds[b + 1] - sentences.bounds[b];
        Windows windows = {.maps = shape.maps};
        for (Size group = 0; group < shape.groups; group++) {
            windows.width = shape.widths[group];
            windows.words = sentence - (windows.width - 1);
            windows.count = MAX(1, length + windows.width - 1); /* an empty text is all padding */
            float *features = ROW(float, lookup->features, b) + group * shape.maps;
            byte_features(windows, lookup->affine, group * shape.maps, features);
            windows.first_tap += windows.width * shape.maps;
        }
        sentence += length + gap;
    }
    free(words);
    return OK;
}
