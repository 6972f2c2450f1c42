/* Finding the pieces of a text (the bytes between its spaces), and a cache of the short ones' ids. */
#ifndef SENTCNN_PIECE_CACHE_H
#define SENTCNN_PIECE_CACHE_H

#include "bytes.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

#define BLOCK_BYTES 64 /* that are searched for spaces at once */
#define KEY_BYTES 16
#define MAX_CACHED_IDS 3
#define CACHE_BITS 16

/* A piece of under KEY_BYTES: its bytes, then zeros, with its size in the last byte. */
typedef struct {
    uint64_t low, high;
} Key;

typedef struct {
    Key key;
    int32_t ids[MAX_CACHED_IDS];
    int32_t id_count;
} CachedPiece;

/* The two latest pieces with one hash, in one line of the processor's cache.
 * All zeros says that an empty piece has no ids. */
typedef struct {
    CachedPiece pieces[2];
} Bucket;

/* Bit i says whether byte i ends a piece, for `size` bytes up to BLOCK_BYTES. It has no branch for
 * each piece, because a processor cannot foresee the length of a word. */
static inline uint64_t find_piece_ends(const uint8_t *bytes, size_t size, uint8_t terminator) {
    uint8_t flags[BLOCK_BYTES] = {0};
    for (size_t i = 0; i < size; i++) flags[i] = (bytes[i] == ' ') | (bytes[i] == terminator);
    uint64_t bits = 0;
    for (int i = 0; i < BLOCK_BYTES; i += 8) /* the product gathers eight flags in its top byte */
        bits |= load_eight(flags + i) * 0x0102040810204080u >> 56 << i;
    return bits;
}

/* The position of the lowest bit that is set. There must be one. */
static inline size_t lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
    unsigned long position;
    _BitScanForward64(&position, bits);
    return position;
#else
    return (size_t)__builtin_ctzll(bits);
#endif
}

/* The key of a short piece, from whose start KEY_BYTES can be read. */
static inline Key key_of(Bytes piece) {
    uint64_t high = load_start(piece.data, piece.size, 8);
    return (Key){load_start(piece.data, piece.size, 0), high | (uint64_t)piece.size << 56};
}

static inline bool same_key(Key a, Key b) {
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

/* `cache` has 2^CACHE_BITS buckets. */
static inline Bucket *bucket_of(Bucket *cache, Key key) {
    uint64_t hash = key.low * 0x9E3779B97F4A7C15u + key.high * 0xC2B2AE3D27D4EB4Fu;
    return &cache[hash >> (64 - CACHE_BITS)];
}

#endif
