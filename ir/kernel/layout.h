/* A layout maps a flat index to an offset. It reads the index as a mixed-radix number, one digit for each
 * mode, and gives each digit a stride. Since a layout knows no shape, RESHAPE leaves it alone, while
 * transposes, slices, broadcasts and sliding windows only change its strides. */
#ifndef TJ_IR_KERNEL_LAYOUT_H
#define TJ_IR_KERNEL_LAYOUT_H

#include "ir/types.h"

typedef struct tj_mode {
    int64_t size, stride;
} tj_mode;

/* No mode has size 1, so an index has fewer digits than bits. */
constexpr int TJ_MAX_MODES = 64;

/* All zero is the layout of one element. Modes are kept merged, so equal maps have equal layouts. */
typedef struct tj_layout {
    int64_t offset;
    int64_t rank;                /* -1 marks a map that no layout can express; it spreads as NaN does */
    tj_mode modes[TJ_MAX_MODES]; /* outermost first */
} tj_layout;

static inline bool tj_layout_valid(const tj_layout *layout)
{
    return layout->rank >= 0;
}

/* The bytes that mean something, for hashing and copying. */
static inline size_t tj_layout_bytes(const tj_layout *layout)
{
    return offsetof(tj_layout, modes) + sizeof(tj_mode) * (size_t)tj_max(layout->rank, 0);
}

tj_layout tj_layout_line(int64_t size, int64_t stride);
/* Reads `size` consecutive offsets, each `inner` times in a row, and all of that `outer` times. */
tj_layout tj_layout_along(int64_t outer, int64_t size, int64_t inner);
/* Where the elements of `shape` lie in a dense tensor of `whole` when they start at `start`. */
tj_layout tj_layout_inside(const tj_shape *shape, const tj_shape *whole, const int64_t *start);

/* These add digits at the inner end. */
void tj_layout_push(tj_layout *layout, int64_t size, int64_t stride);
void tj_layout_append(tj_layout *layout, const tj_layout *inner);

int64_t tj_layout_count(const tj_layout *layout);
int64_t tj_layout_at(const tj_layout *layout, int64_t index);
/* The innermost mode; of size 1 and stride 0 if there is none. */
tj_mode tj_layout_inner(const tj_layout *layout);
bool tj_layout_equal(const tj_layout *a, const tj_layout *b);
/* Whether the offsets are consecutive, wherever they start. */
bool tj_layout_is_dense(const tj_layout *layout);
/* Whether every index has the same offset. */
bool tj_layout_is_uniform(const tj_layout *layout);

/* The digits that count index / step % size, with no offset. Invalid if they cut a mode unevenly. */
tj_layout tj_layout_part(const tj_layout *layout, int64_t step, int64_t size);
/* The part for one axis of a tensor of `shape`. */
tj_layout tj_layout_axis(const tj_layout *layout, const tj_shape *shape, int axis);
/* Gives each axis a single stride, if that is possible. */
bool tj_layout_strides(const tj_layout *layout, const tj_shape *shape, int64_t *strides);

/* index -> outer(order(index)), where `order` only permutes and repeats. */
tj_layout tj_layout_compose(const tj_layout *outer, const tj_layout *order);
/* Invalid unless `layout` is a permutation. */
tj_layout tj_layout_inverse(const tj_layout *layout);
/* Without the modes of stride 0. */
tj_layout tj_layout_squeeze(const tj_layout *layout);
/* Repeats where `layout` does, and otherwise counts densely from 0. */
tj_layout tj_layout_renumber(const tj_layout *layout);

/* Copies between a dense array and the elements that `layout` picks. */
void tj_layout_gather(void *dense, const void *strided, const tj_layout *layout, size_t element_size);
void tj_layout_scatter(void *strided, const void *dense, const tj_layout *layout, size_t element_size);

#endif
