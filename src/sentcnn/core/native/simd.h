/* The few vector operations that the kernels use, for AVX-512, AVX2, SSE2 and NEON.
 *
 * Floats has LANES floats. Ints is as large, and each operation takes it as int32, as int16
 * ("shorts") or as unsigned bytes.
 *
 * add_bytes(a, b)                    the sums, each of which stops at 255
 * round_to_shorts(a, b)              two Floats, rounded to the nearest, in the level's own order
 * add_short_products(sums, a, b)     adds each product of a and b to some lane of `sums`
 * add_byte_products(sums, a, b)      adds to each lane the products of its four bytes of a, which
 *                                    are from 0 to 127, with its four signed bytes of b
 * sum_lanes_of_four(sums, totals)    totals [4] = the sum of the lanes of each of sums [4]
 * BYTE_TILE_ROWS                     as many pairs of sums as leave add_byte_products its registers
 */

#ifdef USE_AVX512
#define LANES 16
#define BYTE_TILE_ROWS 6
typedef __m512 Floats;
typedef __m512i Ints;
#define INTRINSIC(name) _mm512_##name
#define WHOLE(name) _mm512_##name##_si512
#define if_greater(a, b, yes, no) \
    _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes)

#elif defined(USE_AVX2)
#define LANES 8
#define BYTE_TILE_ROWS 4
typedef __m256 Floats;
typedef __m256i Ints;
#define INTRINSIC(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
#define if_greater(a, b, yes, no) _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_GT_OQ))

#elif defined(X86_64)
#define LANES 4
#define BYTE_TILE_ROWS 3
typedef __m128 Floats;
typedef __m128i Ints;
#define INTRINSIC(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
#define if_greater(a, b, yes, no) \
    _mm_or_ps(_mm_and_ps(_mm_cmpgt_ps(a, b), yes), _mm_andnot_ps(_mm_cmpgt_ps(a, b), no))
#endif

#ifdef X86_64

#define load INTRINSIC(loadu_ps)
#define store INTRINSIC(storeu_ps)
#define splat INTRINSIC(set1_ps)
#define add INTRINSIC(add_ps)
#define mul INTRINSIC(mul_ps)
#define load_ints(at) WHOLE(loadu)((const Ints *)(at))
#define store_ints(at, a) WHOLE(storeu)((Ints *)(at), a)
#define splat_ints INTRINSIC(set1_epi32)
#define add_ints INTRINSIC(add_epi32)
#define subtract_ints INTRINSIC(sub_epi32)
#define to_floats INTRINSIC(cvtepi32_ps)
#define add_shorts INTRINSIC(add_epi16)
#define max_shorts INTRINSIC(max_epi16)
#define add_bytes INTRINSIC(adds_epu8)
#define min_bytes INTRINSIC(min_epu8)
#define round_to_shorts(a, b) \
    INTRINSIC(packs_epi32)(INTRINSIC(cvtps_epi32)(a), INTRINSIC(cvtps_epi32)(b))
#define add_short_products(sums, a, b) add_ints(sums, INTRINSIC(madd_epi16)(a, b))

#if LANES > 4
#define mul_add INTRINSIC(fmadd_ps)
#else
#define mul_add(a, b, c) add(mul(a, b), c)
#endif

static inline Ints add_byte_products(Ints sums, Ints a, Ints b) {
#ifdef USE_VNNI
    return _mm512_dpbusd_epi32(sums, a, b);
#elif LANES > 4
    return add_short_products(sums, INTRINSIC(maddubs_epi16)(a, b), INTRINSIC(set1_epi16)(1));
#else /* SSE2 multiplies no bytes, so the even and the odd ones are each widened to int16. */
    Ints even_b = _mm_srai_epi16(_mm_slli_epi16(b, 8), 8);
    Ints even = _mm_madd_epi16(_mm_and_si128(a, _mm_set1_epi16(0xff)), even_b);
    Ints odd = _mm_madd_epi16(_mm_srli_epi16(a, 8), _mm_srai_epi16(b, 8));
    return add_ints(sums, add_ints(even, odd));
#endif
}

static inline void sum_lanes_of_four(const Ints *sums, int32_t *totals) {
    /* Unpacking works within each 128 bits, so each run of four lanes ends with a share of all four. */
    Ints first = add_ints(INTRINSIC(unpacklo_epi32)(sums[0], sums[1]),
                          INTRINSIC(unpackhi_epi32)(sums[0], sums[1]));
    Ints second = add_ints(INTRINSIC(unpacklo_epi32)(sums[2], sums[3]),
                           INTRINSIC(unpackhi_epi32)(sums[2], sums[3]));
    Ints shares = add_ints(INTRINSIC(unpacklo_epi64)(first, second),
                           INTRINSIC(unpackhi_epi64)(first, second));
    __m128i runs[LANES / 4];
    memcpy(runs, &shares, sizeof shares);
    for (int run = 1; run < LANES / 4; run++) {
        runs[0] = _mm_add_epi32(runs[0], runs[run]);
    }
    memcpy(totals, runs, sizeof runs[0]);
}

#else

#include <arm_neon.h>
#define LANES 4
#define BYTE_TILE_ROWS 6
typedef float32x4_t Floats;
typedef int32x4_t Ints;
#define AS(type, ints) vreinterpretq_##type##_s32(ints)
#define IN_LANES(type, operation, a, b) \
    vreinterpretq_s32_##type(operation##_##type(AS(type, a), AS(type, b)))

#define load vld1q_f32
#define store vst1q_f32
#define splat vdupq_n_f32
#define add vaddq_f32
#define mul vmulq_f32
#define mul_add(a, b, c) vfmaq_f32(c, a, b)
#define if_greater(a, b, yes, no) vbslq_f32(vcgtq_f32(a, b), yes, no)
#define load_ints(at) vreinterpretq_s32_u8(vld1q_u8((const uint8_t *)(at)))
#define store_ints(at, a) vst1q_u8((uint8_t *)(at), AS(u8, a))
#define splat_ints vdupq_n_s32
#define subtract_ints vsubq_s32
#define to_floats vcvtq_f32_s32
#define add_shorts(a, b) IN_LANES(s16, vaddq, a, b)
#define max_shorts(a, b) IN_LANES(s16, vmaxq, a, b)
#define add_bytes(a, b) IN_LANES(u8, vqaddq, a, b)
#define min_bytes(a, b) IN_LANES(u8, vminq, a, b)
#define round_to_shorts(a, b) \
    vreinterpretq_s32_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a)), vcvtnq_s32_f32(b)))

static inline Ints add_short_products(Ints sums, Ints a, Ints b) {
    sums = vmlal_s16(sums, vget_low_s16(AS(s16, a)), vget_low_s16(AS(s16, b)));
    return vmlal_high_s16(sums, AS(s16, a), AS(s16, b));
}

static inline Ints add_byte_products(Ints sums, Ints a, Ints b) {
#ifdef USE_DOT_PRODUCT
    return vdotq_s32(sums, AS(s8, a), AS(s8, b));
#else
    int16x8_t low = vmull_s8(vget_low_s8(AS(s8, a)), vget_low_s8(AS(s8, b)));
    return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(AS(s8, a), AS(s8, b))));
#endif
}

static inline void sum_lanes_of_four(const Ints *sums, int32_t *totals) {
    vst1q_s32(totals, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
}

#endif

#define SHORT_LANES (2 * LANES)
#define VECTOR_BYTES (4 * LANES)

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
