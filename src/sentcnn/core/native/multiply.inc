/* The float32 matrix product. The right-hand matrix [depth, n] is first packed into panels
 * [n / PANEL, depth, PANEL], and the result is computed in tiles that stay in registers. */
#define PANEL (2 * LANES)
#define TILE_ROWS 6
#define PACKED_FLOATS (1 << 16) /* at a time, so that they stay in cache */
#define MIN_PRODUCTS_TO_SHARE 5e5

/* Make `values`, which lie `stride` apart, the given column of the panels. */
static void pack_column(float *panels, Size column, const float *values, Size stride, Size depth) {
    float *packed = panels + column / PANEL * depth * PANEL + column % PANEL;
    UNROLL
    for (Size k = 0; k < depth; k++) {
        packed[k * PANEL] = values[k * stride];
    }
}

/* product [m, n] = left [m, depth] times the panels */
static void multiply_panels(Matrix left, const float *panels, Matrix product) {
    Size depth = left.columns;
    Size last_row = left.rows - 1; /* repeated to fill up a short tile */
    for (Size i = 0; i < left.rows; i += TILE_ROWS) {
        const float *rows[TILE_ROWS];
        FOR_UNROLLED(r, TILE_ROWS) {
            rows[r] = ROW(float, left, MIN(i + r, last_row));
        }
        for (Size j = 0; j < product.columns; j += PANEL) {
            const float *panel = panels + j * depth;
            Floats low_sums[TILE_ROWS];  /* the panel's first LANES columns */
            Floats high_sums[TILE_ROWS]; /* and its others */
            FOR_UNROLLED(r, TILE_ROWS) {
                low_sums[r] = splat(0);
                high_sums[r] = splat(0);
            }
            UNROLL
            for (Size k = 0; k < depth; k++) {
                Floats low = load(panel + k * PANEL);
                Floats high = load(panel + k * PANEL + LANES);
                FOR_UNROLLED(r, TILE_ROWS) {
                    Floats item = splat(rows[r][k]);
                    low_sums[r] = mul_add(item, low, low_sums[r]);
                    high_sums[r] = mul_add(item, high, high_sums[r]);
                }
            }
            Size columns_left = product.columns - j;
            FOR_UNROLLED(r, TILE_ROWS) {
                float *out = ROW(float, product, MIN(i + r, last_row)) + j;
                store_part(out, low_sums[r], columns_left);
                if (columns_left > LANES) {
                    store_part(out + LANES, high_sums[r], columns_left - LANES);
                }
            }
        }
    }
}

/* Zero the last panel if `columns` do not fill it. */
static void clear_short_panel(float *panels, Size columns, Size depth) {
    if (columns % PANEL == 0) return;
    memset(panels + columns / PANEL * depth * PANEL, 0, depth * PANEL * sizeof(float));
}

typedef struct {
    Matrix left;
    Matrix right;
    Matrix product;
    Size columns_in_a_job;
    Scratch panels; /* for each thread */
} Multiplication;

static void multiply_columns(const void *context, Size job, int thread) {
    const Multiplication *multiplication = context;
    Size first = job * multiplication->columns_in_a_job;
    Matrix part = multiplication->product;
    part.data = (float *)part.data + first;
    part.columns = MIN(multiplication->columns_in_a_job, part.columns - first);
    float *panels = scratch_part(multiplication->panels, thread);
    Matrix right = multiplication->right;
    clear_short_panel(panels, part.columns, right.rows);
    for (Size column = 0; column < part.columns; column++) {
        const float *values = (float *)right.data + (first + column) * right.column_stride;
        pack_column(panels, column, values, right.row_stride, right.rows);
    }
    multiply_panels(multiplication->left, panels, part);
}

/* product [m, n] = left [m, depth] times right [depth, n] */
static void multiply(Matrix left, Matrix right, Matrix product, Workspace *space) {
    Size depth = left.columns;
    if ((double)left.rows * depth * right.columns < MIN_PRODUCTS_TO_SHARE) space->team = NULL;
    Size panels_for_a_thread = DIVIDE_UP(right.columns, PANEL * team_size(space->team));
    Size panels_in_cache = PACKED_FLOATS / (PANEL * (depth + 1));
    Size columns = PANEL * MAX(1, MIN(panels_for_a_thread, panels_in_cache));
    Multiplication multiplication = {
        .left = left,
        .right = right,
        .product = product,
        .columns_in_a_job = columns,
        .panels = thread_scratch(space, depth * columns * sizeof(float)),
    };
    run_unless_faulty(space, multiply_columns, &multiplication, DIVIDE_UP(right.columns, columns));
}
