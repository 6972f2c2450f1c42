/* The same kernels with AVX-512. Only this file may use it: levels.c asks the processor. */
#include "kernels.h"

#ifdef X86_64
#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,avx512bw,fma")
#endif

#define USE_AVX512
#define KERNELS avx512_kernels
#include "kernels.inc"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
