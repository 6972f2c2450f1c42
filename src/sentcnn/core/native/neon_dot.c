/* The same kernels with NEON's dot product. Only this file may use it: levels.c asks the system. */
#include "kernels.h"

#ifdef NEON_DOT_PRODUCT
#ifndef __ARM_FEATURE_DOTPROD
#pragma GCC target("arch=armv8.2-a+dotprod")
#endif

#define USE_DOT_PRODUCT
#define KERNELS neon_dot_kernels
#include "kernels.inc"
#endif
