/* The vector operations of prediction from a table of bytes, for each SIMD level.
 *
 * Bytes                            4 * LANES unsigned bytes; full_bytes() are all 255
 * add_bytes(a, b)                  the sums, each of which stops at 255
 * round_to_shorts(a, b)            two Floats, rounded to the nearest, in an order of the level's own
 * add_short_products(sums, a, b)   adds each product of a and b to some lane of `sums`
 * sum_lanes_of_four(sums, totals)  totals [4] = the sum of the lanes of each of sums [4]
 */

#define SHORT_LANES (2 * LANES)

#ifdef X86_64

#ifdef USE_AVX512
#define INTRINSIC(name) _mm512_##name
#elif defined(USE_AVX2)
#define INTRINSIC(name) _mm256_##name
#else
#define INTRINSIC(name) _mm_##name
#endif

typedef Shorts Bytes;
#define load_bytes load_shorts
#define store_bytes store_shorts
#define full_bytes() splat_shorts(-1)
#define add_bytes INTRINSIC(adds_epu8)
#define min_bytes INTRINSIC(min_epu8)
#define round_to_shorts(a, b) \
    INTRINSIC(packs_epi32)(INTRINSIC(cvtps_epi32)(a), INTRINSIC(cvtps_epi32)(b))
#define add_ints INTRINSIC(add_epi32)
#define add_short_products(sums, a, b) add_ints(sums, INTRINSIC(madd_epi16)(a, b))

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

typedef uint8x16_t Bytes;
#define load_bytes vld1q_u8
#define store_bytes vst1q_u8
#define full_bytes() vdupq_n_u8(255)
#define add_bytes vqaddq_u8
#define min_bytes vminq_u8
#define round_to_shorts(a, b) \
    vcombine_s16(vqmovn_s32(vcvtnq_s32_f32(a)), vqmovn_s32(vcvtnq_s32_f32(b)))

static inline Ints add_short_products(Ints sums, Shorts a, Shorts b) {
    return vmlal_high_s16(vmlal_s16(sums, vget_low_s16(a), vget_low_s16(b)), a, b);
}

static inline void sum_lanes_of_four(const Ints *sums, int32_t *totals) {
    vst1q_s32(totals, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
}

#endif
