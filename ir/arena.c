#include "ir/arena.h"
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

constexpr int CHUNK_SIZE = 32 * 1024;
constexpr int FIRST_CAPACITY = 4;

/* A sanitizer knows only malloc's bounds, so under one nothing shares a chunk. */
#ifdef TJ_SANITIZED
constexpr int MAX_SHARED_SIZE = 0;
#else
constexpr int MAX_SHARED_SIZE = CHUNK_SIZE / 4;
#endif

typedef struct tj_chunk {
    struct tj_chunk *next;
    alignas(max_align_t) char bytes[];
} tj_chunk;

typedef struct tj_allowance {
    size_t left;
    jmp_buf exceeded;
} tj_allowance;

bool tj_arena_within(tj_arena *arena, size_t limit, void (*work)(void *context), void *context)
{
    tj_allowance allowance = {limit};
    arena->allowance = &allowance;
    if (setjmp(allowance.exceeded)) {
        arena->allowance = nullptr;
        return false;
    }
    work(context);
    arena->allowance = nullptr;
    return true;
}

typedef struct usage {
    size_t space, resident, data;
} usage;

static size_t least_left(usage used)
{
    struct sysinfo machine;
    struct rlimit space, data;
    if (sysinfo(&machine) != 0 || getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0)
        return SIZE_MAX;
    const size_t limits[][2] = {{(machine.totalram + machine.totalswap) * machine.mem_unit, used.resident},
                                {space.rlim_cur, used.space},
                                {data.rlim_cur, used.data}};
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < TJ_COUNT(limits); i++) {
        size_t left = limits[i][0] > limits[i][1] ? limits[i][0] - limits[i][1] : 0;
        least = left < least ? left : least;
    }
    return least;
}

size_t tj_machine_memory(void)
{
    return least_left((usage){});
}

size_t tj_memory_left(void)
{
    enum { SPACE, RESIDENT, FILES, TEXT, LIBRARIES, DATA, FIELDS };
    char text[128] = "", *at = text;
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return tj_machine_memory();
    bool known = read(file, text, sizeof text - 1) > 0;
    close(file);
    size_t bytes[FIELDS] = {};
    for (int i = 0; known && i < FIELDS; i++)
        bytes[i] = strtoull(at, &at, 10) * (size_t)getpagesize();
    return least_left((usage){bytes[SPACE], bytes[RESIDENT] - bytes[FILES], bytes[DATA]});
}

void tj_arena_free(tj_arena *arena)
{
    while (arena->chunks) {
        tj_chunk *next = arena->chunks->next;
        free(arena->chunks);
        arena->chunks = next;
    }
    *arena = (tj_arena){};
}

static char *add_chunk(tj_arena *arena, size_t size)
{
    tj_allowance *allowance = arena->allowance;
    tj_chunk *chunk = allowance && size > allowance->left ? nullptr : calloc(1, sizeof *chunk + size);
    if (!chunk)
        return nullptr;
    if (allowance)
        allowance->left -= size;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *tj_arena_try(tj_arena *arena, size_t size)
{
    if (size > MAX_SHARED_SIZE)
        return size < PTRDIFF_MAX / 2 ? add_chunk(arena, size) : nullptr;
    size = (size_t)tj_round_up(tj_max((int64_t)size, 1), alignof(max_align_t));
    if (size > arena->left) {
        char *bytes = add_chunk(arena, CHUNK_SIZE);
        if (!bytes)
            return nullptr;
        arena->next = bytes;
        arena->left = CHUNK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void tj_arena_give_up(const tj_arena *arena)
{
    if (arena->allowance)
        longjmp(arena->allowance->exceeded, 1);
    abort();
}

void *tj_arena_alloc(tj_arena *arena, size_t size)
{
    void *memory = tj_arena_try(arena, size);
    if (!memory)
        tj_arena_give_up(arena);
    return memory;
}

void *tj_arena_copy(tj_arena *arena, const void *bytes, size_t size)
{
    void *copy = tj_arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *tj_arena_string(tj_arena *arena, const char *text, size_t length)
{
    char *copy = tj_arena_alloc(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *tj_vformat(tj_arena *arena, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)tj_max(vsnprintf(nullptr, 0, format, again), 0) + 1;
    va_end(again);
    char *text = tj_arena_alloc(arena, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *tj_format(tj_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = tj_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

/* The capacity is implicit: the next power of two. */
void *tj_arena_grow(tj_arena *arena, void *items, size_t count, size_t item_size)
{
    if (!items)
        return tj_arena_alloc(arena, FIRST_CAPACITY * item_size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(tj_arena_alloc(arena, 2 * count * item_size), items, count * item_size);
}
