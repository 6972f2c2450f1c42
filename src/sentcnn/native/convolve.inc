/* The forward pass: convolution and max over time. Convolution is linear, so each distinct word is
 * projected onto each tap once, and a window is a sum of projections. */

/* Up to PANEL filters of one width: one job, whose projections stay in cache. */
typedef struct {
    Size width;
    Size maps;
    Size first_filter; /* of the F */
    Size first_tap;    /* of the T */
} FilterBlock;

static Size count_blocks(FilterShape shape) {
    return shape.groups * DIVIDE_UP(shape.maps, PANEL);
}

static FilterBlock filter_block(FilterShape shape, Size index) {
    Size group = index % shape.groups;
    Size first_map = index / shape.groups * PANEL;
    return (FilterBlock){
        .width = shape.widths[group],
        .maps = MIN(PANEL, shape.maps - first_map),
        .first_filter = group * shape.maps + first_map,
        .first_tap = first_tap_of(shape, group) + first_map,
    };
}

static Size widest_filter(FilterShape shape) {
    Size widest = 0;
    for (Size group = 0; group < shape.groups; group++) {
        widest = MAX(widest, shape.widths[group]);
    }
    return widest;
}

/* The tap [D] that gives one column of a block's projections [U, width * maps]. */
static const float *tap_of_column(const Forward *pass, FilterBlock block, Size column) {
    Size offset = column / block.maps;
    Size map = column % block.maps;
    return ROW(float, pass->filters, block.first_tap + offset * pass->shape.maps + map);
}

/* Fill in a block's peaks and starts from its projections [U, width * maps].
 * A window may hang over either end of a sentence; an empty sentence has peaks of zero. */
static void max_over_time(const Forward *pass, FilterBlock block, Matrix projections) {
    enum { VECTORS = PANEL / LANES };
    Packed sentences = pass->sentences;
    for (Size b = 0; b < sentences.rows; b++) {
        const int32_t *tokens = sentences.ids + sentences.bounds[b];
        Size length = sentences.bounds[b + 1] - sentences.bounds[b];
        Floats best_sums[VECTORS];
        Floats best_starts[VECTORS];
        FOR_UNROLLED(v, VECTORS) {
            best_sums[v] = splat(length ? -INFINITY : 0);
            best_starts[v] = splat(0);
        }
        for (Size start = 1 - block.width; start < length; start++) {
            Floats sums[VECTORS];
            FOR_UNROLLED(v, VECTORS) {
                sums[v] = splat(0);
            }
            Size end = MIN(block.width, length - start);
            for (Size offset = MAX(0, -start); offset < end; offset++) {
                const float *word = ROW(float, projections, tokens[start + offset]);
                FOR_UNROLLED(v, VECTORS) {
                    sums[v] = add(sums[v], load(word + offset * block.maps + v * LANES));
                }
            }
            Floats here = splat((float)start);
            FOR_UNROLLED(v, VECTORS) {
                best_starts[v] = if_greater(sums[v], best_sums[v], here, best_starts[v]);
                best_sums[v] = if_greater(sums[v], best_sums[v], sums[v], best_sums[v]);
            }
        }
        float peaks[PANEL];
        float starts[PANEL];
        FOR_UNROLLED(v, VECTORS) {
            store(peaks + v * LANES, best_sums[v]);
            store(starts + v * LANES, best_starts[v]);
        }
        for (Size map = 0; map < block.maps; map++) {
            ROW(float, pass->peaks, b)[block.first_filter + map] = peaks[map];
            ROW(int32_t, pass->starts, b)[block.first_filter + map] = (int32_t)starts[map];
        }
    }
}

static Size take_job(int32_t *next_job) {
#ifdef _MSC_VER
    return (uint32_t)_InterlockedExchangeAdd((volatile long *)next_job, 1);
#else
    return (uint32_t)__atomic_fetch_add(next_job, 1, __ATOMIC_RELAXED);
#endif
}

static Status convolve(const Forward *pass, int32_t *next_job) {
    Matrix words = pass->words;
    Size most_columns = widest_filter(pass->shape) * PANEL;
    Size floats = (words.columns + words.rows) * most_columns;
    void *memory = calloc(floats * sizeof(float) + CACHE_LINE, 1);
    if (!memory) return OUT_OF_MEMORY;
    float *panels = align_to_cache_line(memory);

    for (Size job = take_job(next_job); job < count_blocks(pass->shape); job = take_job(next_job)) {
        FilterBlock block = filter_block(pass->shape, job);
        Matrix projections = {
            .data = panels + words.columns * most_columns,
            .rows = words.rows,
            .columns = block.width * block.maps,
            .row_stride = block.width * PANEL,
        };
        for (Size column = 0; column < projections.columns; column++) {
            pack_column(panels, column, tap_of_column(pass, block, column), 1, words.columns);
        }
        multiply_panels(words, panels, projections);
        max_over_time(pass, block, projections);
    }
    free(memory);
    return OK;
}
