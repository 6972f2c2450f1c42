/* The kernels' data and signatures. Sizes, here and in the Python code:
 *   B  sentences in a batch      U  distinct words in it      D  size of a word vector
 *   M  maps for each width       F  filters, M for each width
 *   T  taps, M * sum(widths): all filters as one [T, D] matrix, by width, then tap, then map
 * A tap is the part of a filter that reads one token of a window.
 * Kernels trust their arguments; the bindings check them first. */
#ifndef SENTCNN_KERNELS_H
#define SENTCNN_KERNELS_H

#include "workspace.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define X86_64
#include <immintrin.h>
#elif defined(__ARM_FEATURE_DOTPROD) || (defined(__linux__) && !defined(__clang__))
#define NEON_DOT_PRODUCT /* the compiler can build that level */
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))

#ifdef __GNUC__
#define prefetch __builtin_prefetch
#elif defined(X86_64)
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define prefetch(address) ((void)(address))
#endif

/* Adadelta's averages decay towards zero, and x86 computes slowly on denormal numbers. So kernels
 * take them as zero. `flush_denormals` returns the thread's earlier mode. */
#ifdef X86_64
static inline unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
#define restore_float_mode _mm_setcsr
#else
static inline unsigned flush_denormals(void) {
    return 0;
}
#define restore_float_mode(mode) ((void)(mode))
#endif

/* Spare columns after the T projections of a word, so that pooling needs no scalar tail. */
#define SLACK 128

/* The int8 kernels round each row to whole numbers up to these, in magnitude. A word gets only
 * 7 bits because, without VNNI, x86 adds each pair of products in an int16. */
#define TAP_LIMIT 127
#define WORD_LIMIT 63

#define FIRST_WORD_ID 2 /* as in `text/packed.py` */

/* Item (i, j) is data[i * row_stride + j * column_stride].
 * Only the right-hand matrix of `multiply` may have a column stride other than 1. */
typedef struct {
    void *data;
    Size rows;
    Size columns;
    Size row_stride;
    Size column_stride;
    Size item_bytes;
} Matrix;

#define ROW(Type, matrix, i) ((Type *)(matrix).data + (Size)(i) * (matrix).row_stride)

/* Rows of ids, end to end, like `Packed` in Python: row b is ids[bounds[b] .. bounds[b + 1]). */
typedef struct {
    const int32_t *ids;
    const int64_t *bounds; /* [rows + 1] */
    Size rows;
} Packed;

/* How the filters are grouped: `maps` of them for each of `groups` widths. */
typedef struct {
    const int32_t *widths; /* [groups] */
    Size groups;
    Size maps;
} FilterShape;

/* The row of the [T, D] matrix at which a group's taps begin. */
static inline Size first_tap_of(FilterShape shape, Size group) {
    Size tap = 0;
    for (Size earlier = 0; earlier < group; earlier++) {
        tap += shape.widths[earlier] * shape.maps;
    }
    return tap;
}

/* The arguments of each kernel. Matrices are float32 unless a comment says otherwise. */

typedef struct {
    Matrix words;     /* [U, D] */
    Matrix filters;   /* [T, D] */
    Packed sentences; /* B rows, whose ids are rows of `words` */
    FilterShape shape;
    Matrix peaks;  /* out [B, F]: each filter's largest window sum */
    Matrix starts; /* out, int32 [B, F]: the token at which the first such window begins */
} Forward;

typedef struct {
    Forward forward;  /* with its results */
    Matrix d_peaks;   /* [B, F] */
    Matrix d_words;   /* out [U, D] */
    Matrix d_filters; /* out [T, D] */
} Backward;

/* Row 0 of the table pads the sentences. pool.inc says how a window's sum becomes a feature. */
typedef struct {
    Matrix table; /* int16 or uint8 [words, T + SLACK]: each word's projection onto each tap */
    const int32_t *row_of_id; /* 0 for a word that the table lacks */
    Packed sentences;
    FilterShape shape;
    Matrix affine;   /* [3, F]: each filter's scale, bias and floor */
    Matrix features; /* out [B, F] */
    int32_t *lacking; /* out [tokens]: the ids with no row. If there are any, nothing is pooled. */
} TableLookup;

typedef struct {
    Matrix weights;           /* updated [all rows, D] */
    Matrix gradient;          /* [listed rows, D] */
    Matrix squared_gradients; /* updated [all rows, D]: their running average */
    Matrix squared_updates;   /* updated [all rows, D]: their running average */
    const int32_t *rows;      /* [listed rows]: the row of `weights` that each gradient is for */
    int64_t *last_steps;      /* updated [all rows]: the step at which each was last listed */
    int64_t step;             /* from 1 */
    double rho;
    float epsilon;
    float rate;
    float shrink; /* multiplies the updated weights: 1 - the weight decay */
} Adadelta;

#define MAX_NGRAM_LENGTH 8

typedef struct {
    Packed sentences;
    Size first_extra_id;
    Size longest; /* tokens in a run */
    Size buckets;
    /* [buckets / 32, 2]: a bit for each of 32 buckets that has a row, and the first such row */
    const uint32_t *index;
    Matrix weights; /* [first_extra_id + runs, K] */
    Matrix labels;  /* int16, of the same shape: each weight's class; no data if K is C */
    int counts_repeats;
    Matrix sums;    /* out [B, C], which start at zero */
    int32_t *words; /* out [B]: the rows of single tokens that were added */
} NgramLookup;

/* The kernels for one SIMD level. */
typedef struct {
    void (*multiply)(Matrix left, Matrix right, Matrix product, Workspace *space);
    void (*multiply_int16)(Matrix left, Matrix right, Matrix product, Workspace *space);
    void (*convolve)(const Forward *pass, Workspace *space);
    void (*convolve_int8)(const Forward *pass, Workspace *space);
    void (*largest_products_int8)(Matrix words, Matrix taps, Matrix largest, Workspace *space);
    Size (*pool_table)(const TableLookup *lookup, Workspace *space);
    void (*add_ngram_rows)(const NgramLookup *lookup, Workspace *space);
    void (*backward)(const Backward *pass, Workspace *space);
    void (*adadelta)(const Adadelta *update, Workspace *space);
} Kernels;

/* levels.c: the kernels in use, and the call that chooses them. It returns the level chosen, which
 * is the highest that the processor has if `wanted` is negative or beyond it. */
extern const Kernels *kernels;
long choose_level(long wanted);

#endif
