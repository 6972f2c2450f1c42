/* The arithmetic, compiled once for each SIMD level. kernels.h defines the size letters.
 * Every sum runs in one fixed order, so results do not depend on the batch or the thread count. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "simd.h"

#define ROW(Type, matrix, i) ((Type *)(matrix).at + (Size)(i) * (matrix).stride)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* For short loops of a fixed length: unrolled, the arrays that they index live in registers. */
#ifdef __GNUC__
#define UNROLL _Pragma("GCC unroll 8")
#else
#define UNROLL
#endif
#define UNROLLED(i, n) UNROLL for (int i = 0; i < (n); i++)

/* The first `count` floats at an address as one vector, and back. */
#ifdef USE_AVX512
#define FIRST(count) ((__mmask16)((1 << MIN(count, LANES)) - 1))
#define load_part(at, count) _mm512_maskz_loadu_ps(FIRST(count), at)
#define store_part(at, value, count) _mm512_mask_storeu_ps(at, FIRST(count), value)
#else
static inline Floats load_part(const float *at, Size count) {
    if (count >= LANES) return load(at);
    float part[LANES] = {0};
    for (Size i = 0; i < count; i++) part[i] = at[i];
    return load(part);
}

static inline void store_part(float *at, Floats value, Size count) {
    float part[LANES];
    store(count >= LANES ? at : part, value);
    if (count < LANES)
        for (Size i = 0; i < count; i++) at[i] = part[i];
}
#endif

static Size next_job(Queue queue) {
#ifdef _MSC_VER
    return (uint32_t)_InterlockedExchangeAdd((volatile long *)queue, 1);
#else
    return (uint32_t)__atomic_fetch_add(queue, 1, __ATOMIC_RELAXED);
#endif
}

static float *on_cache_line(float *memory) { return memory + (0 - (uintptr_t)memory) % 64 / 4; }

/* Products read their right-hand matrix [depth, n] as panels [n / PANEL, depth, PANEL]. */
#define PANEL (2 * LANES)
static void pack_column(float *panels, Size j, const float *column, Size step, Size depth) {
    float *to = panels + j / PANEL * depth * PANEL + j % PANEL;
    UNROLL
    for (Size k = 0; k < depth; k++) to[k * PANEL] = column[k * step];
}

/* out [m, n] = a [m, depth] panels, in tiles of 6 x PANEL that stay in registers. */
static void multiply_panels(Matrix a, const float *panels, Matrix out) {
    for (Size i = 0; i < a.rows; i += 6) {
        const float *rows[6]; /* the last row fills up a short tile */
        UNROLLED(r, 6) rows[r] = ROW(float, a, MIN(i + r, a.rows - 1));
        for (Size j = 0; j < out.cols; j += PANEL) {
            const float *panel = panels + j * a.cols;
            Floats left[6], right[6];
            UNROLLED(r, 6) left[r] = right[r] = splat(0);
            UNROLL
            for (Size k = 0; k < a.cols; k++) {
                Floats b_left = load(panel + k * PANEL), b_right = load(panel + k * PANEL + LANES);
                UNROLLED(r, 6) {
                    Floats x = splat(rows[r][k]);
                    left[r] = mul_add(x, b_left, left[r]);
                    right[r] = mul_add(x, b_right, right[r]);
                }
            }
            UNROLLED(r, 6) {
                float *to = ROW(float, out, MIN(i + r, a.rows - 1)) + j;
                store_part(to, left[r], out.cols - j);
                if (out.cols - j > LANES) store_part(to + LANES, right[r], out.cols - j - LANES);
            }
        }
    }
}

