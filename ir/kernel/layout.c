#include "ir/kernel/layout.h"
#include <assert.h>
#include <string.h>

static const tj_layout invalid = {.rank = -1};

void tj_layout_push(tj_layout *layout, int64_t size, int64_t stride)
{
    if (size == 1 || !tj_layout_valid(layout))
        return;
    if (layout->rank > 0 && layout->modes[layout->rank - 1].stride == size * stride)
        size *= layout->modes[--layout->rank].size;
    assert(layout->rank < TJ_MAX_MODES);
    layout->modes[layout->rank++] = (tj_mode){size, stride};
}

void tj_layout_append(tj_layout *layout, const tj_layout *inner)
{
    if (!tj_layout_valid(inner))
        layout->rank = -1;
    layout->offset += inner->offset;
    for (int i = 0; i < inner->rank; i++)
        tj_layout_push(layout, inner->modes[i].size, inner->modes[i].stride);
}

tj_layout tj_layout_line(int64_t size, int64_t stride)
{
    tj_layout layout = {};
    tj_layout_push(&layout, size, stride);
    return layout;
}

tj_layout tj_layout_along(int64_t outer, int64_t size, int64_t inner)
{
    tj_layout layout = tj_layout_line(outer, 0);
    tj_layout_push(&layout, size, 1);
    tj_layout_push(&layout, inner, 0);
    return layout;
}

tj_layout tj_layout_inside(const tj_shape *shape, const tj_shape *whole, const int64_t *start)
{
    tj_layout layout = {};
    for (int i = 0; i < shape->rank; i++) {
        int64_t stride = tj_shape_step(whole, i);
        layout.offset += start[i] * stride;
        tj_layout_push(&layout, shape->dims[i], stride);
    }
    return layout;
}

int64_t tj_layout_count(const tj_layout *layout)
{
    int64_t count = 1;
    for (int i = 0; i < layout->rank; i++)
        count *= layout->modes[i].size;
    return count;
}

int64_t tj_layout_at(const tj_layout *layout, int64_t index)
{
    int64_t offset = layout->offset;
    for (int64_t i = layout->rank - 1; i > 0; i--) {
        offset += index % layout->modes[i].size * layout->modes[i].stride;
        index /= layout->modes[i].size;
    }
    return layout->rank > 0 ? offset + index * layout->modes[0].stride : offset;
}

tj_mode tj_layout_inner(const tj_layout *layout)
{
    return layout->rank > 0 ? layout->modes[layout->rank - 1] : (tj_mode){1, 0};
}

bool tj_layout_equal(const tj_layout *a, const tj_layout *b)
{
    return tj_layout_valid(a) && a->rank == b->rank && memcmp(a, b, tj_layout_bytes(a)) == 0;
}

bool tj_layout_is_dense(const tj_layout *layout)
{
    return layout->rank == 0 || (layout->rank == 1 && layout->modes[0].stride == 1);
}

bool tj_layout_is_uniform(const tj_layout *layout)
{
    return layout->rank == 0 || (layout->rank == 1 && layout->modes[0].stride == 0);
}

tj_layout tj_layout_part(const tj_layout *layout, int64_t step, int64_t size)
{
    if (!tj_layout_valid(layout))
        return invalid;
    tj_layout part = {};
    int64_t top = tj_layout_count(layout);
    for (int i = 0; i < layout->rank; i++) {
        int64_t bottom = top / layout->modes[i].size;
        int64_t high = tj_min(top, step * size), low = tj_max(bottom, step);
        if (high > low) {
            if (top % high || high % low || low % bottom)
                return invalid;
            tj_layout_push(&part, high / low, layout->modes[i].stride * (low / bottom));
        }
        top = bottom;
    }
    return part;
}

tj_layout tj_layout_axis(const tj_layout *layout, const tj_shape *shape, int axis)
{
    return tj_layout_part(layout, tj_shape_step(shape, axis), shape->dims[axis]);
}

bool tj_layout_strides(const tj_layout *layout, const tj_shape *shape, int64_t *strides)
{
    for (int i = 0; i < shape->rank; i++) {
        tj_layout axis = tj_layout_axis(layout, shape, i);
        if (!tj_layout_valid(&axis) || axis.rank > 1)
            return false;
        strides[i] = tj_layout_inner(&axis).stride;
    }
    return true;
}

