/* The forward pass for prediction, from a table of projections.
 *
 * In a table of int16, the best window has the largest sum, and a feature is sum * scale + bias.
 *
 * A byte is a word's shortfall: how far its projection lies below the largest that the tap can have.
 * So the best window has the least sum, and a sum only grows. One that stops at 255 is too far down
 * to pass the ReLU, and nothing is lost. A feature is (sum + bias) * scale, which no SIMD level can
 * fuse, so all give the same result. */

#define POOL_VECTORS 4 /* at a time: the bytes of 100 maps take one pass from AVX2 up */
#define POOL_BYTES (POOL_VECTORS * VECTOR_BYTES)
#define PREFETCH_WORDS 64 /* what a rare word needs takes this many tokens to arrive from memory */

typedef const uint8_t *TableRow;

/* The windows of one sentence, as some filters of one width see them. */
typedef struct {
    const TableRow *words; /* [span + PREFETCH_WORDS] */
    Size count;            /* of the windows */
    Size span;             /* from the first word to that of the next sentence; `count` or more */
    Size width;
    Size start;  /* where these filters' first taps begin in a row, in bytes */
    Size size;   /* the bytes that those take: at most POOL_BYTES */
    Size stride; /* the bytes from one tap to the next */
} Windows;

typedef union {
    uint8_t bytes[POOL_BYTES];
    int16_t shorts[POOL_BYTES / 2];
} BestSums;

static ALWAYS_INLINE void prefetch_taps(const uint8_t *taps, Size stride, int width, int vectors) {
    FOR_UNROLLED(offset, width) {
        FOR_UNROLLED(line, DIVIDE_UP(vectors * VECTOR_BYTES, CACHE_LINE)) {
            prefetch(taps + offset * stride + line * CACHE_LINE);
        }
    }
}

/* Find each filter's best sum over a window. */
static ALWAYS_INLINE void pool(const Windows *windows, int in_bytes, int width, int vectors,
                               BestSums *restrict result) {
    Size stride = windows->stride;
    Size offsets[POOL_VECTORS]; /* of each vector */
    Ints best[POOL_VECTORS];
    FOR_UNROLLED(v, vectors) {
        offsets[v] = v * VECTOR_BYTES;
        best[v] = splat_ints(in_bytes ? -1 : INT32_MIN + 0x8000); /* all 255, or all INT16_MIN */
    }
    /* The last vector overlaps its neighbour, so as not to fetch memory beyond the maps. */
    offsets[vectors - 1] = MAX(0, windows->size - VECTOR_BYTES);

    const TableRow *words = windows->words;
    for (; words < windows->words + windows->count; words++) {
        prefetch_taps(words[PREFETCH_WORDS] + windows->start, stride, width, vectors);
        Ints sums[POOL_VECTORS];
        FOR_UNROLLED(v, vectors) {
            sums[v] = load_ints(words[0] + windows->start + offsets[v]);
        }
        UNROLL
        for (int place = 1; place < width; place++) {
            FOR_UNROLLED(v, vectors) {
                Ints taps = load_ints(words[place] + windows->start + place * stride + offsets[v]);
                sums[v] = in_bytes ? add_bytes(sums[v], taps) : add_shorts(sums[v], taps);
            }
        }
        FOR_UNROLLED(v, vectors) {
            best[v] = in_bytes ? min_bytes(best[v], sums[v]) : max_shorts(best[v], sums[v]);
        }
    }
    for (; words < windows->words + windows->span; words++) {
        prefetch_taps(words[PREFETCH_WORDS] + windows->start, stride, width, vectors);
    }
    FOR_UNROLLED(v, vectors) {
        store_ints(result->bytes + offsets[v], best[v]);
    }
}

/* With constant sizes, the loops of `pool` unroll and its vectors stay in registers. */
static ALWAYS_INLINE void pool_by_width(const Windows *windows, int in_bytes, int vectors,
                                        BestSums *best) {
    switch (windows->width) {
    case 1: pool(windows, in_bytes, 1, vectors, best); break;
    case 2: pool(windows, in_bytes, 2, vectors, best); break;
    case 3: pool(windows, in_bytes, 3, vectors, best); break;
    case 4: pool(windows, in_bytes, 4, vectors, best); break;
    case 5: pool(windows, in_bytes, 5, vectors, best); break;
    default: pool(windows, in_bytes, (int)windows->width, vectors, best);
    }
}