/* out [m, n] = a [m, depth] b [depth, n] */
static int multiply(Matrix a, Matrix b, Matrix out) {
    Size group = b.cols > PANEL ? 8 * PANEL : PANEL;
    float *memory = calloc(a.cols + 2, group * sizeof *memory);
    if (!memory) return -1;
    for (Size j = 0; j < b.cols; j += group) {
        Matrix part = {(float *)out.at + j, out.rows, MIN(group, b.cols - j), out.stride, 1};
        for (Size c = 0; c < part.cols; c++)
            pack_column(on_cache_line(memory), c, (float *)b.at + (j + c) * b.step, b.stride, b.rows);
        multiply_panels(a, on_cache_line(memory), part);
    }
    free(memory);
    return 0;
}

/* Max over time for up to PANEL filters of one width, from projected [U, width, maps].
 * A window may hang over either end of a sentence; an empty sentence has peaks of zero. */
static void pool(Matrix projected, Batch batch, Size width, Size maps, Size first_filter,
                 Matrix peaks, Matrix starts) {
    for (Size b = 0; b < batch.count; b++) {
        const int32_t *tokens = batch.tokens + batch.bounds[b];
        Size length = batch.bounds[b + 1] - batch.bounds[b];
        Floats best[2], where[2], sum[2];
        UNROLLED(v, 2) best[v] = splat(length ? -INFINITY : 0), where[v] = splat(0);
        for (Size s = 1 - width; s < length; s++) {
            UNROLLED(v, 2) sum[v] = splat(0);
            for (Size k = MAX(0, -s); k < MIN(width, length - s); k++) {
                const float *tap = ROW(float, projected, tokens[s + k]) + k * maps;
                UNROLLED(v, 2) sum[v] = add(sum[v], load(tap + v * LANES));
            }
            UNROLLED(v, 2) {
                where[v] = if_greater(sum[v], best[v], splat((float)s), where[v]);
                best[v] = if_greater(sum[v], best[v], sum[v], best[v]);
            }
        }
        float values[PANEL], places[PANEL];
        UNROLLED(v, 2) store(values + v * LANES, best[v]), store(places + v * LANES, where[v]);
        for (Size i = 0; i < maps; i++) {
            ROW(float, peaks, b)[first_filter + i] = values[i];
            ROW(int32_t, starts, b)[first_filter + i] = (int32_t)places[i];
        }
    }
}

/* words [U, D], filters [T, D] -> peaks [B, F], and starts [B, F], where the first best window
 * begins. Convolution is linear, so each distinct word is projected once, and a window is a sum of
 * projections. A job is PANEL filters of one width, whose projections stay in cache. */
static int convolve(Matrix words, Matrix filters, Batch batch, Bank bank, Matrix peaks,
                    Matrix starts, Queue queue) {
    Size widest = 0, jobs = bank.count * ((bank.maps + PANEL - 1) / PANEL);
    for (Size g = 0; g < bank.count; g++) widest = MAX(widest, bank.widths[g]);
    float *memory = calloc(words.cols + words.rows + 3, widest * PANEL * sizeof *memory);
    if (!memory) return -1;
    float *panels = on_cache_line(memory), *room = panels + words.cols * widest * PANEL;
    for (Size job; (job = next_job(queue)) < jobs;) {
        Size g = job % bank.count, m = job / bank.count * PANEL, tap = m;
        Size width = bank.widths[g], maps = MIN(PANEL, bank.maps - m);
        for (Size earlier = 0; earlier < g; earlier++) tap += bank.widths[earlier] * bank.maps;
        Matrix projected = {room, words.rows, width * maps, width * PANEL, 1};
        for (Size c = 0; c < projected.cols; c++)
            pack_column(panels, c, ROW(float, filters, tap + c / maps * bank.maps + c % maps), 1, words.cols);
        multiply_panels(words, panels, projected);
        pool(projected, batch, width, maps, g * bank.maps + m, peaks, starts);
    }
    free(memory);
    return 0;
}

/* `convolve` for prediction, from stored projections:
 * table [words, T + SLACK] of int16 -> features [B, F].
 * affine [3, F] holds a scale, a bias and a floor: feature = max(peak * scale + bias, floor). */
