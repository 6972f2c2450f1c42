/* Finding the pieces of a text (the bytes between its spaces), and a cache of the short ones' ids. */
#ifndef SENTCNN_PIECE_CACHE_H
#define SENTCNN_PIECE_CACHE_H

#include "bytes.h"

#ifdef __GNUC__
#define prefetch __builtin_prefetch
#else
#define prefetch(address) ((void)(address))
#endif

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

/* Each piece has the one place that its hash gives. All zeros says that an empty piece has no ids. */
typedef struct {
    CachedPiece places[1 << CACHE_BITS];
} PieceCache;

typedef struct {
    Bytes bytes;
    Key key;
    CachedPiece *place; /* which may hold another piece; NULL if this one has no key */
} Piece;

/* Eight bytes as a number, the first of them lowest. Compilers make this one load. */
static inline uint64_t load_eight(const uint8_t *b) {
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 | (uint64_t)b[7] << 56;
}

/* How many of eight bytes come before the first space. It has no branch, because a processor cannot
 * foresee the length of a word. */
static inline size_t bytes_before_space(uint64_t eight) {
    const uint64_t ONES = 0x0101010101010101u; /* 1 in each byte */
    uint64_t zero_at_spaces = eight ^ ONES * ' ';
    uint64_t flags = (zero_at_spaces - ONES) & ~zero_at_spaces & ONES * 0x80; /* the lowest is true */
    uint64_t below_first_flag = ~flags & (flags - 1);
    return ((below_first_flag >> 7 & ONES) * ONES) >> 56; /* the sum of one bit from each byte */
}

/* The size of the piece that starts at `start`, or KEY_BYTES if it has that many or more. */
static inline size_t short_piece_size(const uint8_t *start) {
    size_t first = bytes_before_space(load_eight(start));
    size_t second = bytes_before_space(load_eight(start + 8));
    return first + (second & -(first / 8)); /* the second half counts if the first has no space */
}

/* The key of a short piece, from whose start KEY_BYTES can be read. */
static inline Key key_of(Bytes piece) {
    static const uint8_t masks[2 * KEY_BYTES] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = masks + KEY_BYTES - piece.size; /* keeps the first `size` bytes */
    uint64_t low = load_eight(piece.data) & load_eight(mask);
    uint64_t high = load_eight(piece.data + 8) & load_eight(mask + 8);
    return (Key){low, high | (uint64_t)piece.size << 56};
}

/* Take a piece and the space after it from `text`, and start fetching its place in the cache. */
static inline Piece take_piece(PieceCache *cache, Bytes *text, const uint8_t *readable_end) {
    size_t size = KEY_BYTES;
    if (readable_end - text->data >= KEY_BYTES) {
        size = short_piece_size(text->data);
        size = size < text->size ? size : text->size;
    }
    if (size == KEY_BYTES) return (Piece){.bytes = take_until(text, ' ')};

    Piece piece = {.bytes = {text->data, size}};
    skip(text, size + (size < text->size));
    piece.key = key_of(piece.bytes);
    uint64_t hash = piece.key.low * 0x9E3779B97F4A7C15u + piece.key.high * 0xC2B2AE3D27D4EB4Fu;
    piece.place = &cache->places[hash >> (64 - CACHE_BITS)];
    prefetch(piece.place);
    return piece;
}

#endif
