#include "buffer.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool place_against_guard(buffer *self, guard side)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inside = (self->info.size + page - 1) / page * page;
    char *block = mmap(nullptr, inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return false;
    self->block = block;
    self->mapped = inside + 2 * page;
    self->data = block + page + (side == GUARD_END ? inside - self->info.size : 0);
    return mprotect(block + page, inside, PROT_READ | PROT_WRITE) == 0;
}

static bool place_on_heap(buffer *self, size_t offset)
{
    constexpr int CACHE_LINE = 64;
    if (posix_memalign(&self->block, CACHE_LINE, self->info.size + offset) != 0)
        return false;
    self->data = (char *)self->block + offset;
    return true;
}

bool buffer_new(buffer *self, const tj_tensor_info *info, const common *options)
{
    *self = (buffer){*info};
    if (!(options->guard ? place_against_guard(self, options->guard)
                         : place_on_heap(self, options->unaligned)))
        return false;
    /* An output that is never written must not pass for zeros, or for the last case's result. */
    memset(self->data, 0xa5, info->size);
    return true;
}

void buffer_free(buffer *self)
{
    if (self->mapped)
        munmap(self->block, self->mapped);
    else
        free(self->block);
}

size_t element_count(const tj_tensor_info *info)
{
    return info->size / tj_type_size(info->type);
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static int64_t random_integer(tj_type type, uint64_t bits)
{
    if (type == TJ_BOOL)
        return (int64_t)(bits & 1);
    if (type == TJ_INT4)
        return (int64_t)(bits % 15) - 7;
    /* Wide integers are mostly indices or terms of a sum, which large values would make unpredictable. */
    return (int64_t)(bits % (tj_type_size(type) > 2 ? 16 : 65536));
}

void buffer_randomize(const buffer *self, uint64_t *state)
{
    tj_type type = self->info.type;
    for (size_t i = 0, count = element_count(&self->info); i < count; i++) {
        uint64_t bits = next_random(state);
        if (tj_type_is_float(type))
            tj_set_element_float(type, self->data, i, (double)(bits >> 11) * 0x1p-52 - 1);
        else
            tj_set_element_int(type, self->data, i, random_integer(type, bits));
    }
}
