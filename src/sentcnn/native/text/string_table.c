#include "string_table.h"

static uint32_t hash_of(Bytes string) {
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (size_t i = 0; i < string.size; i++) hash = (hash ^ string.data[i]) * 16777619u;
    return hash ^ hash >> 15;
}

size_t slots_for(size_t entries) {
    size_t slot_count = 16;
    while (slot_count < 2 * entries) slot_count *= 2;
    return slot_count;
}

void fill_slot(Slot *slots, size_t slot_count, Slot entry) {
    size_t at = entry.hash & (slot_count - 1);
    while (slots[at].number_plus_one) at = (at + 1) & (slot_count - 1);
    slots[at] = entry;
}

bool table_reserve(StringTable *table, size_t count) {
    if (2 * count <= table->slot_count) return true;
    if (count > INT32_MAX / 2) return false;
    size_t slot_count = slots_for(count);
    Slot *slots = calloc(slot_count, sizeof *slots);
    if (!slots) return false;
    for (size_t at = 0; at < table->slot_count; at++)
        if (table->slots[at].number_plus_one) fill_slot(slots, slot_count, table->slots[at]);
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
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
    table->count++;
    fill_slot(table->slots, table->slot_count, (Slot){hash_of(string), table->count});
    return true;
}

int32_t table_find(const StringTable *table, Bytes string) {
    if (!table->count) return NOT_FOUND;
    uint32_t hash = hash_of(string);
    size_t mask = table->slot_count - 1;
    for (size_t at = hash & mask; table->slots[at].number_plus_one; at = (at + 1) & mask) {
        if (table->slots[at].hash != hash) continue;
        int32_t number = table->slots[at].number_plus_one - 1;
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
