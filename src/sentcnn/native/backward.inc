/* The backward pass. Only a filter's winning window has a gradient, so the gradient of the
 * projections [T, U] is a sparse matrix. It is listed first, and then multiplied both ways. */

/* An entry of that matrix: a word under one tap of a winning window. */
typedef struct {
    int32_t word;
    float gradient;
} Entry;

/* List the entries tap by tap. Those of tap t end before entries[ends[t]]. */
static void list_entries(const Backward *pass, Entry *entries, Size *ends) {
    Packed sentences = pass->sentences;
    FilterShape shape = pass->shape;
    Matrix starts = pass->starts;
    Matrix d_peaks = pass->d_peaks;
    Size count = 0;
    Size tap = 0;
    for (Size group = 0; group < shape.groups; group++) {
        for (Size offset = 0; offset < shape.widths[group]; offset++) {
            for (Size filter = group * shape.maps; filter < (group + 1) * shape.maps; filter++) {
                for (Size b = 0; b < sentences.rows; b++) {
                    Size token = sentences.bounds[b] + ROW(int32_t, starts, b)[filter] + offset;
                    if (token < sentences.bounds[b] || token >= sentences.bounds[b + 1]) continue;
                    /* Always written, but kept only if not zero: dropout would defeat a branch. */
                    entries[count] = (Entry){sentences.ids[token], ROW(float, d_peaks, b)[filter]};
                    count += entries[count].gradient != 0;
                }
                ends[tap] = count;
                tap++;
            }
        }
    }
}

/* The products take a strip of columns at a time, so the words and their gradients stay in cache. */
#define STRIP_VECTORS 4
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

/* Fill in one strip of d_words and d_filters. `strips` [U] is scratch space. */
static void backward_strip(const Backward *pass, const Entry *entries, const Size *ends,
                           Size first_column, WordStrip *strips) {
    Matrix words = pass->words;
    Matrix filters = pass->filters;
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
        const Entry *end = entries + ends[t];
        for (const Entry *entry = entries + (t ? ends[t - 1] : 0); entry < end; entry++) {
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

static Status backward(const Backward *pass) {
    Size taps = pass->filters.rows;
    Entry *entries = malloc((taps * pass->sentences.rows + 1) * sizeof(Entry));
    Size *ends = malloc((taps + 1) * sizeof(Size));
    void *strips = malloc(pass->words.rows * sizeof(WordStrip) + CACHE_LINE);
    Status status = entries && ends && strips ? OK : OUT_OF_MEMORY;
    if (status == OK) {
        list_entries(pass, entries, ends);
        for (Size column = 0; column < pass->words.columns; column += STRIP) {
            backward_strip(pass, entries, ends, column, align_to_cache_line(strips));
        }
    }
    free(entries);
    free(ends);
    free(strips);
    return status;
}
