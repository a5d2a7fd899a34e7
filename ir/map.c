/* Open addressing, in a table that is never more than half full. Entries stay where they are as it grows. */
#include "ir/map.h"
#include <string.h>

constexpr int FIRST_SLOTS = 8;

typedef struct entry {
    void *value;
    size_t size;
    char key[];
} entry;

typedef struct slot {
    uint64_t hash;
    entry *entry;
} slot;

typedef struct tj_map_table {
    slot *slots;
    size_t mask, count;
} table;

/* Seeded by the table's address, so that a file cannot be made of names that collide. */
static uint64_t hash_of(const table *t, const unsigned char *key, size_t size)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t h = (uintptr_t)t * multiplier + size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - i >= sizeof word)
            memcpy(&word, key + i, sizeof word);
        else
            for (size_t j = i; j < size; j++)
                word = word << 8 | key[j];
        __uint128_t product = (__uint128_t)(h ^ word) * multiplier;
        h = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return h;
}

/* The key's slot, or the empty one that it would take. */
static slot *find(const table *t, uint64_t hash, const void *key, size_t size)
{
    for (size_t i = hash;; i++) {
        slot *s = &t->slots[i & t->mask];
        if (!s->entry || (s->hash == hash && s->entry->size == size && memcmp(s->entry->key, key, size) == 0))
            return s;
    }
}

static void grow(tj_arena *arena, table *t)
{
    size_t count = t->slots ? 2 * (t->mask + 1) : FIRST_SLOTS;
    table larger = {TJ_NEW(arena, slot, count), count - 1, t->count};
    for (size_t i = 0; t->slots && i <= t->mask; i++) {
        if (!t->slots[i].entry)
            continue;
        size_t place = t->slots[i].hash;
        while (larger.slots[place & larger.mask].entry)
            place++;
        larger.slots[place & larger.mask] = t->slots[i];
    }
    *t = larger;
}

void **tj_map_slot(tj_arena *arena, tj_map *map, const void *key, size_t size)
{
    table *t = map->table ? map->table : TJ_NEW(arena, table, 1);
    if (!t->slots || 2 * t->count > t->mask)
        grow(arena, t);
    map->table = t;
    uint64_t hash = hash_of(t, key, size);
    slot *s = find(t, hash, key, size);
    if (!s->entry) {
        entry *added = tj_arena_alloc(arena, sizeof(entry) + size);
        added->size = size;
        memcpy(added->key, key, size);
        *s = (slot){hash, added};
        t->count++;
    }
    return &s->entry->value;
}

void *tj_map_get(const tj_map *map, const void *key, size_t size)
{
    const table *t = map->table;
    const entry *found = t ? find(t, hash_of(t, key, size), key, size)->entry : nullptr;
    return found ? found->value : nullptr;
}
