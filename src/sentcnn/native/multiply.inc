/* The float32 matrix product. The right-hand matrix [depth, n] is first packed into panels
 * [n / PANEL, depth, PANEL], and the result is computed in tiles that stay in registers. */
#define PANEL (2 * LANES)
#define TILE_ROWS 6
#define PANELS_AT_ONCE 8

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

/* product [m, n] = left [m, depth] times right [depth, n] */
static Status multiply(Matrix left, Matrix right, Matrix product) {
    Size depth = left.columns;
    Size columns_at_once = right.columns > PANEL ? PANELS_AT_ONCE * PANEL : PANEL;
    void *memory = calloc(depth * columns_at_once * sizeof(float) + CACHE_LINE, 1);
    if (!memory) return OUT_OF_MEMORY;
    float *panels = align_to_cache_line(memory);

    for (Size first = 0; first < right.columns; first += columns_at_once) {
        Matrix part = product;
        part.data = (float *)product.data + first;
        part.columns = MIN(columns_at_once, right.columns - first);
        for (Size column = 0; column < part.columns; column++) {
            const float *values = (float *)right.data + (first + column) * right.column_stride;
            pack_column(panels, column, values, right.row_stride, depth);
        }
        multiply_panels(left, panels, part);
    }
    free(memory);
    return OK;
}
