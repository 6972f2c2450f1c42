/* The vector operations on bytes, for each SIMD level. Ints has LANES lanes of int32.
 * add_byte_products(sums, words, taps) adds to each lane of `sums` the products of that lane's four
 * bytes of `words`, which are from 0 to 127, with its four signed bytes of `taps`.
 * BYTE_TILE_ROWS is as many rows of two sums as leave it the registers that it needs. */

#ifdef USE_AVX512

typedef __m512i Ints;
#define BYTE_TILE_ROWS 6
#define load_ints _mm512_loadu_si512
#define splat_ints _mm512_set1_epi32
#define subtract_ints _mm512_sub_epi32
#define to_floats _mm512_cvtepi32_ps

static inline Ints add_byte_products(Ints sums, Ints words, Ints taps) {
#ifdef USE_VNNI
    return _mm512_dpbusd_epi32(sums, words, taps);
#else
    Ints pairs = _mm512_maddubs_epi16(words, taps);
    return _mm512_add_epi32(sums, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
#endif
}

#elif defined(USE_AVX2)

typedef __m256i Ints;
#define BYTE_TILE_ROWS 4
#define load_ints(from) _mm256_loadu_si256((const __m256i *)(from))
#define splat_ints _mm256_set1_epi32
#define subtract_ints _mm256_sub_epi32
#define to_floats _mm256_cvtepi32_ps

static inline Ints add_byte_products(Ints sums, Ints words, Ints taps) {
    Ints pairs = _mm256_maddubs_epi16(words, taps);
    return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

#elif defined(X86_64)

typedef __m128i Ints;
#define BYTE_TILE_ROWS 3
#define load_ints(from) _mm_loadu_si128((const __m128i *)(from))
#define splat_ints _mm_set1_epi32
#define subtract_ints _mm_sub_epi32
#define to_floats _mm_cvtepi32_ps

/* SSE2 multiplies no bytes, so the even and the odd ones are each widened to int16. */
static inline Ints add_byte_products(Ints sums, Ints words, Ints taps) {
    Ints even_words = _mm_and_si128(words, _mm_set1_epi16(0xff));
    Ints even_taps = _mm_srai_epi16(_mm_slli_epi16(taps, 8), 8);
    Ints even = _mm_madd_epi16(even_words, even_taps);
    Ints odd = _mm_madd_epi16(_mm_srli_epi16(words, 8), _mm_srai_epi16(taps, 8));
    return _mm_add_epi32(sums, _mm_add_epi32(even, odd));
}

#else

typedef int32x4_t Ints;
#define BYTE_TILE_ROWS 6
#define load_ints(from) vreinterpretq_s32_s8(vld1q_s8(from))
#define splat_ints vdupq_n_s32
#define subtract_ints vsubq_s32
#define to_floats vcvtq_f32_s32

static inline Ints add_byte_products(Ints sums, Ints words, Ints taps) {
    int8x16_t word_bytes = vreinterpretq_s8_s32(words);
    int8x16_t tap_bytes = vreinterpretq_s8_s32(taps);
#ifdef USE_DOT_PRODUCT
    return vdotq_s32(sums, word_bytes, tap_bytes);
#else
    int16x8_t low = vmull_s8(vget_low_s8(word_bytes), vget_low_s8(tap_bytes));
    int16x8_t high = vmull_high_s8(word_bytes, tap_bytes);
    return vpadalq_s16(sums, vpaddq_s16(low, high));
#endif
}

#endif
