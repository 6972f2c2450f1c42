/* The forward pass of convolve.inc with the projections computed from bytes, for training.
 * Each word and each tap is rounded with a scale of its own. The integer sums are exact, so the
 * result is the same at every SIMD level. */

/* x86 multiplies an unsigned byte by a signed one, so words are shifted up to lie from 1 to 127. */
#define WORD_SHIFT 64
#define QUAD 4 /* the bytes that one lane multiplies and adds up at a time */

/* What is done with a block's projections */
typedef void (*Pooling)(const Forward *pass, FilterBlock block, Matrix projections);

typedef struct {
    const Forward *pass;
    Pooling pooling;
    Size quads;          /* in a row of D bytes, which is filled up with zeros */
    Scratch words;       /* for each of the U words, its bytes */
    float *word_scales;  /* [U] */
    Scratch tap;         /* for each thread: one tap's bytes */
    Scratch panel;       /* for each thread: [quads, PANEL, QUAD] bytes */
    Scratch projections; /* for each thread: [U, width * PANEL] */
} Int8Convolution;

static inline float largest_magnitude(const float *values, Size size) {
    int32_t largest_bits = 0; /* without their signs, floats sort as integers do */
    for (Size i = 0; i < size; i++) {
        int32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        largest_bits = MAX(largest_bits, bits & INT32_MAX);
    }
    float largest;
    memcpy(&largest, &largest_bits, sizeof largest);
    return largest;
}

/* Round `values` [size] to bytes from `shift - limit` to `shift + limit`. Returns their scale. */
static inline float quantize(const float *restrict values, Size size, int limit, int shift,
                             int8_t *restrict bytes) {
    float largest = largest_magnitude(values, size);
    memset(bytes, shift, DIVIDE_UP((size_t)size, QUAD) * QUAD);
    if (largest < 1e-30f || !isfinite(largest)) return largest;

    /* Counting in halves rounds with no float addition, which some levels would fuse. */
    float halves_per_unit = 2 * limit / largest;
    for (Size i = 0; i < size; i++) {
        int32_t halves = (int32_t)(values[i] * halves_per_unit);
        bytes[i] = (int8_t)(halves - halves / 2 + shift);
    }
    return largest / limit;
}

#define WORDS_IN_A_JOB 64

static void quantize_words(const void *context, Size job, int thread) {
    const Int8Convolution *convolution = context;
    Matrix words = convolution->pass->words;
    for (Size u = job * WORDS_IN_A_JOB; u < MIN((job + 1) * WORDS_IN_A_JOB, words.rows); u++) {
        int8_t *bytes = scratch_part(convolution->words, u);
        const float *word = ROW(float, words, u);
        convolution->word_scales[u] = quantize(word, words.columns, WORD_LIMIT, WORD_SHIFT, bytes);
    }
}

/* Round the taps of PANEL columns of a block into this thread's panel, and give their scales. */
static void quantize_panel(const Int8Convolution *convolution, FilterBlock block, Size first_column,
                           int thread, float *tap_scales) {
    const Forward *pass = convolution->pass;
    Size quads = convolution->quads;
    int8_t *bytes = scratch_part(convolution->tap, thread);
    int8_t *panel = scratch_part(convolution->panel, thread);
    for (Size column = 0; column < PANEL; column++) {
        if (first_column + column < block.width * block.maps) {
            const float *tap = tap_of_column(pass, block, first_column + column);
            tap_scales[column] = quantize(tap, pass->filters.columns, TAP_LIMIT, 0, bytes);
        } else {
            tap_scales[column] = 0;
        }
        UNROLL
        for (Size quad = 0; quad < quads; quad++) {
            memcpy(panel + (quad * PANEL + column) * QUAD, bytes + quad * QUAD, QUAD);
        }
    }
}

