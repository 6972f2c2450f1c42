/* The same kernels with VNNI too. Only this file may use that: levels.c asks the processor. */
#include "kernels.h"

#ifdef X86_64
#define USE_AVX512
#define USE_VNNI
#define TARGET "avx512f,avx512bw,avx512vnni,fma"
#define KERNELS avx512_vnni_kernels
#include "kernels.inc"
#endif
