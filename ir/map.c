/* A trie on the key's hash, two bits a level: it never has to grow, which suits an arena. */
#include "ir/map.h"
#include <string.h>

typedef struct tj_map_entry {
    struct tj_map_entry *children[4];
    void *value;
    size_t size;
    char key[];
} entry;

static uint64_t hash(const unsigned char *key, size_t size)
{
    uint64_t h = size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, key + i, size - i < sizeof word ? size - i : sizeof word);
        h = (h ^ (h >> 29) ^ word) * 0x9e3779b97f4a7c15;
    }
    return h;
}

static entry *const *find(entry *const *link, const void *key, size_t size)
{
    for (uint64_t h = hash(key, size); *link; h <<= 2) {
        if ((*link)->size == size && memcmp((*link)->key, key, size) == 0)
            break;
        link = &(*link)->children[h >> 62];
    }
    return link;
}

void **tj_map_slot(tj_arena *arena, tj_map *map, const void *key, size_t size)
{
    entry **link = (entry **)find(&map->root, key, size);
    if (!*link) {
        *link = tj_arena_alloc(arena, sizeof(entry) + size);
        (*link)->size = size;
        memcpy((*link)->key, key, size);
    }
    return &(*link)->value;
}

void *tj_map_get(const tj_map *map, const void *key, size_t size)
{
    const entry *found = *find(&map->root, key, size);
    return found ? found->value : NULL;
}
