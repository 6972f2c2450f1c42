/* Working memory for one call of a kernel: equal parts, each of which begins a cache line. */
#ifndef SENTCNN_SCRATCH_H
#define SENTCNN_SCRATCH_H

#include <stdlib.h>

#include "kernels.h"

#define CACHE_LINE 64
#define WHOLE_LINES(bytes) (DIVIDE_UP(bytes, CACHE_LINE) * CACHE_LINE)

typedef struct {
    void *memory; /* to be freed; NULL if there was not enough */
    Size part_bytes;
} Scratch;

static inline Scratch new_scratch(Size parts, Size bytes) {
    return (Scratch){malloc(parts * WHOLE_LINES(bytes) + CACHE_LINE), WHOLE_LINES(bytes)};
}

static inline void *scratch_part(Scratch scratch, Size part) {
    Size padding = (0 - (uintptr_t)scratch.memory) % CACHE_LINE;
    return (char *)scratch.memory + padding + part * scratch.part_bytes;
}

#endif
