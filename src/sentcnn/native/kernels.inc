/* The network's arithmetic, compiled once for each SIMD level. kernels.h defines the size letters.
 * Every sum runs in one fixed order, so results do not depend on the batch or the thread count. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "simd.h"

#include "multiply.inc"
#include "convolve.inc"
#include "pool_table.inc"
#include "backward.inc"
#include "adadelta.inc"

const Kernels KERNELS = {
    .multiply = multiply,
    .convolve = convolve,
    .pool_table = pool_table,
    .backward = backward,
    .adadelta = adadelta,
};
