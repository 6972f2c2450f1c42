/* The forward pass for prediction, from a table of bytes.
 *
 * A byte is a word's shortfall: how far its projection lies below the largest that the tap can have.
 * So the best window has the least sum, and a sum only grows. One that stops at 255 is too far down
 * to pass the ReLU, and nothing is lost. Every SIMD level gives the same result. */

#define VECTOR_BYTES (4 * LANES)
#define BYTE_VECTORS 4 /* at a time: 100 maps take one pass from AVX2 up */
#define BYTE_MAPS (BYTE_VECTORS * VECTOR_BYTES)
#define PREFETCH_WORDS 24 /* a rare word's row takes this many tokens to arrive from memory */

typedef const uint8_t *TableRow;

/* The windows of one sentence, as up to BYTE_MAPS filters of one width see them. */
typedef struct {
    const TableRow *words; /* [span + PREFETCH_WORDS] */
    Size count;            /* of the windows */
    Size span;             /* from the first word to that of the next sentence; `count` or more */
    Size width;
    Size maps;
    Size column; /* of the first of these filters' first tap */
    Size stride; /* the columns from one tap to the next */
} Windows;

static ALWAYS_INLINE void prefetch_taps(const uint8_t *taps, Size stride, int width, int vectors) {
    FOR_UNROLLED(offset, width) {
        FOR_UNROLLED(line, DIVIDE_UP(vectors * VECTOR_BYTES, CACHE_LINE)) {
            prefetch(taps + offset * stride + line * CACHE_LINE);
        }
    }
}

/* least [BYTE_MAPS]: each filter's least sum over a window, or 255 if that is less */
static ALWAYS_INLINE void least_sums(const Windows *windows, int width, int vectors,
                                     uint8_t *restrict least) {
    Size stride = windows->stride;
    Size first_maps[BYTE_VECTORS]; /* of each vector */
    Bytes best_sums[BYTE_VECTORS];
    FOR_UNROLLED(v, vectors) {
        first_maps[v] = v * VECTOR_BYTES;
        best_sums[v] = full_bytes();
    }
    /* The last vector overlaps its neighbour, so as not to fetch memory beyond the maps. */
    first_maps[vectors - 1] = MAX(0, windows->maps - VECTOR_BYTES);

    const TableRow *words = windows->words;
    for (; words < windows->words + windows->count; words++) {
        prefetch_taps(words[PREFETCH_WORDS] + windows->column, stride, width, vectors);
        Bytes sums[BYTE_VECTORS];
        FOR_UNROLLED(v, vectors) {
            sums[v] = load_bytes(words[0] + windows->column + first_maps[v]);
        }
        UNROLL
        for (int offset = 1; offset < width; offset++) {
            const uint8_t *taps = words[offset] + windows->column + offset * stride;
            FOR_UNROLLED(v, vectors) {
                sums[v] = add_bytes(sums[v], load_bytes(taps + first_maps[v]));
            }
        }
        FOR_UNROLLED(v, vectors) {
            best_sums[v] = min_bytes(best_sums[v], sums[v]);
        }
    }
    for (; words < windows->words + windows->span; words++) {
        prefetch_taps(words[PREFETCH_WORDS] + windows->column, stride, width, vectors);
    }
    FOR_UNROLLED(v, vectors) {
        store_bytes(least + first_maps[v], best_sums[v]);
    }
}

/* With constant sizes, the loops of `least_sums` unroll and its vectors stay in registers. */
static ALWAYS_INLINE void least_sums_by_width(const Windows *windows, int vectors, uint8_t *least) {
    switch (windows->width) {
    case 1: least_sums(windows, 1, vectors, least); break;
    case 2: least_sums(windows, 2, vectors, least); break;
    case 3: least_sums(windows, 3, vectors, least); break;
    case 4: least_sums(windows, 4, vectors, least); break;
    case 5: least_sums(windows, 5, vectors, least); break;
    default: least_sums(windows, (int)windows->width, vectors, least);
    }
}

/* Fill in sentence b's features for the filters of `windows`, which begin at `first_filter`. */
static void byte_features(const TableLookup *lookup, const Windows *windows, Size b,
                          Size first_filter) {
    uint8_t least[BYTE_MAPS];
    switch (DIVIDE_UP(windows->maps, VECTOR_BYTES)) {
    case 1:
    case 2: least_sums_by_width(windows, 2, least); break;
    case 3: least_sums_by_width(windows, 3, least); break;
    default: least_sums_by_width(windows, BYTE_VECTORS, least);
    }
    const float *scales = ROW(float, lookup->affine, 0) + first_filter;
    const float *biases = ROW(float, lookup->affine, 1) + first_filter;
    const float *floors = ROW(float, lookup->affine, 2) + first_filter;
    float *restrict features = ROW(float, lookup->features, b) + first_filter;
    for (Size map = 0; map < windows->maps; map++) {
        /* The sum comes first, because some levels would fuse a product with a later sum. */
        float feature = (least[map] + biases[map]) * scales[map];
        features[map] = MAX(feature, floors[map]);
    }
}

/* Fill in the features of sentence b, whose `length` rows lie between `gap` rows of padding. */
static void pool_sentence(const TableLookup *lookup, Size b, const TableRow *words, Size length,
                          Size gap) {
    FilterShape shape = lookup->shape;
    Size first_tap = 0;
    for (Size group = 0; group < shape.groups; group++) {
        Size width = shape.widths[group];
        for (Size first_map = 0; first_map < shape.maps; first_map += BYTE_MAPS) {
            Windows windows = {
                .words = words - (width - 1),
                .count = MAX(1, length + width - 1), /* an empty sentence is all padding */
                .span = length + gap,
                .width = width,
                .maps = MIN(BYTE_MAPS, shape.maps - first_map),
                .column = first_tap + first_map,
                .stride = shape.maps,
            };
            byte_features(lookup, &windows, b, group * shape.maps + first_map);
        }
        first_tap += width * shape.maps;
    }
}

static Status pool_bytes(const TableLookup *lookup) {
    Packed sentences = lookup->sentences;

    /* The tokens' rows in order, with enough padding around each sentence for any window. */
    Size gap = widest_filter(lookup->shape);
    Size tokens = sentences.bounds[sentences.rows] - sentences.bounds[0];
    Size count = tokens + (sentences.rows + 1) * gap + PREFETCH_WORDS;
    TableRow *rows = malloc(count * sizeof(TableRow));
    if (!rows) return OUT_OF_MEMORY;
    for (Size i = 0; i < count; i++) {
        rows[i] = lookup->table.data;
    }
    TableRow *words = rows + gap;
    for (Size b = 0; b < sentences.rows; b++) {
        for (Size token = sentences.bounds[b]; token < sentences.bounds[b + 1]; token++) {
            *words++ = ROW(uint8_t, lookup->table, sentences.ids[token]);
        }
        words += gap;
    }

    words = rows + gap;
    for (Size b = 0; b < sentences.rows; b++) {
        Size length = sentences.bounds[b + 1] - sentences.bounds[b];
        pool_sentence(lookup, b, words, length, gap);
        words += length + gap;
    }
    free(rows);
    return OK;
}