/* projections [U, PANEL] = the words times a panel of taps. The tiles are those of multiply.inc. */
static void project_bytes(const Int8Convolution *convolution, const int8_t *panel,
                          const float *tap_scales, Matrix projections) {
    Size quads = convolution->quads;
    Size last_word = projections.rows - 1; /* repeated to fill up a short tile */

    /* What the words' shift adds to each column's sums */
    Ints low_excess = splat_ints(0);
    Ints high_excess = splat_ints(0);
    Ints shifts = splat_ints(WORD_SHIFT * 0x01010101);
    for (Size quad = 0; quad < quads; quad++) {
        const int8_t *taps = panel + quad * PANEL * QUAD;
        low_excess = add_byte_products(low_excess, shifts, load_ints(taps));
        high_excess = add_byte_products(high_excess, shifts, load_ints(taps + LANES * QUAD));
    }

    for (Size first = 0; first < projections.rows; first += BYTE_TILE_ROWS) {
        const int8_t *words[BYTE_TILE_ROWS];
        Ints low_sums[BYTE_TILE_ROWS];
        Ints high_sums[BYTE_TILE_ROWS];
        FOR_UNROLLED(r, BYTE_TILE_ROWS) {
            words[r] = scratch_part(convolution->words, MIN(first + r, last_word));
            low_sums[r] = subtract_ints(splat_ints(0), low_excess);
            high_sums[r] = subtract_ints(splat_ints(0), high_excess);
        }
        UNROLL
        for (Size quad = 0; quad < quads; quad++) {
            Ints low = load_ints(panel + quad * PANEL * QUAD);
            Ints high = load_ints(panel + (quad * PANEL + LANES) * QUAD);
            FOR_UNROLLED(r, BYTE_TILE_ROWS) {
                int32_t four_bytes;
                memcpy(&four_bytes, words[r] + quad * QUAD, QUAD);
                low_sums[r] = add_byte_products(low_sums[r], splat_ints(four_bytes), low);
                high_sums[r] = add_byte_products(high_sums[r], splat_ints(four_bytes), high);
            }
        }
        FOR_UNROLLED(r, BYTE_TILE_ROWS) {
            Size word = MIN(first + r, last_word);
            Floats word_scale = splat(convolution->word_scales[word]);
            float *out = ROW(float, projections, word);
            Floats low_scales = mul(word_scale, load(tap_scales));
            Floats high_scales = mul(word_scale, load(tap_scales + LANES));
            store(out, mul(to_floats(low_sums[r]), low_scales));
            store(out + LANES, mul(to_floats(high_sums[r]), high_scales));
        }
    }
}

static void convolve_block_int8(const void *context, Size job, int thread) {
    const Int8Convolution *convolution = context;
    const Forward *pass = convolution->pass;
    FilterBlock block = filter_block(pass->shape, job);
    Matrix projections = block_projections(pass, block, convolution->projections, thread);
    for (Size first_column = 0; first_column < projections.columns; first_column += PANEL) {
        float tap_scales[PANEL];
        quantize_panel(convolution, block, first_column, thread, tap_scales);
        Matrix part = projections;
        part.data = (float *)projections.data + first_column;
        project_bytes(convolution, scratch_part(convolution->panel, thread), tap_scales, part);
    }
    convolution->pooling(pass, block, projections);
}

static void project_and_pool(const Forward *pass, Pooling pooling, Workspace *space) {
    Size words = pass->words.rows;
    Size quads = DIVIDE_UP(pass->words.columns, QUAD);
    Int8Convolution convolution = {
        .pass = pass,
        .pooling = pooling,
        .quads = quads,
        .words = new_scratch(space, words, quads * QUAD),
        .word_scales = allocate(space, words * sizeof(float)),
        .tap = thread_scratch(space, quads * QUAD),
        .panel = thread_scratch(space, quads * PANEL * QUAD),
        .projections = new_projections(pass, space),
    };
    run_unless_faulty(space, quantize_words, &convolution, DIVIDE_UP(words, WORDS_IN_A_JOB));
    run_unless_faulty(space, convolve_block_int8, &convolution, count_blocks(pass->shape));
}

static void convolve_int8(const Forward *pass, Workspace *space) {
    project_and_pool(pass, max_over_time, space);
}

/* peaks [1, F] = the largest magnitude in each column of a block of width 1 */
static void max_over_words(const Forward *pass, FilterBlock block, Matrix projections) {
    for (Size map = 0; map < block.maps; map += LANES) {
        Floats largest = splat(0);
        for (Size u = 0; u < projections.rows; u++) {
            Floats projection = load(ROW(float, projections, u) + map);
            Floats negated = mul(projection, splat(-1));
            Floats magnitude = if_greater(projection, negated, projection, negated);
            largest = if_greater(magnitude, largest, magnitude, largest);
        }
        store_part(ROW(float, pass->peaks, 0) + block.first_filter + map, largest, block.maps - map);
    }
}

/* largest [1, T] = the largest magnitude of each tap's rounded product with any of the words */
static void largest_products_int8(Matrix words, Matrix taps, Matrix largest, Workspace *space) {
    const int32_t width = 1;
    FilterShape shape = {.widths = &width, .groups = 1, .maps = taps.rows};
    Forward pass = {.words = words, .filters = taps, .shape = shape, .peaks = largest};
    project_and_pool(&pass, max_over_words, space);
}
