#include "lib/source.h"
#include <string.h>

tj_digest tj_source_digest(const tj_source *source, tj_pool *pool)
{
    return source->bytes ? tj_digest_of(pool, source->bytes, source->size) : source->digest;
}

bool tj_source_has_changed(const tj_source *source)
{
    struct stat now;
    return source->path && (stat(source->path, &now) != 0 || now.st_ino != source->file.st_ino ||
                            now.st_size != source->file.st_size ||
                            memcmp(&now.st_ctim, &source->file.st_ctim, sizeof now.st_ctim) != 0);
}
