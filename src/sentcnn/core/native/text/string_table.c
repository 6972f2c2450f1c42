#include "string_table.h"

/* `padded` begins with the string, and has at least 16 bytes. */
static inline Search search_for(const StringTable *table, Bytes string, const uint8_t *padded) {
    const uint64_t MIXER = 0x9E3779B97F4A7C15u;
    size_t size = string.size > HEAD_BYTES ? HEAD_BYTES + 1 : string.size;
    uint32_t next_bytes = load_start(padded, size, 8) & 0xFFFFFF;
    Slot head = {load_start(padded, size, 0), next_bytes | (uint32_t)size << 24, 0};
    uint64_t hash = head.first_bytes * MIXER;
    hash = (hash ^ hash >> 32 ^ head.next_bytes) * MIXER;
    for (size_t i = HEAD_BYTES; i < string.size; i++) hash = (hash ^ string.data[i]) * MIXER;
    return (Search){head, (hash >> 32) & (table->slot_count - 1)};
}

static Search search_for_unpadded(const StringTable *table, Bytes string) {
    uint8_t padded[16] = {0};
    memcpy(padded, string.data, string.size < sizeof padded ? string.size : sizeof padded);
    return search_for(table, string, padded);
}

Search begin_search(const StringTable *table, Bytes string) {
    Search search = search_for(table, string, string.data);
    if (table->count) prefetch(table->slots + search.at);
    return search;
}

size_t slots_for(size_t entries) {
    size_t slot_count = 16;
    while (slot_count < 2 * entries) slot_count *= 2;
    return slot_count;
}

/* Give string `number` the first free slot from its hash on. */
static void fill_slot(StringTable *table, int32_t number) {
    Search search = search_for_unpadded(table, table_string(table, number));
    size_t at = search.at;
    while (table->slots[at].number_plus_one) at = (at + 1) & (table->slot_count - 1);
    table->slots[at] = search.head;
    table->slots[at].number_plus_one = number + 1;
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
    return finish_search(table, string, search_for_unpadded(table, string));
}

int32_t finish_search(const StringTable *table, Bytes string, Search search) {
    if (!table->count) return NOT_FOUND;
    Slot head = search.head;
    size_t mask = table->slot_count - 1;
    for (size_t at = search.at; table->slots[at].number_plus_one; at = (at + 1) & mask) {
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
