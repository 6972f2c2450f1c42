/* The same kernels with AVX-512. Only this file may use that: levels.c asks the processor. */
#include "kernels.h"

#ifdef X86_64
#define USE_AVX512
#define TARGET "avx512f,avx512bw,fma"
#define KERNELS avx512_kernels
#include "kernels.inc"
#endif
