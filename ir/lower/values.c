/* Tensors as views of buffers. */
#include "ir/lower/lower.h"
#include <assert.h>
#include <string.h>

tj_view tj_whole(tj_buffer *buffer)
{
    return (tj_view){buffer, tj_layout_line(buffer->count, 1)};
}

tj_view tj_view_of(tj_lowering *l, const tj_tensor *tensor)
{
    tj_view *view = &l->values[tensor->id].view;
    if (!view->buffer) {
        assert(tensor->data);
        *view = tj_whole(
            tj_constant(l->plan, tj_stored_type(tensor->type), tj_count(tensor), tensor->data, tensor->name));
    }
    return *view;
}

void tj_define(tj_lowering *l, const tj_tensor *tensor, tj_view view)
{
    assert(tj_layout_count(&view.layout) == tj_count(tensor) &&
           view.buffer->type == tj_stored_type(tensor->type));
    l->values[tensor->id].view = view;
    l->values[tensor->id].deferred = nullptr;
}

tj_view tj_blank(tj_lowering *l, tj_type type, int64_t count, const char *name)
{
    return tj_whole(tj_buffer_new(l->plan, TJ_SPACE_WORKING, tj_stored_type(type), count, name));
}

tj_view tj_uniform(tj_plan *plan, tj_type type, tj_scalar value, int64_t count)
{
    void *data = TJ_NEW(&plan->arena, tj_scalar, 1);
    tj_from_scalars(type, data, &value, 1);
    return (tj_view){tj_constant(plan, type, 1, data, "uniform"), tj_layout_line(count, 0)};
}

tj_view tj_tabulate(tj_lowering *l, tj_type type, const tj_shape *shape, int axis, tj_entry_function *entry,
                    const void *context)
{
    int64_t size = shape->dims[axis], inner = tj_shape_step(shape, axis);
    char *data = tj_plan_memory(l->plan, type, size);
    for (int64_t i = 0; i < size; i++) {
        tj_scalar value = entry(context, i);
        tj_from_scalars(type, data + i * tj_type_size(type), &value, 1);
    }
    return (tj_view){tj_constant(l->plan, type, size, data, "table"),
                     tj_layout_along(tj_shape_count(shape) / size / inner, size, inner)};
}

tj_view *tj_made_from(tj_lowering *l, tj_view constant, const char *maker, const int64_t *facts, size_t bytes)
{
    constexpr int MOST_FACTS = 16;
    struct {
        const void *maker, *buffer, *layout;
        int64_t facts[MOST_FACTS];
    } key = {maker, constant.buffer, tj_intern(l->plan, &constant.layout)};
    assert(bytes <= sizeof key.facts);
    memcpy(key.facts, facts, bytes);
    void **slot = tj_map_slot(&l->plan->arena, &l->made, &key, sizeof key);
    if (!*slot)
        *slot = TJ_NEW(&l->plan->arena, tj_view, 1);
    return *slot;
}

static tj_view dense_constant(tj_lowering *l, tj_view view)
{
    tj_view *dense = TJ_MADE_FROM(l, view, 0);
    if (dense->buffer)
        return *dense;
    const tj_buffer *source = view.buffer;
    int64_t count = tj_layout_count(&view.layout);
    void *data = tj_plan_memory(l->plan, source->type, count);
    tj_layout_gather(data, source->data, &view.layout, tj_type_size(source->type));
    return *dense = tj_whole(tj_constant(l->plan, source->type, count, data, source->name));
}

tj_view tj_dense(tj_lowering *l, tj_view view)
{
    if (tj_layout_is_dense(&view.layout))
        return view;
    const tj_buffer *source = view.buffer;
    if (source->data)
        return dense_constant(l, view);
    tj_view copy = tj_blank(l, source->type, tj_layout_count(&view.layout), source->name);
    tj_copy(l, copy, view);
    copy.buffer->range = source->range;
    return copy;
}

tj_view tj_strided(tj_lowering *l, tj_view view, const tj_shape *shape, int64_t *strides)
{
    while (!tj_layout_strides(&view.layout, shape, strides))
        view = tj_dense(l, view);
    return view;
}

tj_view tj_reorder(tj_lowering *l, tj_view view, const tj_layout *order)
{
    tj_layout layout = tj_layout_compose(&view.layout, order);
    return tj_layout_valid(&layout) ? (tj_view){view.buffer, layout}
                                    : tj_reorder(l, tj_dense(l, view), order);
}

tj_view tj_broadcast(tj_lowering *l, const tj_tensor *tensor, const tj_shape *shape)
{
    tj_layout order = {};
    for (int i = 0, own = tensor->shape.rank - shape->rank; i < shape->rank; i++, own++) {
        bool repeats = own < 0 || tensor->shape.dims[own] == 1;
        tj_layout_push(&order, shape->dims[i], repeats ? 0 : tj_shape_step(&tensor->shape, own));
    }
    return tj_reorder(l, tj_view_of(l, tensor), &order);
}
