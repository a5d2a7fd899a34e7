/* BLAKE3 digests. Large blocks are hashed in pieces, side by side. */
#ifndef TJ_LIB_DIGEST_H
#define TJ_LIB_DIGEST_H

#include "lib/pool.h"
#include <stddef.h>
#include <sys/types.h>

typedef struct tj_digest {
    uint8_t bytes[32];
} tj_digest;

/* `pool` may be null. */
tj_digest tj_digest_of(tj_pool *pool, const void *bytes, size_t size);
/* The same for part of a file, which it reads into `bytes` on the way. What cannot be read stays as it was.
 */
tj_digest tj_digest_file(tj_pool *pool, int descriptor, off_t offset, void *bytes, size_t size);

#endif
