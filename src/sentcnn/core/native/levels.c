/* Asks the processor which SIMD levels it has, and chooses the kernels for one. */
#include "kernels.h"

extern const Kernels baseline_kernels;

#ifdef X86_64

extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;
extern const Kernels avx512_vnni_kernels;

enum { SSE2, AVX2, AVX512, AVX512_VNNI };
static const Kernels *const levels[] = {
    &baseline_kernels,
    &avx2_kernels,
    &avx512_kernels,
    &avx512_vnni_kernels,
};

#ifdef _MSC_VER
#define HAS_BITS(value, bits) (((value) & (bits)) == (bits))

static long highest_level(void) {
    enum { EAX, EBX, ECX, EDX };
    const int fma_xsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    const int avx2 = 1 << 5;
    const int avx512_f_bw = 1 << 16 | 1 << 30;
    const int avx512_vnni = 1 << 11;
    const int ymm_state = 0x06; /* the registers that the operating system must save */
    const int zmm_state = 0xe0;
    int basic[4];
    int extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    if (!HAS_BITS(basic[ECX], fma_xsave_avx)) return SSE2;
    if (!HAS_BITS(extended[EBX], avx2) || !HAS_BITS(_xgetbv(0), ymm_state)) return SSE2;
    if (!HAS_BITS(extended[EBX], avx512_f_bw) || !HAS_BITS(_xgetbv(0), zmm_state)) return AVX2;
    return HAS_BITS(extended[ECX], avx512_vnni) ? AVX512_VNNI : AVX512;
}
#else
static long highest_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return SSE2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw")) return AVX2;
    return __builtin_cpu_supports("avx512vnni") ? AVX512_VNNI : AVX512;
}
#endif

#elif defined(NEON_DOT_PRODUCT)

extern const Kernels neon_dot_kernels;

enum { NEON, NEON_DOT };
static const Kernels *const levels[] = {&baseline_kernels, &neon_dot_kernels};

#ifdef __ARM_FEATURE_DOTPROD /* the compiler's target always has it, as Apple's does */
static long highest_level(void) {
    return NEON_DOT;
}
#else
#include <sys/auxv.h>

static long highest_level(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? NEON_DOT : NEON;
}
#endif

#else

enum { NEON };
static const Kernels *const levels[] = {&baseline_kernels};

static long highest_level(void) {
    return NEON;
}

#endif

const Kernels *kernels;

long choose_level(long wanted) {
    long highest = highest_level();
    long level = wanted < 0 || wanted > highest ? highest : wanted;
    kernels = levels[level];
    return level;
}
