/* The few vector operations that the kernels use, for AVX-512, AVX2, SSE2 and NEON. */

#ifdef USE_AVX512

#define LANES 16
typedef __m512 Floats;
typedef __m512i Shorts;
#define load _mm512_loadu_ps
#define store _mm512_storeu_ps
#define splat _mm512_set1_ps
#define add _mm512_add_ps
#define mul _mm512_mul_ps
#define mul_add _mm512_fmadd_ps
#define if_greater(a, b, yes, no) \
    _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes)
#define load_shorts _mm512_loadu_si512
#define store_shorts _mm512_storeu_si512
#define splat_shorts _mm512_set1_epi16
#define add_shorts _mm512_add_epi16
#define max_shorts _mm512_max_epi16

#elif defined(USE_AVX2)

#define LANES 8
typedef __m256 Floats;
typedef __m256i Shorts;
#define load _mm256_loadu_ps
#define store _mm256_storeu_ps
#define splat _mm256_set1_ps
#define add _mm256_add_ps
#define mul _mm256_mul_ps
#define mul_add _mm256_fmadd_ps
#define if_greater(a, b, yes, no) _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_GT_OQ))
#define load_shorts(at) _mm256_loadu_si256((const __m256i *)(at))
#define store_shorts(at, a) _mm256_storeu_si256((__m256i *)(at), a)
#define splat_shorts _mm256_set1_epi16
#define add_shorts _mm256_add_epi16
#define max_shorts _mm256_max_epi16

#elif defined(X86_64)

#define LANES 4
typedef __m128 Floats;
typedef __m128i Shorts;
#define load _mm_loadu_ps
#define store _mm_storeu_ps
#define splat _mm_set1_ps
#define add _mm_add_ps
#define mul _mm_mul_ps
#define mul_add(a, b, c) _mm_add_ps(_mm_mul_ps(a, b), c)
#define if_greater(a, b, yes, no) \
    _mm_or_ps(_mm_and_ps(_mm_cmpgt_ps(a, b), yes), _mm_andnot_ps(_mm_cmpgt_ps(a, b), no))
#define load_shorts(at) _mm_loadu_si128((const __m128i *)(at))
#define store_shorts(at, a) _mm_storeu_si128((__m128i *)(at), a)
#define splat_shorts _mm_set1_epi16
#define add_shorts _mm_add_epi16
#define max_shorts _mm_max_epi16

#else

#include <arm_neon.h>
#define LANES 4
typedef float32x4_t Floats;
typedef int16x8_t Shorts;
#define load vld1q_f32
#define store vst1q_f32
#define splat vdupq_n_f32
#define add vaddq_f32
#define mul vmulq_f32
#define mul_add(a, b, c) vfmaq_f32(c, a, b)
#define if_greater(a, b, yes, no) vbslq_f32(vcgtq_f32(a, b), yes, no)
#define load_shorts vld1q_s16
#define store_shorts vst1q_s16
#define splat_shorts vdupq_n_s16
#define add_shorts vaddq_s16
#define max_shorts vmaxq_s16

#endif

/* For short loops of a fixed length: unrolled, the arrays that they index live in registers. */
#ifdef __GNUC__
#define UNROLL _Pragma("GCC unroll 8")
#define ALWAYS_INLINE inline __attribute__((always_inline))
#else
#define UNROLL
#define ALWAYS_INLINE __forceinline
#endif
#define FOR_UNROLLED(i, count) UNROLL for (int i = 0; i < (count); i++)

/* The first `count` floats at an address as one vector, filled up with zeros; and back. */
#ifdef USE_AVX512
#define FIRST_LANES(count) ((__mmask16)((1 << MIN(count, LANES)) - 1))
#define load_part(from, count) _mm512_maskz_loadu_ps(FIRST_LANES(count), from)
#define store_part(to, vector, count) _mm512_mask_storeu_ps(to, FIRST_LANES(count), vector)
#else
static inline Floats load_part(const float *from, Size count) {
    if (count >= LANES) return load(from);
    float part[LANES] = {0};
    for (Size i = 0; i < count; i++) {
        part[i] = from[i];
    }
    return load(part);
}

static inline void store_part(float *to, Floats vector, Size count) {
    if (count >= LANES) {
        store(to, vector);
        return;
    }
    float part[LANES];
    store(part, vector);
    for (Size i = 0; i < count; i++) {
        to[i] = part[i];
    }
}
#endif
