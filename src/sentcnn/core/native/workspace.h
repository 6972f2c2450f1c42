/* What one call of a kernel has besides its arguments: threads, and memory until the call ends. */
#ifndef SENTCNN_WORKSPACE_H
#define SENTCNN_WORKSPACE_H

#include <stdint.h>
#include <stdlib.h>

#include "team.h"

#define CACHE_LINE 64
#define MAX_ALLOCATIONS 8

typedef ptrdiff_t Size;

typedef struct {
    Team *team;
    void *allocations[MAX_ALLOCATIONS];
    int allocation_count;
    enum { NO_FAULT, OUT_OF_MEMORY, INDEX_OUT_OF_RANGE } fault;
} Workspace;

/* Memory that begins a cache line. It may be used only while the workspace has no fault. */
static inline void *allocate(Workspace *space, Size bytes) {
    char *memory = space->allocations[space->allocation_count++] = malloc(bytes + CACHE_LINE);
    if (!memory) space->fault = OUT_OF_MEMORY;
    return memory ? memory + (0 - (uintptr_t)memory) % CACHE_LINE : NULL;
}

/* Memory in equal parts, each of which begins a cache line. */
typedef struct {
    char *memory;
    Size part_bytes;
} Scratch;

static inline Scratch new_scratch(Workspace *space, Size parts, Size bytes) {
    Size part_bytes = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return (Scratch){allocate(space, parts * part_bytes), part_bytes};
}

#define thread_scratch(space, bytes) new_scratch(space, team_size((space)->team), bytes)

static inline void *scratch_part(Scratch scratch, Size part) {
    return scratch.memory + part * scratch.part_bytes;
}

static inline void run_unless_faulty(Workspace *space, Work work, const void *context, Size jobs) {
    if (!space->fault) run_jobs(space->team, work, context, jobs);
}

#endif
