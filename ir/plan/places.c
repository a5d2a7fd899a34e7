/* Memory planning. Working buffers whose lives do not overlap share bytes. Each takes the lowest gap that
 * fits, so a run keeps returning to memory that is already in the cache. */
#include "ir/plan/plan.h"
#include <string.h>

enum { ALIGNMENT = 64, MAX_SHELVED = 32 << 20 };
/* Classes of size: so many to each doubling. A buffer may take a block of up to sixteen times its size. */
enum { SIZE_STEPS = 8, SIZE_CLASSES = 64 * SIZE_STEPS, MOST_CLASSES_UP = 4 * SIZE_STEPS };

static size_t rounded_bytes(const tj_buffer *buffer, size_t unit)
{
    return (size_t)tj_round_up((int64_t)tj_buffer_bytes(buffer), (int64_t)unit);
}

static void list_buffer(tj_plan *plan, tj_buffer *buffer, size_t step)
{
    buffer->first_step = step;
    buffer->listed = true;
    TJ_PUSH(&plan->arena, plan->buffers[buffer->space], plan->buffer_counts[buffer->space], buffer);
}

/* Lists buffers in the order of their first use. One that enters a loop lives to its end. */
static void find_lives(tj_plan *plan)
{
    for (size_t i = 0; i < plan->port_counts[TJ_VARIABLE]; i++) {
        const tj_port *variable = &plan->ports[TJ_VARIABLE][i];
        list_buffer(plan, variable->buffer, 0);
        if (variable->written)
            list_buffer(plan, variable->written, 0);
    }
    for (size_t i = 0; i < plan->step_count; i++) {
        const tj_step *step = &plan->steps[i];
        for (size_t j = 0; j < step->argument_count; j++) {
            tj_buffer *buffer = step->arguments[j].buffer;
            if (!buffer->listed && buffer->space < TJ_SPACE_INPUT)
                list_buffer(plan, buffer, i);
            size_t last = i;
            for (const tj_cycle *cycle = step->cycle; cycle && cycle->first > buffer->first_step;
                 cycle = cycle->outer)
                last = cycle->last;
            buffer->last_step = last > buffer->last_step ? last : buffer->last_step;
        }
    }
}

static void place_in_turn(tj_plan *plan, tj_space space)
{
    const tj_options *options = &plan->options;
    size_t guard = options->guard_pages ? TJ_GUARD_BYTES : 0, end = guard;
    for (size_t i = 0; i < plan->buffer_counts[space]; i++) {
        tj_buffer *buffer = plan->buffers[space][i];
        size_t room = rounded_bytes(buffer, guard ? guard : ALIGNMENT);
        buffer->place = end + (guard && !options->guard_starts ? room - tj_buffer_bytes(buffer) : 0);
        end += room + guard;
    }
    plan->space_sizes[space] = end;
}

typedef struct gap {
    size_t start, end;
} gap;

/* The gaps in order of address; the last has no end. */
typedef struct gaps {
    gap *at;
    size_t count;
} gaps;

static size_t take(gaps *free, size_t bytes)
{
    size_t i = 0;
    while (free->at[i].end - free->at[i].start < bytes)
        i++;
    size_t place = free->at[i].start;
    free->at[i].start += bytes;
    if (free->at[i].start == free->at[i].end)
        memmove(&free->at[i], &free->at[i + 1], (--free->count - i) * sizeof(gap));
    return place;
}

static void give_back(gaps *free, gap freed)
{
    size_t i = 0;
    while (free->at[i].end < freed.start)
        i++;
    size_t past = i;
    for (; past < free->count && free->at[past].start <= freed.end; past++) {
        freed.start = free->at[past].start < freed.start ? free->at[past].start : freed.start;
        freed.end = free->at[past].end > freed.end ? free->at[past].end : freed.end;
    }
    memmove(&free->at[i + 1], &free->at[past], (free->count - past) * sizeof(gap));
    free->count += 1 - (past - i);
    free->at[i] = freed;
}

