/* The kernels' data and signatures. Sizes, here and in the Python code:
 *   B  sentences in a batch      U  distinct words in it      D  size of a word vector
 *   M  maps for each width       F  filters, M for each width
 *   T  taps, M * sum(widths): all filters as one [T, D] matrix, by width, then tap, then map
 * Kernels trust their arguments; module.c checks them first. */
#ifndef SENTCNN_KERNELS_H
#define SENTCNN_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define X86_64
#endif

/* Spare columns after the T projections of a word, so that `pool_table` needs no scalar tail. */
#define SLACK 128

typedef ptrdiff_t Size;

/* Item (i, j) is at[i * stride + j * step]. Only `multiply`'s b may have a step other than 1. */
typedef struct {
    void *at;
    Size rows, cols, stride, step;
} Matrix;

/* Sentence b is tokens[bounds[b] .. bounds[b + 1]); a token is a row number. */
typedef struct {
    const int32_t *tokens;
    const int64_t *bounds;
    Size count;
} Batch;

typedef struct {
    const int32_t *widths;
    Size count, maps;
} Bank;

/* A counter, from 0, of a call's jobs. Threads that make the same call share its jobs out through it,
 * so a slow or busy core simply takes fewer. */
typedef int32_t *Queue;

/* Each returns 0, or -1 when memory runs out. */
typedef struct {
    int (*multiply)(Matrix a, Matrix b, Matrix out);
    int (*convolve)(Matrix words, Matrix filters, Batch batch, Bank bank, Matrix peaks,
                    Matrix starts, Queue queue);
    int (*pool_table)(Matrix table, Batch batch, Bank bank, Matrix affine, Matrix features);
    int (*backward)(Matrix words, Matrix filters, Batch batch, Bank bank, Matrix starts,
                    Matrix d_peaks, Matrix d_words, Matrix d_filters);
    int (*adadelta)(Matrix weights, Matrix gradient, Matrix squares, Matrix moves,
                    const int32_t *rows, const float *decays, float rho, float epsilon, float rate);
} Kernels;

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

#endif
