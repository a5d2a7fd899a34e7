/* The bytes that a graph was read from. The cache knows a graph by them. */
#ifndef TJ_LIB_SOURCE_H
#define TJ_LIB_SOURCE_H

#include "ir/arena.h"
#include "lib/digest.h"
#include <sys/stat.h>

typedef struct tj_source {
    const char *bytes; /* while the graph borrows them; or null, */
    size_t size;
    tj_digest digest; /* and then this is known */
    const char *path; /* if they are a mapped file's, */
    struct stat file; /* as it was before it was opened */
} tj_source;

tj_digest tj_source_digest(const tj_source *source, tj_pool *pool);
/* A mapped file shows later writes, so what was compiled from it may not be what was hashed. */
bool tj_source_has_changed(const tj_source *source);

#endif
