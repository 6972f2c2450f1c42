/* The backward pass. Only a filter's winning window has a gradient, so the gradient of the
 * projections [T, U] is a sparse matrix. It is listed first, and then multiplied both ways. */

/* An entry of that matrix: a word under one tap of a winning window. */
typedef struct {
    int32_t word;
    float gradient;
} Entry;

typedef struct {
    const Backward *pass;
    Entry *entries; /* [T, B]: each tap's entries come first in its row */
    Size *counts;   /* [T]: how many they are */
    Scratch active; /* for each thread: B sentence numbers */
    Scratch strips; /* for each thread: U WordStrips */
} SparseGradient;

/* List the entries of the taps of one block of filters. Items are always written, but counted only
 * if they belong: after dropout, a branch would be unpredictable. */
static void list_entries(const void *context, Size job, int thread) {
    const SparseGradient *sparse = context;
    const Forward *forward = &sparse->pass->forward;
    Packed sentences = forward->sentences;
    Matrix starts = forward->starts;
    Matrix d_peaks = sparse->pass->d_peaks;
    FilterBlock block = filter_block(forward->shape, job);
    Size *restrict active = scratch_part(sparse->active, thread);
    int has_tokens = sentences.bounds[sentences.rows] > 0; /* an entry outside reads token 0 */
    for (Size map = 0; map < block.maps; map++) {
        Size filter = block.first_filter + map;
        Size active_count = 0;
        for (Size b = 0; has_tokens && b < sentences.rows; b++) {
            active[active_count] = b;
            active_count += ROW(float, d_peaks, b)[filter] != 0;
        }
        for (Size offset = 0; offset < block.width; offset++) {
            Size tap = block.first_tap + offset * forward->shape.maps + map;
            Entry *restrict entries = sparse->entries + tap * sentences.rows;
            Size count = 0;
            for (Size i = 0; i < active_count; i++) {
                Size b = active[i];
                Size position = ROW(int32_t, starts, b)[filter] + offset;
                Size length = sentences.bounds[b + 1] - sentences.bounds[b];
                int is_inside = (size_t)position < (size_t)length;
                Size token = (sentences.bounds[b] + position) * is_inside;
                entries[count] = (Entry){sentences.ids[token], ROW(float, d_peaks, b)[filter]};
                count += is_inside;
            }
            sparse->counts[tap] = count;
        }
    }
}

/* The products take a strip of columns at a time, so the words and their gradients stay in cache. */
#define STRIP_VECTORS (LANES == 16 ? 2 : 4)
#define STRIP (STRIP_VECTORS * LANES)
#define PREFETCH_TAPS 6

typedef struct {
    float vector[STRIP];
    float gradient[STRIP];
} WordStrip;

/* A walk down the rows of a matrix has too long a stride for the processor to foresee. */
static inline void prefetch_strip(Matrix matrix, Size row, Size first_column) {
    if (row >= matrix.rows) return;
    FOR_UNROLLED(half, 3) {
        prefetch(ROW(float, matrix, row) + MIN(first_column + half * STRIP / 2, matrix.columns));
    }
}

/* Fill in one strip of d_words and d_filters, so that no two threads add to one sum. */
static void backward_strip(const void *context, Size job, int thread) {
    const SparseGradient *sparse = context;
    const Backward *pass = sparse->pass;
    WordStrip *strips = scratch_part(sparse->strips, thread);
    Size first_column = job * STRIP;
    Matrix words = pass->forward.words;
    Matrix filters = pass->forward.filters;
    Size columns[STRIP_VECTORS];      /* where each vector of the strip begins */
    Size columns_left[STRIP_VECTORS]; /* from there on: none for a vector past the end */
    FOR_UNROLLED(v, STRIP_VECTORS) {
        columns[v] = MIN(first_column + v * LANES, words.columns);
        columns_left[v] = words.columns - columns[v];
    }
    for (Size u = 0; u < words.rows; u++) {
        FOR_UNROLLED(v, STRIP_VECTORS) {
            Floats word = load_part(ROW(float, words, u) + columns[v], columns_left[v]);
            store(strips[u].vector + v * LANES, word);
            store(strips[u].gradient + v * LANES, splat(0));
        }
    }
    for (Size t = 0; t < filters.rows; t++) {
        prefetch_strip(filters, t + PREFETCH_TAPS, first_column);
        prefetch_strip(pass->d_filters, t + PREFETCH_TAPS, first_column);
        Floats tap[STRIP_VECTORS];
        Floats d_tap[STRIP_VECTORS];
        FOR_UNROLLED(v, STRIP_VECTORS) {
            tap[v] = load_part(ROW(float, filters, t) + columns[v], columns_left[v]);
            d_tap[v] = splat(0);
        }
        const Entry *entries = sparse->entries + t * pass->d_peaks.rows;
        const Entry *end = entries + sparse->counts[t];
        for (const Entry *entry = entries; entry < end; entry++) {
            WordStrip *word = &strips[entry->word];
            Floats gradient = splat(entry->gradient);
            FOR_UNROLLED(v, STRIP_VECTORS) {
                float *d_word = word->gradient + v * LANES;
                d_tap[v] = mul_add(gradient, load(word->vector + v * LANES), d_tap[v]);
                store(d_word, mul_add(gradient, tap[v], load(d_word)));
            }
        }
        FOR_UNROLLED(v, STRIP_VECTORS) {
            store_part(ROW(float, pass->d_filters, t) + columns[v], d_tap[v], columns_left[v]);
        }
    }
    for (Size u = 0; u < words.rows; u++) {
        FOR_UNROLLED(v, STRIP_VECTORS) {
            Floats d_word = load(strips[u].gradient + v * LANES);
            store_part(ROW(float, pass->d_words, u) + columns[v], d_word, columns_left[v]);
        }
    }
}

static void backward(const Backward *pass, Workspace *space) {
    Size taps = pass->d_filters.rows;
    Packed sentences = pass->forward.sentences;
    SparseGradient sparse = {
        .pass = pass,
        .entries = allocate(space, taps * sentences.rows * sizeof(Entry)),
        .counts = allocate(space, taps * sizeof(Size)),
        .active = thread_scratch(space, sentences.rows * sizeof(Size)),
        .strips = thread_scratch(space, pass->d_words.rows * sizeof(WordStrip)),
    };
    run_unless_faulty(space, list_entries, &sparse, count_blocks(pass->forward.shape));
    run_unless_faulty(space, backward_strip, &sparse, DIVIDE_UP(pass->d_words.columns, STRIP));
}
