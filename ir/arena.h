/* Memory that is freed all at once, so that an early return leaks nothing.
 *
 * Arenas hold bookkeeping, whose size the stated limits bound; they abort if the machine cannot supply
 * it. What a file can make large comes from tj_arena_try, or is allocated under tj_arena_within. */
#ifndef TJ_IR_ARENA_H
#define TJ_IR_ARENA_H

#include "ir/base.h"
#include <stdarg.h>

/* All zero is an empty arena. */
typedef struct tj_arena {
    struct tj_chunk *chunks;
    char *next;
    size_t left;
    struct tj_allowance *allowance; /* during tj_arena_within; the work may lend it to another arena */
} tj_arena;

void tj_arena_free(tj_arena *arena);

/* Runs `work`, which may add `limit` bytes to the arena. If it wants more, or more than there is, it is
 * abandoned in that allocation and the result is false. So it must own nothing outside the arena. */
bool tj_arena_within(tj_arena *arena, size_t limit, void (*work)(void *context), void *context);
/* What a failed allocation does. */
[[noreturn]] void tj_arena_give_up(const tj_arena *arena);

/* The most memory that this process could have: the machine's, with its swap, or else a resource limit. */
size_t tj_machine_memory(void);
/* How much of that it does not have yet. */
size_t tj_memory_left(void);

/* Zeroed memory, aligned for any scalar. */
[[gnu::returns_nonnull]] void *tj_arena_alloc(tj_arena *arena, size_t size);
/* The same, or null. */
void *tj_arena_try(tj_arena *arena, size_t size);
#define TJ_NEW(arena, type, count) ((type *)tj_arena_alloc(arena, sizeof(type) * (size_t)(count)))

void *tj_arena_copy(tj_arena *arena, const void *bytes, size_t size);
/* A terminated copy of `length` characters. */
char *tj_arena_string(tj_arena *arena, const char *text, size_t length);
TJ_PRINTF(2) char *tj_format(tj_arena *arena, const char *format, ...);
char *tj_vformat(tj_arena *arena, const char *format, va_list arguments);

/* Returns `items`, moved if need be, with room for one more than `count`. */
[[gnu::returns_nonnull]] void *tj_arena_grow(tj_arena *arena, void *items, size_t count, size_t item_size);

/* Appends to an array that began as null and has only ever grown through this macro. */
#define TJ_PUSH(arena, items, count, ...)                              \
    do {                                                               \
        (items) = tj_arena_grow(arena, items, count, sizeof *(items)); \
        (items)[count] = __VA_ARGS__;                                  \
        (count)++;                                                     \
    } while (0)

#endif
