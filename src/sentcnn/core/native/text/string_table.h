/* A hash table that numbers strings from 0, in the order in which they were added. */
#ifndef SENTCNN_STRING_TABLE_H
#define SENTCNN_STRING_TABLE_H

#include "bytes.h"

#define NOT_FOUND (-1)

/* Hash tables here use linear probing, in a power of two of slots of which at most half are taken.
 * A slot has a string's first HEAD_BYTES, so most strings are told apart without reading `text`. */
#define HEAD_BYTES 11
typedef struct {
    uint64_t first_bytes;    /* eight */
    uint32_t next_bytes;     /* three, then the size up to HEAD_BYTES + 1 */
    int32_t number_plus_one; /* 0 in a free slot */
} Slot;

/* All zeros is an empty table. */
typedef struct {
    Buffer text; /* the strings, each followed by a line feed */
    Buffer ends; /* size_t [count]: where in `text` each string's line feed ends */
    Slot *slots;
    size_t slot_count;
    int32_t count;
} StringTable;

/* The number of slots for this many entries. */
size_t slots_for(size_t entries);

/* A search that has begun: the string's first slot is on its way from memory. */
typedef struct {
    Slot head; /* the string's slot, but for its number */
    size_t at;
} Search;

/* `table_find` in two steps, so that many searches wait together. The table must not change
 * between them, and 16 bytes must be readable from the start of the string. */
Search begin_search(const StringTable *table, Bytes string);
int32_t finish_search(const StringTable *table, Bytes string, Search search);

bool table_reserve(StringTable *table, size_t count);
bool table_add(StringTable *table, Bytes string);
int32_t table_find(const StringTable *table, Bytes string);
Bytes table_string(const StringTable *table, int32_t number);
/* Free the table's memory, and leave it empty. */
void table_clear(StringTable *table);

#endif
