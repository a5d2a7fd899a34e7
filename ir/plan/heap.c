/* A request takes a whole lot that has been shelved, or else the lowest gap that fits. So a run keeps
 * returning to memory that is already in the cache. */
#include "ir/plan/heap.h"
#include "ir/base.h"
#include <string.h>

/* Classes of size: so many to each doubling. A request may take a lot of up to sixteen times its size. */
constexpr int SIZE_STEPS = 8;
constexpr int SIZE_CLASSES = 64 * SIZE_STEPS;
constexpr int MOST_CLASSES_UP = 4 * SIZE_STEPS;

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

/* Merges it with the gaps that it touches. */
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

/* Threads split every buffer in the same proportions. So when a buffer takes over the bytes of one of its own
 * size, each thread writes where it last wrote, and no cache line has to change hands. The middle of a larger
 * one does as well for two threads. */
struct tj_heap {
    gaps free;
    tj_lot *shelves[SIZE_CLASSES]; /* lots that are kept whole */
    size_t room;                   /* how many more bytes may lie idle in them */
};

tj_heap *tj_heap_new(tj_arena *arena, size_t requests, size_t idle_bytes)
{
    tj_heap *heap = TJ_NEW(arena, tj_heap, 1);
    heap->free = (gaps){TJ_NEW(arena, gap, requests + 2), .count = 1};
    heap->free.at[0].end = SIZE_MAX;
    heap->room = idle_bytes;
    return heap;
}

static int floor_log2(size_t bytes)
{
    return 63 - __builtin_clzll(bytes);
}

static size_t rounded_to_class(size_t bytes)
{
    int64_t unit = tj_max((INT64_C(1) << floor_log2(bytes)) / SIZE_STEPS, TJ_HEAP_ALIGNMENT);
    return (size_t)tj_round_up((int64_t)bytes, unit);
}

static size_t class_of(size_t rounded)
{
    int power = floor_log2(rounded);
    return (size_t)power * SIZE_STEPS + (rounded * SIZE_STEPS >> power) - SIZE_STEPS;
}

void tj_heap_release(tj_heap *heap, tj_lot *lot)
{
    if (lot->used > heap->room || lot->bytes != rounded_to_class(lot->bytes)) {
        give_back(&heap->free, (gap){lot->place, lot->place + lot->bytes});
        heap->room += lot->bytes - lot->used;
        return;
    }
    tj_lot **shelf = &heap->shelves[class_of(lot->bytes)];
    heap->room -= lot->used;
    lot->next = *shelf;
    *shelf = lot;
}

tj_lot tj_heap_acquire(tj_heap *heap, size_t bytes)
{
    size_t rounded = rounded_to_class(bytes), own = class_of(rounded);
    for (size_t shelf = own; shelf < SIZE_CLASSES && shelf <= own + MOST_CLASSES_UP; shelf++) {
        const tj_lot *found = heap->shelves[shelf];
        if (found) {
            heap->shelves[shelf] = found->next;
            heap->room += bytes;
            return (tj_lot){found->place, found->bytes, .used = bytes};
        }
    }
    size_t whole = rounded <= heap->room ? rounded : bytes;
    heap->room -= whole - bytes;
    return (tj_lot){take(&heap->free, whole), whole, .used = bytes};
}
