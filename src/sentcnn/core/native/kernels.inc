/* The network's arithmetic, compiled once for each SIMD level. kernels.h defines the size letters.
 * Every sum runs in one fixed order, so results do not depend on the batch or the thread count. */
#include <math.h>
#include <string.h>

#include "kernels.h"

/* A level beyond the compiler's own names its instructions in TARGET. MSVC needs no telling. */
#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)
#if defined(TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#elif defined(TARGET) && defined(__GNUC__)
PRAGMA(GCC target(TARGET))
#endif

#include "simd.h"

#include "multiply.inc"
#include "convolve.inc"
#include "convolve_int8.inc"
#include "multiply_int16.inc"
#include "pool.inc"
#include "ngrams.inc"
#include "backward.inc"
#include "adadelta.inc"

const Kernels KERNELS = {
    .multiply = multiply,
    .multiply_int16 = multiply_int16,
    .convolve = convolve,
    .convolve_int8 = convolve_int8,
    .largest_products_int8 = largest_products_int8,
    .pool_table = pool_table,
    .add_ngram_rows = add_ngram_rows,
    .backward = backward,
    .adadelta = adadelta,
};

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif
