/* The network's arithmetic, compiled once for each SIMD level. kernels.h defines the size letters.
 * Every sum runs in one fixed order, so results do not depend on the batch or the thread count. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "scratch.h"
#include "simd.h"
#include "simd_bytes.h"
#include "simd_table.h"

#include "multiply.inc"
#include "convolve.inc"
#include "convolve_int8.inc"
#include "multiply_int16.inc"
#include "pool_table.inc"
#include "pool_bytes.inc"
#include "backward.inc"
#include "adadelta.inc"

const Kernels KERNELS = {
    .multiply = multiply,
    .multiply_int16 = multiply_int16,
    .convolve = convolve,
    .convolve_int8 = convolve_int8,
    .largest_products_int8 = largest_products_int8,
    .pool_table = pool_table,
    .pool_bytes = pool_bytes,
    .backward = backward,
    .adadelta = adadelta,
};
