#include "text.h"
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void *must(void *block)
{
    if (!block) {
        fputs("tosa-jit: error: out of memory\n", stderr);
        _exit(TJ_CANNOT_RUN);
    }
    return block;
}

/* Arrays double in size, so one is full when its count is 0 or a power of two. */
static bool is_full(size_t count)
{
    return (count & (count - 1)) == 0;
}

void *pool_keep(pool *memory, void *block)
{
    if (is_full(memory->count))
        memory->blocks = must(reallocarray(memory->blocks, 2 * memory->count + 1, sizeof block));
    return memory->blocks[memory->count++] = must(block);
}

void *pool_alloc(pool *memory, size_t count, size_t size)
{
    return pool_keep(memory, calloc(count + 1, size));
}

void *pool_grow(pool *memory, void *items, size_t count, size_t size)
{
    if (!is_full(count))
        return items;
    void *larger = pool_alloc(memory, 2 * count, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void pool_free(pool *memory)
{
    for (size_t i = 0; i < memory->count; i++)
        free(memory->blocks[i]);
    free(memory->blocks);
    *memory = (pool){};
}

static char *text_from(pool *memory, const char *format, va_list arguments)
{
    char *result;
    return pool_keep(memory, vasprintf(&result, format, arguments) < 0 ? nullptr : result);
}

char *text(pool *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *result = text_from(memory, format, arguments);
    va_end(arguments);
    return result;
}

const char *printable(pool *memory, const char *name)
{
    return pool_keep(memory, tj_text_printable(name));
}

static const char *bracketed(pool *memory, const int64_t *values, int count)
{
    const char *list = "";
    for (int i = 0; i < count; i++)
        list = text(memory, "%s%s%lld", list, i ? ", " : "", (long long)values[i]);
    return text(memory, "[%s]", list);
}

const char *type_and_shape(pool *memory, const tj_tensor_info *info)
{
    const char *shape = bracketed(memory, info->shape.dims, info->shape.rank);
    return text(memory, "%s %s", tj_type_name(info->type), shape);
}

const char *coordinates(pool *memory, const tj_shape *shape, size_t index)
{
    int64_t position[TJ_MAX_RANK] = {};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position[axis] = (int64_t)index % shape->dims[axis];
        index /= (size_t)shape->dims[axis];
    }
    return bracketed(memory, position, shape->rank);
}

const char *suggestion(pool *memory, const char *word, tj_strings candidates)
{
    const char *nearest = tj_text_nearest(word, candidates);
    return nearest ? text(memory, "; did you mean %s?", nearest) : "";
}

tj_strings split(pool *memory, const char *list, const char *separator)
{
    tj_strings pieces = {};
    for (char *rest = list ? text(memory, "%s", list) : nullptr; rest;)
        PUSH(memory, pieces, strsep(&rest, separator));
    return pieces;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

const char *path_in(pool *memory, const char *folder, const char *name)
{
    size_t length = strlen(folder);
    if (name[0] == '/' || length == 0 || strcmp(folder, ".") == 0)
        return name;
    return text(memory, "%s%s%s", folder, folder[length - 1] == '/' ? "" : "/", name);
}

static int stem_length(const char *path)
{
    const char *dot = strrchr(path, '.');
    return (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));
}

const char *with_extension(pool *memory, const char *path, const char *extension)
{
    return text(memory, "%.*s.%s", stem_length(path), path, extension);
}

const char *scales_file(pool *memory, const char *path)
{
    return text(memory, "%.*s_scale%s", stem_length(path), path, path + stem_length(path));
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

const char *file_identity(pool *memory, const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? text(memory, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)
                                  : "";
}

bool same_file(pool *memory, const char *a, const char *b)
{
    return exists(a) && strcmp(file_identity(memory, a), file_identity(memory, b)) == 0;
}

const char *tensor_file_name(pool *memory, const char *name)
{
    constexpr int LONGEST = 200; /* file systems stop at 255 bytes */
    bool keep_accents = strcmp(printable(memory, name), name) == 0;
    char *stem = NEW(memory, char, 3 * strlen(name) + 1), *end = stem;
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        bool plain = *c >= 0x7f ? keep_accents : *c >= ' ' && !strchr(end == stem ? "%/\\." : "%/\\", *c);
        end += sprintf(end, plain ? "%c" : "%%%02X", *c);
        hash = (hash ^ *c) * 0x100000001b3;
    }
    if (end - stem <= LONGEST)
        return text(memory, "%s.npy", stem);
    return text(memory, "%.*s-%016llx.npy", LONGEST, stem, (unsigned long long)hash);
}

void print_error(FILE *log, const char *subject, const char *format, ...)
{
    pool memory = {};
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_from(&memory, format, arguments);
    va_end(arguments);
    fprintf(log, "%s: error: %s\n", printable(&memory, subject), printable(&memory, message));
    pool_free(&memory);
}