#define RUNNING (LANES == 16 ? 4 : 7) /* vectors of maxima: 100 maps take one pass from AVX2 up */
#define SPAN (RUNNING * 2 * LANES)
#define AHEAD 12 /* tokens: a rare word's row takes that long to arrive from memory */
static int pool_table(Matrix table, Batch batch, Bank bank, Matrix affine, Matrix features) {
    for (Size b = 0; b < batch.count; b++) {
        const int32_t *tokens = batch.tokens + batch.bounds[b];
        Size length = batch.bounds[b + 1] - batch.bounds[b], tap = 0;
        Size left = batch.bounds[batch.count] - batch.bounds[b];
        for (Size g = 0; g < bank.count; tap += bank.widths[g++] * bank.maps) {
            for (Size m = 0; m < bank.maps; m += SPAN) {
                Shorts best[RUNNING], sum[RUNNING];
                UNROLLED(v, RUNNING) best[v] = splat_shorts(length ? INT16_MIN : 0);
                for (Size s = 1 - bank.widths[g]; s < length; s++) {
                    if (!m && s >= 0 && s + AHEAD < left) {
                        const int16_t *soon = ROW(int16_t, table, tokens[s + AHEAD]) + tap;
                        for (Size i = 0; i < bank.widths[g] * bank.maps; i += 32) prefetch(soon + i);
                    }
                    UNROLLED(v, RUNNING) sum[v] = splat_shorts(0);
                    for (Size k = MAX(0, -s); k < MIN(bank.widths[g], length - s); k++) {
                        const int16_t *row = ROW(int16_t, table, tokens[s + k]) + tap + k * bank.maps;
                        UNROLLED(v, RUNNING) sum[v] = add_shorts(sum[v], load_shorts(row + m + v * 2 * LANES));
                    }
                    UNROLLED(v, RUNNING) best[v] = max_shorts(best[v], sum[v]);
                }
                int16_t values[SPAN];
                UNROLLED(v, RUNNING) store_shorts(values + v * 2 * LANES, best[v]);
                const float *scale = ROW(float, affine, 0) + g * bank.maps + m;
                const float *bias = scale + affine.stride, *least = bias + affine.stride;
                float *out = ROW(float, features, b) + g * bank.maps + m;
                for (Size i = 0; i < MIN(SPAN, bank.maps - m); i++) {
                    float value = values[i] * scale[i] + bias[i];
                    out[i] = MAX(value, least[i]);
                }
            }
        }
    }
    return 0;
}

/* A word under one tap of a winning window, and the gradient that reaches it. */
typedef struct {
    int32_t word;
    float gradient;
} Touch;

/* List the touches of each tap, tap after tap; tap t's end at touches[ends[t]]. */
static void list_touches(Batch batch, Bank bank, Matrix starts, Matrix d_peaks, Touch *touches,
                         Size *ends) {
    Size count = 0;
    for (Size g = 0; g < bank.count; g++)
        for (Size k = 0; k < bank.widths[g]; k++)
            for (Size f = g * bank.maps; f < (g + 1) * bank.maps; f++) {
                for (Size b = 0; b < batch.count; b++) {
                    Size first = batch.bounds[b], at = first + ROW(int32_t, starts, b)[f] + k;
                    if (at < first || at >= batch.bounds[b + 1]) continue;
                    /* Always written, kept only if not zero: dropout makes that a coin toss. */
                    touches[count] = (Touch){batch.tokens[at], ROW(float, d_peaks, b)[f]};
                    count += touches[count].gradient != 0;
                }
                *ends++ = count;
            }
}

/* d_peaks [B, F] -> d_words [U, D] and d_filters [T, D], through the winning windows alone.
 * It works on STRIP columns at a time, so that the words and their gradients stay in cache. */
#define STRIP (4 * LANES)
static inline void prefetch_strip(Matrix matrix, Size row, Size column) {
    if (row < matrix.rows) /* a walk down the rows is too wide for the processor to foresee */
        UNROLLED(i, 3) prefetch(ROW(float, matrix, row) + MIN(column + i * STRIP / 2, matrix.cols));
}

