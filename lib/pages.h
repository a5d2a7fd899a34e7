/* Large blocks of memory, straight from the system. */
#ifndef TJ_LIB_PAGES_H
#define TJ_LIB_PAGES_H

#include "ir/diag.h"

typedef struct tj_pages {
    char *bytes; /* zeroed */
    void *mapping;
    size_t mapped;
} tj_pages;

/* `what` names the memory if there is not enough. */
[[nodiscard]] tj_status tj_pages_new(tj_pages *pages, size_t size, const char *what, tj_diag *diag);
void tj_pages_free(tj_pages *pages);

typedef struct tj_offsets {
    size_t *at;
    size_t count;
} tj_offsets;

/* Makes TJ_GUARD_BYTES at each offset inaccessible. */
[[nodiscard]] tj_status tj_pages_guard(const tj_pages *pages, tj_offsets guards, tj_diag *diag);

#endif
