#include "lib/digest.h"
#include "ir/arena.h"
#include <llvm-c/blake3.h>
#include <unistd.h>

/* A piece is a huge page, so no two threads fault on the same one. A sip is hashed while it is in the cache.
 */
constexpr int PIECE = 2 << 20;
constexpr int SIP = 256 << 10;

typedef struct source {
    char *bytes;
    int64_t size;
    int descriptor; /* or -1 */
    off_t offset;
    tj_digest *pieces;
} source;

static tj_digest hash(const source *s, int64_t start, int64_t end)
{
    llvm_blake3_hasher state;
    llvm_blake3_hasher_init(&state);
    for (int64_t size; start < end; start += size) {
        size = tj_min(SIP, end - start);
        if (s->descriptor >= 0 &&
            pread(s->descriptor, s->bytes + start, (size_t)size, s->offset + start) != size)
            break;
        llvm_blake3_hasher_update(&state, s->bytes + start, (size_t)size);
    }
    tj_digest digest;
    llvm_blake3_hasher_finalize(&state, digest.bytes, sizeof digest.bytes);
    return digest;
}

static void hash_pieces(const void *job, int, int64_t begin, int64_t end)
{
    const source *s = *(const source *const *)job;
    for (int64_t i = begin; i < end; i++)
        s->pieces[i] = hash(s, i * PIECE, tj_min((i + 1) * PIECE, s->size));
}

tj_digest tj_digest_file(tj_pool *pool, int descriptor, off_t offset, void *bytes, size_t size)
{
    tj_arena arena = {};
    tj_digest only;
    int64_t count = tj_ceil_div((int64_t)size, PIECE), total = count * (int64_t)sizeof only;
    source s = {bytes, (int64_t)size, descriptor, offset,
                count > 1 ? TJ_NEW(&arena, tj_digest, count) : &only};
    const source *job = &s;
    if (pool)
        tj_pool_for(pool, count, 1, hash_pieces, (const void *)&job, sizeof job);
    else
        hash_pieces((const void *)&job, 0, 0, count);
    tj_digest digest = hash(&(source){(char *)s.pieces, total, -1}, 0, total);
    tj_arena_free(&arena);
    return digest;
}

tj_digest tj_digest_of(tj_pool *pool, const void *bytes, size_t size)
{
    return tj_digest_file(pool, -1, 0, (void *)bytes, size);
}
