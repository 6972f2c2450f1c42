/* The same kernels with AVX2 and FMA. Only this file may use that: levels.c asks the processor. */
#include "kernels.h"

#ifdef X86_64
#define USE_AVX2
#define TARGET "avx2,fma"
#define KERNELS avx2_kernels
#include "kernels.inc"
#endif