typedef struct block {
    size_t place, bytes;
    size_t used; /* the middle of it */
    struct block *next;
} block;

/* Threads split every buffer in the same proportions. So when a buffer takes over the bytes of one of its own
 * size, each thread writes where it last wrote, and no cache line has to change hands. The middle of a larger
 * one does as well for two threads. */
typedef struct allocator {
    gaps free;
    block *shelves[SIZE_CLASSES]; /* blocks that are kept whole */
    size_t room;                  /* how many more bytes may lie idle in them */
} allocator;

/* Rounds a size up to its class, and gives the class. */
static size_t size_class(size_t *bytes)
{
    int power = 63 - __builtin_clzll(*bytes);
    int64_t unit = tj_max(((int64_t)1 << power) / SIZE_STEPS, ALIGNMENT);
    *bytes = (size_t)tj_round_up((int64_t)*bytes, unit);
    power = 63 - __builtin_clzll(*bytes);
    return (size_t)power * SIZE_STEPS + (*bytes * SIZE_STEPS >> power) - SIZE_STEPS;
}

static void release(allocator *a, block *b)
{
    size_t rounded = b->bytes, shelf = size_class(&rounded);
    if (b->used > a->room || rounded != b->bytes) {
        give_back(&a->free, (gap){b->place, b->place + b->bytes});
        a->room += b->bytes - b->used;
        return;
    }
    a->room -= b->used;
    b->next = a->shelves[shelf];
    a->shelves[shelf] = b;
}

static block acquire(allocator *a, size_t bytes)
{
    size_t rounded = bytes, own = size_class(&rounded);
    for (size_t shelf = own; shelf < SIZE_CLASSES && shelf <= own + MOST_CLASSES_UP; shelf++) {
        const block *found = a->shelves[shelf];
        if (found) {
            a->shelves[shelf] = found->next;
            a->room += bytes;
            return (block){found->place, found->bytes, bytes};
        }
    }
    size_t whole = rounded <= a->room ? rounded : bytes;
    a->room -= whole - bytes;
    return (block){take(&a->free, whole), whole, bytes};
}

static void place_by_lives(tj_plan *plan)
{
    size_t count = plan->buffer_counts[TJ_SPACE_WORKING], *size = &plan->space_sizes[TJ_SPACE_WORKING],
           step = 0;
    allocator a = {{TJ_NEW(&plan->arena, gap, count + 2), 1},
                   .room = plan->options.threads > 1 ? MAX_SHELVED : 0};
    a.free.at[0].end = SIZE_MAX;
    block **endings = TJ_NEW(&plan->arena, block *, plan->step_count),
          *blocks = TJ_NEW(&plan->arena, block, count);
    for (size_t i = 0; i < count; i++) {
        tj_buffer *buffer = plan->buffers[TJ_SPACE_WORKING][i];
        for (; step < buffer->first_step; step++) {
            for (block *used = endings[step], *next; used; used = next) {
                next = used->next;
                release(&a, used);
            }
        }
        blocks[i] = acquire(&a, rounded_bytes(buffer, ALIGNMENT));
        buffer->place = blocks[i].place + (blocks[i].bytes - blocks[i].used) / 2 / ALIGNMENT * ALIGNMENT;
        *size = buffer->place + blocks[i].used > *size ? buffer->place + blocks[i].used : *size;
        blocks[i].next = endings[buffer->last_step];
        endings[buffer->last_step] = &blocks[i];
    }
}

void tj_plan_places(tj_plan *plan)
{
    find_lives(plan);
    place_in_turn(plan, TJ_SPACE_CONSTANT);
    place_in_turn(plan, TJ_SPACE_VARIABLE);
    if (plan->options.guard_pages)
        place_in_turn(plan, TJ_SPACE_WORKING);
    else
        place_by_lives(plan);
}
