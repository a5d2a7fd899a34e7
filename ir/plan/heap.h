/* Hands out offsets into working memory as malloc and free would, while planning. */
#ifndef TJ_IR_PLAN_HEAP_H
#define TJ_IR_PLAN_HEAP_H

#include "ir/arena.h"

constexpr int TJ_HEAP_ALIGNMENT = 64;

typedef struct tj_heap tj_heap;

/* What one request was given. */
typedef struct tj_lot {
    size_t place, bytes;
    size_t used;         /* the bytes that were asked for, which lie in the middle */
    struct tj_lot *next; /* for the caller's own lists, until it is released */
} tj_lot;

/* For up to `requests` lots. It may leave `idle_bytes` unused, if that keeps threads on their own memory. */
tj_heap *tj_heap_new(tj_arena *arena, size_t requests, size_t idle_bytes);
/* `bytes` is a multiple of the alignment. */
tj_lot tj_heap_acquire(tj_heap *heap, size_t bytes);
/* The heap may keep `lot`. */
void tj_heap_release(tj_heap *heap, tj_lot *lot);

static inline size_t tj_lot_used_place(const tj_lot *lot)
{
    return lot->place + (lot->bytes - lot->used) / 2 / TJ_HEAP_ALIGNMENT * TJ_HEAP_ALIGNMENT;
}

#endif
