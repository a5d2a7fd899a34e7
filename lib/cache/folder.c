/* The cache's folder, and the limit on its size. Nothing is locked, so a stopped process holds up none. */
#include "lib/cache/cache.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Listing the folder for every new entry would take quadratic time. Instead this file grows by a byte for
 * each block that is stored: appending is atomic, so its length is a counter that processes can share. */
static const char tally_name[] = "tally";
constexpr int BLOCK = 4096;

bool tj_is_private(int descriptor, int64_t *size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    *size = status.st_size;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Makes it, and those above it, if need be. `path` ends in a slash. */
static int open_folder(char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        return folder;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The XDG Base Directory specification has relative paths ignored. */
int tj_cache_folder(void)
{
    const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    tj_arena arena = {};
    int folder = -1;
    if (base && base[0] == '/')
        folder = open_folder(tj_format(&arena, "%s/tosa-jit/", base));
    else if (home && home[0] == '/')
        folder = open_folder(tj_format(&arena, "%s/.cache/tosa-jit/", home));
    tj_arena_free(&arena);
    int64_t size;
    if (folder < 0 || tj_is_private(folder, &size))
        return folder;
    close(folder);
    return -1;
}

typedef struct entry {
    const char *name;
    int64_t blocks;
    struct timespec used;
} entry;

static int newest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const entry *)left)->used, *b = &((const entry *)right)->used;
    int64_t later = a->tv_sec != b->tv_sec ? b->tv_sec - a->tv_sec : b->tv_nsec - a->tv_nsec;
    return (later > 0) - (later < 0);
}

/* Entries, and those that a killed process left half written. Other files are not ours to remove. */
static entry *list_entries(tj_arena *arena, const tj_cache *cache, size_t *count)
{
    entry *entries = nullptr;
    struct dirent **files = nullptr;
    int file_count = scandirat(cache->folder, ".", &files, nullptr, nullptr);
    for (int i = 0; i < file_count; i++) {
        const char *name = files[i]->d_name;
        struct stat status;
        if (strspn(name, "0123456789abcdef") == strlen(cache->name) &&
            fstatat(cache->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            entry found = {tj_format(arena, "%s", name), tj_ceil_div(status.st_size, BLOCK), status.st_mtim};
            TJ_PUSH(arena, entries, *count, found);
        }
        free(files[i]);
    }
    free((void *)files);
    return entries;
}

/* Returns the blocks that are left. */
static int64_t trim(const tj_cache *cache, int64_t allowed)
{
    tj_arena arena = {};
    size_t count = 0;
    entry *entries = list_entries(&arena, cache, &count);
    if (entries)
        qsort(entries, count, sizeof *entries, newest_first);
    int64_t kept = 0;
    for (size_t i = 0; entries && i < count; i++)
        if (kept + entries[i].blocks <= allowed)
            kept += entries[i].blocks;
        else
            unlinkat(cache->folder, entries[i].name, 0);
    tj_arena_free(&arena);
    return kept;
}

bool tj_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

static bool add_to_tally(int tally, int64_t blocks)
{
    static const char marks[BLOCK];
    for (; blocks > 0; blocks -= BLOCK)
        if (!tj_write_all(tally, marks, (size_t)tj_min(blocks, BLOCK)))
            return false;
    return true;
}

bool tj_cache_make_room(const tj_cache *cache, int64_t bytes)
{
    int64_t blocks = tj_ceil_div(bytes, BLOCK), limit = cache->limit / BLOCK, after_trim = limit * 3 / 4;
    if (blocks > after_trim)
        return false;
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int tally = openat(cache->folder, tally_name, flags, S_IRUSR | S_IWUSR);
    if (tally < 0)
        return false;
    bool counted = add_to_tally(tally, blocks);
    off_t total = lseek(tally, 0, SEEK_CUR);
    /* A new tally knows nothing of what is there already. */
    if (counted && (total > limit || total == blocks))
        counted = ftruncate(tally, trim(cache, after_trim - blocks) + blocks) == 0;
    close(tally);
    return counted;
}
