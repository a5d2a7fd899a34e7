/* Strings, paths and other small allocations, all freed together. */
#ifndef COMMAND_TEXT_H
#define COMMAND_TEXT_H

#include <stdio.h>
#include <tosa_jit.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

/* Returns from the calling function unless `call` gives TJ_OK. */
#define TRY(call)                 \
    do {                          \
        tj_status tried = (call); \
        if (tried != TJ_OK)       \
            return tried;         \
    } while (0)

/* All zero is an empty pool. */
typedef struct pool {
    void **blocks;
    size_t count;
} pool;

/* Ends the command if `block` is null: bookkeeping is small, so there is no way on without it. */
[[gnu::returns_nonnull]] void *must(void *block);
/* Takes over a block from malloc. */
[[gnu::returns_nonnull]] void *pool_keep(pool *memory, void *block);
[[gnu::returns_nonnull]] void *pool_alloc(pool *memory, size_t count, size_t size);
#define NEW(memory, type, count) ((type *)pool_alloc(memory, count, sizeof(type)))
/* Returns `items`, moved if need be, with room for one more than `count`. */
[[gnu::returns_nonnull]] void *pool_grow(pool *memory, void *items, size_t count, size_t size);
void pool_free(pool *memory);

/* Appends to a tj_strings, or to any other struct of `at` and `count` that began as all zero. */
#define PUSH(memory, list, ...)                                                            \
    do {                                                                                   \
        (list).at = pool_grow(memory, (void *)(list).at, (list).count, sizeof *(list).at); \
        (list).at[(list).count] = __VA_ARGS__;                                             \
        (list).count++;                                                                    \
    } while (0)

PRINTF(2) char *text(pool *memory, const char *format, ...);
/* Safe to show on a terminal, and valid UTF-8. */
const char *printable(pool *memory, const char *name);
/* Such as "int8 [1, 7, 2]". */
const char *type_and_shape(pool *memory, const tj_tensor_info *info);
/* The coordinates of an element, such as "[0, 3, 1]". */
const char *coordinates(pool *memory, const tj_shape *shape, size_t index);
/* "; did you mean X?" if a candidate is close to `word`, else "". */
const char *suggestion(pool *memory, const char *word, tj_strings candidates);
/* The pieces of `list` between separators; none if it is null. */
tj_strings split(pool *memory, const char *list, const char *separator);
const char *plural(size_t count);

/* `name` itself if it is absolute. */
const char *path_in(pool *memory, const char *folder, const char *name);
const char *with_extension(pool *memory, const char *path, const char *extension);
/* Where the scales of a block-scaled tensor lie: x_scale.npy beside x.npy. */
const char *scales_file(pool *memory, const char *path);
bool exists(const char *path);
/* The same for every path that leads to one file; "" if there is none. */
const char *file_identity(pool *memory, const char *path);
bool same_file(pool *memory, const char *a, const char *b);
/* NAME.npy, with whatever could leave a folder or upset a terminal written as %XX. */
const char *tensor_file_name(pool *memory, const char *name);

/* Writes the line "SUBJECT: error: TEXT", all of it printable. */
PRINTF(3) void print_error(FILE *log, const char *subject, const char *format, ...);
#define FAIL(log, ...) (print_error(log, __VA_ARGS__), TJ_CANNOT_RUN)

#endif
