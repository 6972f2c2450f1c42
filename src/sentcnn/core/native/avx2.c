/* The same kernels with AVX2 and FMA. Only this file may use them: levels.c asks the processor. */
#include "kernels.h"

#ifdef X86_64
#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma")
#endif

#define USE_AVX2
#define KERNELS avx2_kernels
#include "kernels.inc"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
