/* Runs of bytes: borrowed, growing, and read as UTF-8. */
#ifndef SENTCNN_BYTES_H
#define SENTCNN_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

#ifdef __GNUC__
#define prefetch __builtin_prefetch
#else
#define prefetch(address) ((void)(address))
#endif

/* `calloc` for a table that is read at random. Linux is asked for huge pages, because finding a small
 * page often takes as long as reading from it. */
static inline void *new_zeroed_table(size_t size) {
#ifdef MADV_HUGEPAGE
    const size_t HUGE_PAGE = 2 << 20;
    void *table;
    if (size >= HUGE_PAGE && posix_memalign(&table, HUGE_PAGE, size) == 0) {
        madvise(table, size, MADV_HUGEPAGE);
        return memset(table, 0, size);
    }
#endif
    return calloc(1, size);
}

/* Bytes that someone else owns. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* A growing array. A zeroed one is empty. Release it with `free(buffer.data)`. */
typedef struct {
    uint8_t *data;
    size_t size, capacity; /* in bytes */
} Buffer;

/* Make room for `more` bytes. Like every function here that allocates, it is false on failure. */
static inline bool reserve(Buffer *buffer, size_t more) {
    if (buffer->data && buffer->size + more <= buffer->capacity) return true;
    size_t capacity = 2 * (buffer->size + more) + 64;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

static inline bool append(Buffer *buffer, const void *items, size_t size) {
    if (!reserve(buffer, size)) return false;
    memcpy(buffer->data + buffer->size, items, size);
    buffer->size += size;
    return true;
}

static inline void skip(Bytes *bytes, size_t size) {
    bytes->data += size;
    bytes->size -= size;
}

/* Take from `rest` the bytes before the first `separator`, or all of them, and drop the separator. */
static inline Bytes take_until(Bytes *rest, uint8_t separator) {
    const uint8_t *found = memchr(rest->data, separator, rest->size);
    Bytes taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    skip(rest, taken.size + (found != NULL));
    return taken;
}

/* Eight bytes as a number, the first of them lowest. Compilers make this one load. */
static inline uint64_t load_eight(const uint8_t *b) {
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 | (uint64_t)b[7] << 56;
}

/* `load_eight` from byte `from` of a string of up to 16 bytes, with zeros for what lies beyond. */
static inline uint64_t load_start(const uint8_t *string, size_t size, int from) {
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                      255, 255, 255, 255, 255, 255, 255, 255};
    return load_eight(string + from) & load_eight(masks + 16 - size + from);
}

#define CODE_POINTS 0x110000
#define NOT_UTF8 0xD800 /* a surrogate, which no valid UTF-8 encodes */

/* Take a code point from `rest`, which is not empty. A byte that starts none gives NOT_UTF8. */
static inline uint32_t take_code_point(Bytes *rest) {
    static const uint32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = rest->data;
    if (bytes[0] < 0x80) {
        skip(rest, 1);
        return bytes[0];
    }
    /* The scripts that have no spaces take three bytes, and are read a character at a time. */
    if ((bytes[0] & 0xF0) == 0xE0 && rest->size >= 3 && (bytes[1] & 0xC0) == 0x80 &&
        (bytes[2] & 0xC0) == 0x80) {
        uint32_t code_point = (bytes[0] & 0x0F) << 12 | (bytes[1] & 0x3F) << 6 | (bytes[2] & 0x3F);
        if (code_point >= 0x800 && (code_point & 0xF800) != 0xD800) {
            skip(rest, 3);
            return code_point;
        }
    }
    size_t size = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    bool valid = bytes[0] >= 0xC0 && bytes[0] < 0xF8 && size <= rest->size;
    uint32_t code_point = bytes[0] & (0x7F >> size);
    for (size_t i = 1; valid && i < size; i++) {
        valid = (bytes[i] & 0xC0) == 0x80;
        code_point = code_point << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
    valid = valid && !surrogate && code_point >= least_of_size[size] && code_point < CODE_POINTS;
    skip(rest, valid ? size : 1);
    return valid ? code_point : NOT_UTF8;
}

#endif