static int backward(Matrix words, Matrix filters, Batch batch, Bank bank, Matrix starts,
                    Matrix d_peaks, Matrix d_words, Matrix d_filters) {
    Touch *touches = malloc((filters.rows * batch.count + 1) * sizeof *touches);
    Size *ends = malloc((filters.rows + 1) * sizeof *ends);
    float *memory = calloc(words.rows + 1, 2 * STRIP * sizeof *memory);
    int status = touches && ends && memory ? 0 : -1;
    if (status) goto done;
    /* [U, 2, STRIP]: each word beside its gradient */
    float *strip = on_cache_line(memory);
    list_touches(batch, bank, starts, d_peaks, touches, ends);
    for (Size d = 0; d < words.cols; d += STRIP) {
        Size at[4], count[4], i = 0; /* of each vector's columns; none, past the last one */
        UNROLLED(v, 4) at[v] = MIN(d + v * LANES, words.cols), count[v] = words.cols - at[v];
        for (Size u = 0; u < words.rows; u++)
            UNROLLED(v, 4) {
                float *word = strip + u * 2 * STRIP + v * LANES;
                store(word, load_part(ROW(float, words, u) + at[v], count[v]));
                store(word + STRIP, splat(0));
            }
        for (Size t = 0; t < filters.rows; t++) {
            Floats tap[4], d_tap[4];
            prefetch_strip(filters, t + 6, d), prefetch_strip(d_filters, t + 6, d);
            UNROLLED(v, 4) tap[v] = load_part(ROW(float, filters, t) + at[v], count[v]);
            UNROLLED(v, 4) d_tap[v] = splat(0);
            for (Size end = ends[t]; i < end; i++) {
                float *word = strip + (Size)touches[i].word * 2 * STRIP, *d_word = word + STRIP;
                Floats gradient = splat(touches[i].gradient);
                UNROLLED(v, 4) {
                    d_tap[v] = mul_add(gradient, load(word + v * LANES), d_tap[v]);
                    store(d_word + v * LANES, mul_add(gradient, tap[v], load(d_word + v * LANES)));
                }
            }
            UNROLLED(v, 4) store_part(ROW(float, d_filters, t) + at[v], d_tap[v], count[v]);
        }
        for (Size u = 0; u < words.rows; u++)
            UNROLLED(v, 4) {
                Floats d_word = load(strip + u * 2 * STRIP + STRIP + v * LANES);
                store_part(ROW(float, d_words, u) + at[v], d_word, count[v]);
            }
    }
done:
    free(touches), free(ends), free(memory);
    return status;
}

/* One Adadelta step (Zeiler 2012) for the listed rows; row i of `gradient` is for rows[i].
 * decays[i] first ages that row's two running averages by the steps it sat out. */
static int adadelta(Matrix weights, Matrix gradient, Matrix squares, Matrix moves,
                    const int32_t *rows, const float *decays, float rho, float epsilon, float rate) {
    for (Size i = 0; i < gradient.rows; i++) {
        float *restrict weight = ROW(float, weights, rows[i]);
        float *restrict square = ROW(float, squares, rows[i]);
        float *restrict move = ROW(float, moves, rows[i]);
        const float *restrict slope = ROW(float, gradient, i);
        float decay = decays[i];
        for (Size j = 0; j < gradient.cols; j++) {
            float new_square = rho * decay * square[j] + (1 - rho) * slope[j] * slope[j];
            float old_move = decay * move[j];
            float change = sqrtf((old_move + epsilon) / (new_square + epsilon)) * slope[j];
            square[j] = new_square;
            move[j] = rho * old_move + (1 - rho) * change * change;
            weight[j] -= rate * change;
        }
    }
    return 0;
}

const Kernels KERNELS = {multiply, convolve, pool_table, backward, adadelta};
