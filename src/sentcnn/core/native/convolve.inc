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

/* The last width, usually the widest, comes first, so that short jobs even out the finish. */
static FilterBlock filter_block(FilterShape shape, Size index) {
    Size blocks_in_a_group = DIVIDE_UP(shape.maps, PANEL);
    Size group = shape.groups - 1 - index / blocks_in_a_group;
    Size first_map = index % blocks_in_a_group * PANEL;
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
 * A window may hang over either end of a sentence; an empty sentence has peaks of zero.
 * Lanes beyond the block's maps hold whatever follows in the row, and are dropped. */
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

static Scratch new_projections(const Forward *pass, Workspace *space) {
    Size floats = pass->words.rows * widest_filter(pass->shape) * PANEL;
    return thread_scratch(space, floats * sizeof(float));
}

static Matrix block_projections(const Forward *pass, FilterBlock block, Scratch projections,
                                int thread) {
    return (Matrix){
        .data = scratch_part(projections, thread),
        .rows = pass->words.rows,
        .columns = block.width * block.maps,
        .row_stride = block.width * PANEL,
    };
}

typedef struct {
    const Forward *pass;
    Scratch panels;      /* for each thread: [width, D, PANEL] */
    Scratch projections; /* for each thread: [U, width * PANEL] */
} Convolution;

static void convolve_block(const void *context, Size job, int thread) {
    const Convolution *convolution = context;
    const Forward *pass = convolution->pass;
    FilterBlock block = filter_block(pass->shape, job);
    Matrix projections = block_projections(pass, block, convolution->projections, thread);
    float *panels = scratch_part(convolution->panels, thread);
    clear_short_panel(panels, projections.columns, pass->words.columns);
    for (Size column = 0; column < projections.columns; column++) {
        pack_column(panels, column, tap_of_column(pass, block, column), 1, pass->words.columns);
    }
    multiply_panels(pass->words, panels, projections);
    max_over_time(pass, block, projections);
}

static void convolve(const Forward *pass, Workspace *space) {
    Size panel_floats = widest_filter(pass->shape) * pass->words.columns * PANEL;
    Convolution convolution = {
        .pass = pass,
        .panels = thread_scratch(space, panel_floats * sizeof(float)),
        .projections = new_projections(pass, space),
    };
    run_unless_faulty(space, convolve_block, &convolution, count_blocks(pass->shape));
}
