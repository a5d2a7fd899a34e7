/* Finding a string in a list without going through it: a graph may have a great many inputs and outputs. */
#ifndef COMMAND_CATALOG_H
#define COMMAND_CATALOG_H

#include "text.h"

typedef struct catalog {
    tj_strings names;
    size_t *order; /* positions in `names`, sorted by name and then by position */
} catalog;

catalog catalog_of(pool *memory, tj_strings names);
/* Gives the name's first position. */
bool catalog_find(const catalog *self, const char *name, size_t *position);

#endif
