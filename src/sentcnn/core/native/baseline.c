/* The kernels for what every processor of its kind has: SSE2 or NEON. */
#define KERNELS baseline_kernels
#include "kernels.inc"
