/* An entry is one file, named by its key: a header, the program's image, and its constants. */
#include "lib/cache/cache.h"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int DEFAULT_MEGABYTES = 2048;

typedef struct header {
    tj_digest key, image, constants;
    size_t image_size, constants_size;
} header;

bool tj_cache_open(tj_cache *cache, const tj_graph *graph, const tj_build *build, tj_pool *pool)
{
    int megabytes = build->plan.options.cache_megabytes;
    *cache = (tj_cache){tj_cache_folder(), (int64_t)(megabytes > 0 ? megabytes : DEFAULT_MEGABYTES) << 20};
    if (cache->folder < 0)
        return false;
    if (!tj_cache_key(graph, build, pool, &cache->key)) {
        tj_cache_close(cache);
        return false;
    }
    for (size_t i = 0; i < sizeof cache->key.bytes; i++)
        snprintf(cache->name + 2 * i, 3, "%02x", cache->key.bytes[i]);
    return true;
}

void tj_cache_close(tj_cache *cache)
{
    close(cache->folder);
}

static bool same(tj_digest a, tj_digest b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* The constants are copied, not mapped: they get huge pages, and nothing can change them once checked. */
static bool read_entry(const tj_cache *cache, int file, tj_pool *pool, tj_program *program)
{
    header h;
    int64_t size;
    if (!tj_is_private(file, &size) || pread(file, &h, sizeof h, 0) != sizeof h || !same(h.key, cache->key))
        return false;
    size_t rest = (size_t)size - sizeof h;
    if (h.image_size > rest || h.constants_size != rest - h.image_size)
        return false;
    char *image = tj_arena_try(&program->arena, h.image_size);
    if (!image || !same(h.image, tj_digest_file(pool, file, sizeof h, image, h.image_size)))
        return false;
    if (tj_pages_new(&program->constants, h.constants_size, "constants", nullptr) != TJ_OK)
        return false;
    off_t constants_at = (off_t)(sizeof h + h.image_size);
    if (!same(h.constants,
              tj_digest_file(pool, file, constants_at, program->constants.bytes, h.constants_size)))
        return false;
    tj_image_read(image, program);
    return true;
}

bool tj_cache_load(const tj_cache *cache, tj_pool *pool, tj_program *program)
{
    int file = openat(cache->folder, cache->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    bool loaded = read_entry(cache, file, pool, program);
    if (loaded) {
        futimens(file, nullptr); /* it has been used */
    } else {
        tj_pages_free(&program->constants);
        tj_arena_free(&program->arena);
    }
    close(file);
    return loaded;
}

/* An entry appears whole, by renaming. It is not synced: after a crash its checksums fail. */
static void write_entry(const tj_cache *cache, const header *h, const char *image, const char *constants)
{
    char draft[sizeof cache->name + sizeof ".4294967295.18446744073709551615"];
    snprintf(draft, sizeof draft, "%s.%u.%llu", cache->name, (unsigned)gettid(),
             (unsigned long long)tj_now_ns());
    int file = openat(cache->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    bool whole = tj_write_all(file, h, sizeof *h) && tj_write_all(file, image, h->image_size) &&
                 tj_write_all(file, constants, h->constants_size);
    if (close(file) != 0 || !whole || renameat(cache->folder, draft, cache->folder, cache->name) != 0)
        unlinkat(cache->folder, draft, 0);
}

/* Passing a limit on the size of files raises a signal, which would end the host. */
static bool files_are_limited(const tj_cache *cache)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < (rlim_t)cache->limit;
}

void tj_cache_store(const tj_cache *cache, tj_pool *pool, tj_program *program)
{
    header h = {cache->key, .constants_size = program->space_sizes[TJ_SPACE_CONSTANT]};
    char *image = nullptr;
    FILE *stream = files_are_limited(cache) ? nullptr : open_memstream(&image, &h.image_size);
    if (!stream)
        return;
    tj_image_write(program, stream);
    bool whole = !ferror(stream);
    if (fclose(stream) == 0 && whole &&
        tj_cache_make_room(cache, (int64_t)(sizeof h + h.image_size + h.constants_size))) {
        h.image = tj_digest_of(pool, image, h.image_size);
        h.constants = tj_digest_of(pool, program->constants.bytes, h.constants_size);
        write_entry(cache, &h, image, program->constants.bytes);
    }
    free(image);
}