/* Fill in sentence b's features for the filters of `windows`, which begin at `first_filter`. */
static ALWAYS_INLINE void fill_features(const TableLookup *lookup, const Windows *windows,
                                        int in_bytes, Size b, Size first_filter) {
    BestSums best;
    switch (in_bytes ? DIVIDE_UP(windows->size, VECTOR_BYTES) : POOL_VECTORS) {
    case 1:
    case 2: pool_by_width(windows, in_bytes, 2, &best); break;
    case 3: pool_by_width(windows, in_bytes, 3, &best); break;
    default: pool_by_width(windows, in_bytes, POOL_VECTORS, &best);
    }
    const float *scales = ROW(float, lookup->affine, 0) + first_filter;
    const float *biases = ROW(float, lookup->affine, 1) + first_filter;
    const float *floors = ROW(float, lookup->affine, 2) + first_filter;
    float *restrict features = ROW(float, lookup->features, b) + first_filter;
    Size maps = in_bytes ? windows->size : windows->size / 2;
    for (Size map = 0; map < maps; map++) {
        float feature = in_bytes ? (best.bytes[map] + biases[map]) * scales[map]
                                 : best.shorts[map] * scales[map] + biases[map];
        features[map] = MAX(feature, floors[map]);
    }
}

/* Fill in the features of sentence b, whose `length` rows lie between `gap` rows of padding. */
static void pool_sentence(const TableLookup *lookup, Size b, const TableRow *words, Size length,
                          Size gap) {
    FilterShape shape = lookup->shape;
    Size item_bytes = lookup->table.item_bytes;
    Size maps_at_once = item_bytes == 1 ? POOL_BYTES : POOL_BYTES / 2;
    for (Size group = 0; group < shape.groups; group++) {
        Size width = shape.widths[group];
        for (Size map = 0; map < shape.maps; map += maps_at_once) {
            Windows windows = {
                .words = words - (width - 1),
                .count = MAX(1, length + width - 1), /* an empty sentence is all padding */
                .span = length + gap,
                .width = width,
                .start = (first_tap_of(shape, group) + map) * item_bytes,
                .size = MIN(maps_at_once, shape.maps - map) * item_bytes,
                .stride = shape.maps * item_bytes,
            };
            if (item_bytes == 1) fill_features(lookup, &windows, 1, b, group * shape.maps + map);
            if (item_bytes == 2) fill_features(lookup, &windows, 0, b, group * shape.maps + map);
        }
    }
}

/* It returns how many ids it has listed as lacking. */
static Size pool_table(const TableLookup *lookup, Workspace *space) {
    Packed sentences = lookup->sentences;
    TableRow padding = lookup->table.data;
    size_t last_row = lookup->table.rows - 1;
    Size row_bytes = lookup->table.row_stride * lookup->table.item_bytes;

    /* The tokens' rows in order, with enough padding around each sentence for any window. */
    Size gap = widest_filter(lookup->shape);
    Size tokens = sentences.bounds[sentences.rows] - sentences.bounds[0];
    Size count = tokens + (sentences.rows + 1) * gap + PREFETCH_WORDS;
    TableRow *rows = allocate(space, count * sizeof(TableRow));
    if (space->fault) return 0;
    TableRow *words = rows;
    Size lacking = 0;
    Size last_token = sentences.bounds[sentences.rows] - 1;
    for (Size b = 0; b < sentences.rows; b++) {
        for (Size i = 0; i < gap; i++) {
            *words++ = padding;
        }
        for (Size token = sentences.bounds[b], end = sentences.bounds[b + 1]; token < end; token++) {
            prefetch(lookup->row_of_id + sentences.ids[MIN(token + PREFETCH_WORDS, last_token)]);
            size_t row = (size_t)lookup->row_of_id[sentences.ids[token]];
            if (row - 1 >= last_row) lookup->lacking[lacking++] = sentences.ids[token];
            *words++ = padding + row * row_bytes;
        }
    }
    if (lacking) return lacking;
    while (words < rows + count) {
        *words++ = padding;
    }

    words = rows + gap;
    for (Size b = 0; b < sentences.rows; b++) {
        Size length = sentences.bounds[b + 1] - sentences.bounds[b];
        pool_sentence(lookup, b, words, length, gap);
        words += length + gap;
    }
    return 0;
}