tj_layout tj_layout_compose(const tj_layout *outer, const tj_layout *order)
{
    if (!tj_layout_valid(outer) || !tj_layout_valid(order))
        return invalid;
    tj_layout result = {.offset = outer->offset};
    for (int i = 0; i < order->rank; i++) {
        tj_mode mode = order->modes[i];
        tj_layout part =
            mode.stride ? tj_layout_part(outer, mode.stride, mode.size) : tj_layout_line(mode.size, 0);
        tj_layout_append(&result, &part);
    }
    return result;
}

tj_layout tj_layout_inverse(const tj_layout *layout)
{
    if (!tj_layout_valid(layout) || layout->offset != 0)
        return invalid;
    tj_layout inverse = {};
    int64_t count = tj_layout_count(layout);
    for (int64_t top = count; top > 1;) {
        /* Find the mode whose offsets end at `top`, and its weight in the index. */
        const tj_mode *mode = layout->modes, *end = mode + layout->rank;
        int64_t weight = count;
        for (; mode < end; mode++) {
            weight /= mode->size;
            if (mode->size * mode->stride == top)
                break;
        }
        if (mode == end)
            return invalid;
        tj_layout_push(&inverse, mode->size, weight);
        top = mode->stride;
    }
    return inverse;
}

tj_layout tj_layout_squeeze(const tj_layout *layout)
{
    tj_layout result = {.offset = layout->offset, .rank = tj_min(layout->rank, 0)};
    for (int i = 0; i < layout->rank; i++)
        if (layout->modes[i].stride)
            tj_layout_push(&result, layout->modes[i].size, layout->modes[i].stride);
    return result;
}

tj_layout tj_layout_renumber(const tj_layout *layout)
{
    tj_layout distinct = tj_layout_squeeze(layout), result = {.rank = tj_min(layout->rank, 0)};
    int64_t stride = tj_layout_count(&distinct);
    for (int i = 0; i < layout->rank; i++) {
        tj_mode mode = layout->modes[i];
        stride /= mode.stride ? mode.size : 1;
        tj_layout_push(&result, mode.size, mode.stride ? stride : 0);
    }
    return result;
}

/* A strided copy whose innermost consecutive elements move as one run. */
typedef struct copy {
    char *dense;
    const tj_mode *end;
    int64_t element_size;
    size_t run;
    bool to_dense;
} copy;

static inline void copy_runs(copy *c, char *strided, tj_mode mode, size_t run)
{
    char *to = c->to_dense ? c->dense : strided, *from = c->to_dense ? strided : c->dense;
    int64_t step = mode.stride * c->element_size;
    int64_t to_step = c->to_dense ? (int64_t)run : step, from_step = c->to_dense ? step : (int64_t)run;
    for (int64_t i = 0; i < mode.size; i++)
        memcpy(to + i * to_step, from + i * from_step, run);
    c->dense += (size_t)mode.size * run;
}

static void copy_modes(copy *c, char *strided, const tj_mode *mode)
{
    if (mode + 1 < c->end) {
        for (int64_t i = 0; i < mode->size; i++)
            copy_modes(c, strided + i * mode->stride * c->element_size, mode + 1);
    } else if (c->run == sizeof(int32_t)) { /* packed weights: worth a loop of its own */
        copy_runs(c, strided, *mode, sizeof(int32_t));
    } else {
        copy_runs(c, strided, *mode, c->run);
    }
}

static void copy_layout(copy c, char *strided, const tj_layout *layout)
{
    tj_mode inner = tj_layout_inner(layout);
    c.end = layout->modes + layout->rank - (inner.stride == 1);
    c.run = (size_t)(c.element_size * (inner.stride == 1 ? inner.size : 1));
    strided += layout->offset * c.element_size;
    if (c.end == layout->modes)
        copy_runs(&c, strided, (tj_mode){1, 0}, c.run);
    else
        copy_modes(&c, strided, layout->modes);
}

void tj_layout_gather(void *dense, const void *strided, const tj_layout *layout, size_t element_size)
{
    copy c = {.dense = dense, .element_size = (int64_t)element_size, .to_dense = true};
    copy_layout(c, (char *)strided, layout);
}

void tj_layout_scatter(void *strided, const void *dense, const tj_layout *layout, size_t element_size)
{
    copy_layout((copy){.dense = (char *)dense, .element_size = (int64_t)element_size}, strided, layout);
}
