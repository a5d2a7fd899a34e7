/* A hash map from byte strings to pointers, kept in an arena. */
#ifndef TJ_IR_MAP_H
#define TJ_IR_MAP_H

#include "ir/arena.h"

/* All zero is an empty map. */
typedef struct tj_map {
    struct tj_map_table *table;
} tj_map;

/* The value's place, which starts as null and never moves. A new key is copied. */
void **tj_map_slot(tj_arena *arena, tj_map *map, const void *key, size_t size);
/* The value, or null. */
void *tj_map_get(const tj_map *map, const void *key, size_t size);

#endif
