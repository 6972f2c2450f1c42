/* A matrix product of rows that are first rounded to int16, each with a scale of its own.
 * The integer sums are exact, so the result is the same at every SIMD level. */

#define LEFT_TILE 4   /* rows of the left-hand matrix at a time */
#define RIGHT_TILE 2  /* and of the right-hand one, so that two classes waste nothing */
#define LEFT_BLOCK 32 /* rounded rows that stay in cache while all the right-hand rows pass */

typedef struct {
    Scratch shorts; /* each row's, filled up with zeros to whole vectors */
    float *scales;
} RoundedRows;

static RoundedRows new_rounded_rows(Workspace *space, Size rows, Size depth) {
    return (RoundedRows){
        .shorts = new_scratch(space, rows, depth * sizeof(int16_t)),
        .scales = allocate(space, rows * sizeof(float)),
    };
}

/* Round `count` rows from `first` on, so that the sum of their products fits in an int32. */
static void round_rows(Matrix matrix, Size first, Size count, RoundedRows rounded) {
    Size depth = matrix.columns;
    float limit = (float)floor(sqrt((double)(INT32_MAX / MAX(depth, 2)))) - 1;
    for (Size row = 0; row < count; row++) {
        rounded.scales[row] = largest_magnitude(ROW(float, matrix, first + row), depth) / limit;
    }
    for (Size row = 0; row < count; row++) {
        const float *values = ROW(float, matrix, first + row);
        Floats steps = splat(rounded.scales[row] > 1e-30f ? 1 / rounded.scales[row] : 0);
        int16_t *shorts = scratch_part(rounded.shorts, row);
        for (Size k = 0; k < depth; k += SHORT_LANES) {
            Floats low = load_part(values + k, depth - k);
            Floats high = k + LANES < depth ? load_part(values + k + LANES, depth - k - LANES)
                                            : splat(0);
            store_ints(shorts + k, round_to_shorts(mul(low, steps), mul(high, steps)));
        }
    }
}

/* product [m, n] = `left` [m, depth] times the transpose of `right` [n, depth].
 * The last row of each is repeated to fill up a short tile. */
static void multiply_rounded_rows(RoundedRows left, RoundedRows right, Size depth, Matrix product) {
    for (Size j = 0; j < product.columns; j += RIGHT_TILE) {
        Size columns[RIGHT_TILE];
        FOR_UNROLLED(c, RIGHT_TILE) {
            columns[c] = MIN(j + c, product.columns - 1);
        }
        for (Size i = 0; i < product.rows; i += LEFT_TILE) {
            Size rows[LEFT_TILE];
            Ints sums[RIGHT_TILE][LEFT_TILE];
            FOR_UNROLLED(r, LEFT_TILE) {
                rows[r] = MIN(i + r, product.rows - 1);
                FOR_UNROLLED(c, RIGHT_TILE) {
                    sums[c][r] = splat_ints(0);
                }
            }
            for (Size k = 0; k < depth; k += SHORT_LANES) {
                FOR_UNROLLED(r, LEFT_TILE) {
                    Ints a = load_ints((int16_t *)scratch_part(left.shorts, rows[r]) + k);
                    FOR_UNROLLED(c, RIGHT_TILE) {
                        Ints b = load_ints((int16_t *)scratch_part(right.shorts, columns[c]) + k);
                        sums[c][r] = add_short_products(sums[c][r], a, b);
                    }
                }
            }
            FOR_UNROLLED(c, RIGHT_TILE) {
                int32_t totals[LEFT_TILE];
                sum_lanes_of_four(sums[c], totals);
                FOR_UNROLLED(r, LEFT_TILE) {
                    float scale = left.scales[rows[r]] * right.scales[columns[c]];
                    ROW(float, product, rows[r])[columns[c]] = (float)totals[r] * scale;
                }
            }
        }
    }
}

/* product [m, n] = left [m, depth] times the transpose of right [n, depth] */
static void multiply_int16(Matrix left, Matrix right, Matrix product, Workspace *space) {
    Size depth = left.columns;
    RoundedRows left_rows = new_rounded_rows(space, LEFT_BLOCK, depth);
    RoundedRows right_rows = new_rounded_rows(space, right.rows, depth);
    if (space->fault) return;
    round_rows(right, 0, right.rows, right_rows);
    for (Size first = 0; first < left.rows; first += LEFT_BLOCK) {
        Matrix part = product;
        part.data = ROW(float, product, first);
        part.rows = MIN(LEFT_BLOCK, left.rows - first);
        round_rows(left, first, part.rows, left_rows);
        multiply_rounded_rows(left_rows, right_rows, depth, part);
    }
}
