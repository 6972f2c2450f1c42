#include "string_table.h"

/* A string's slot, but for its number. */
static inline Slot head_of(Bytes string) {
    size_t size = string.size > HEAD_BYTES ? HEAD_BYTES + 1 : string.size;
    Slot head = {.next_bytes = (uint32_t)size << 24};
    for (size_t i = 0; i < size && i < 8; i++) head.first_bytes |= (uint64_t)string.data[i] << 8 * i;
    for (size_t i = 8; i < size && i < HEAD_BYTES; i++)
        head.next_bytes |= (uint32_t)string.data[i] << 8 * (i - 8);
    return head;
}

/* The first slot to try for a string with this head. */
static inline size_t first_slot(const StringTable *table, Bytes string, Slot head) {
    const uint64_t MIXER = 0x9E3779B97F4A7C15u;
    uint64_t hash = head.first_bytes * MIXER;
    hash = (hash ^ hash >> 32 ^ head.next_bytes) * MIXER;
    for (size_t i = HEAD_BYTES; i < string.size; i++) hash = (hash ^ string.data[i]) * MIXER;
    return (hash >> 32) & (table->slot_count - 1);
}

size_t slots_for(size_t entries) {
    size_t slot_count = 16;
    while (slot_count < 2 * entries) slot_count *= 2;
    return slot_count;
}

/* Give string `number` the first free slot from its hash on. */
static void fill_slot(StringTable *table, int32_t number) {
    Bytes string = table_string(table, number);
    Slot entry = head_of(string);
    entry.number_plus_one = number + 1;
    size_t at = first_slot(table, string, entry);
    while (table->slots[at].number_plus_one) at = (at + 1) & (table->slot_count - 1);
    table->slots[at] = entry;
}

bool table_reserve(StringTable *table, size_t count) {
    if (2 * count <= table->slot_count) return true;
    if (count > INT32_MAX / 2) return false;
    size_t slot_count = slots_for(count);
    Slot *slots = new_zeroed_table(slot_count * sizeof *slots);
    if (!slots) return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (int32_t number = 0; number < table->count; number++) fill_slot(table, number);
    return true;
}

bool table_add(StringTable *table, Bytes string) {
    size_t end = table->text.size + string.size + 1;
    bool has_room = table_reserve(table, (size_t)table->count + 1) &&
                    reserve(&table->text, string.size + 1) && reserve(&table->ends, sizeof end);
    if (!has_room) return false;
    append(&table->text, string.data, string.size);
    append(&table->text, "\n", 1);
    append(&table->ends, &end, sizeof end);
    fill_slot(table, table->count++);
    return true;
}

int32_t table_find(const StringTable *table, Bytes string) {
    if (!table->count) return NOT_FOUND;
    Slot head = head_of(string);
    size_t mask = table->slot_count - 1;
    size_t at = first_slot(table, string, head);
    for (; table->slots[at].number_plus_one; at = (at + 1) & mask) {
        Slot slot = table->slots[at];
        if (slot.first_bytes != head.first_bytes || slot.next_bytes != head.next_bytes) continue;
        int32_t number = slot.number_plus_one - 1;
        if (string.size <= HEAD_BYTES) return number;
        Bytes stored = table_string(table, number);
        if (stored.size == string.size && !memcmp(stored.data, string.data, string.size))
            return number;
    }
    return NOT_FOUND;
}

Bytes table_string(const StringTable *table, int32_t number) {
    const size_t *ends = (const size_t *)table->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    return (Bytes){table->text.data + start, ends[number] - start - 1};
}

void table_clear(StringTable *table) {
    free(table->text.data);
    free(table->ends.data);
    free(table->slots);
    *table = (StringTable){0};
}
