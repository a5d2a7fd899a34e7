#include "catalog.h"
#include <stdlib.h>
#include <string.h>

static int by_name(const void *left, const void *right, void *list)
{
    const char *const *names = list;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = strcmp(names[a], names[b]);
    return order ? order : (a > b) - (a < b);
}

catalog catalog_of(pool *memory, tj_strings names)
{
    catalog self = {names, NEW(memory, size_t, names.count)};
    for (size_t i = 0; i < names.count; i++)
        self.order[i] = i;
    qsort_r(self.order, names.count, sizeof *self.order, by_name, names.at);
    return self;
}

bool catalog_find(const catalog *self, const char *name, size_t *position)
{
    size_t low = 0;
    for (size_t high = self->names.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(self->names.at[self->order[middle]], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low < self->names.count ? self->order[low] : 0;
    return low < self->names.count && strcmp(self->names.at[*position], name) == 0;
}
