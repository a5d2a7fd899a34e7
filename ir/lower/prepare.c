/* Converts and pads operands. The kernel that produces one usually does both as it stores. */
#include "ir/lower/lower.h"

static bool has_zero_point(const tj_form *form)
{
    const tj_tensor *zp = form->zero_point;
    return zp && zp->type == TJ_INT8 && (!zp->data || tj_entry(zp, 0) != 0);
}

int64_t tj_known_zero_point(const tj_form *form)
{
    return has_zero_point(form) ? tj_entry(form->zero_point, 0) : 0;
}

bool tj_form_changes(const tj_form *form)
{
    return form->to != tj_stored_type(form->from) || has_zero_point(form) || form->flips;
}

bool tj_stays_constant(tj_view view, const tj_form *form)
{
    return view.buffer->data && (!has_zero_point(form) || form->zero_point->data);
}

tj_node *tj_in_form(tj_expr *x, tj_node *value, const tj_form *form, tj_node *zero_point)
{
    if (!tj_form_changes(form))
        return value;
    value = x_convert(x, tj_decode(x, value, form->from), form->to);
    if (has_zero_point(form))
        value = x_sub(x, value, x_convert(x, zero_point, form->to));
    return form->flips ? x_xor_k(x, value, INT8_MIN) : value;
}

/* Joins a kernel and converts there. */
static tj_node *convert(tj_lowering *l, tj_expr *x, tj_view view, const tj_form *form,
                        const tj_layout *target)
{
    tj_view operands[2] = {view};
    if (has_zero_point(form))
        operands[1] = tj_broadcast(l, form->zero_point, &(tj_shape){1, {tj_layout_count(&view.layout)}});
    *x = tj_join(l, operands, 1 + has_zero_point(form), target);
    tj_node *value = tj_read(x, view);
    return tj_in_form(x, value, form, has_zero_point(form) ? tj_read(x, operands[1]) : nullptr);
}

tj_view tj_converted(tj_lowering *l, tj_view view, const tj_form *form)
{
    if (!tj_form_changes(form))
        return view;
    tj_view *result = &(tj_view){};
    if (tj_stays_constant(view, form))
        result = TJ_MADE_FROM(l, view, form->from, form->to, form->flips, tj_known_zero_point(form));
    if (result->buffer)
        return *result;
    tj_expr x;
    tj_node *value = convert(l, &x, view, form, nullptr);
    return *result = tj_yield(&x, value);
}

static tj_view padded_constant(tj_lowering *l, tj_view view, const tj_form *form, const tj_layout *box,
                               int64_t count)
{
    tj_view *padded =
        TJ_MADE_FROM(l, view, (intptr_t)tj_intern(l->plan, box), count, form->slack, form->fill.i);
    if (padded->buffer)
        return *padded;
    size_t size = tj_type_size(form->to);
    view = tj_dense(l, view);
    char *data = tj_plan_memory(l->plan, form->to, count + form->slack);
    for (int64_t i = 0; form->fill.i && i < count; i++)
        tj_from_scalars(form->to, data + i * size, &form->fill, 1);
    tj_layout_scatter(data, (const char *)view.buffer->data + view.layout.offset * size, box, size);
    padded->buffer = tj_constant(l->plan, form->to, count + form->slack, data, view.buffer->name);
    padded->layout = tj_layout_line(count, 1);
    return *padded;
}

/* Lets later readers of `source` use the copy that its kernel now stores as well. */
static void offer_twin(tj_lowering *l, tj_view source, tj_view copy, const tj_form *form)
{
    bool known_bias = !has_zero_point(form) || form->zero_point->data;
    bool same_kind = !tj_type_is_float(form->from) || !tj_form_changes(form);
    int64_t bias = known_bias ? tj_known_zero_point(form) + (form->flips ? INT8_MIN : 0) : 0;
    if (known_bias && same_kind && form->to != TJ_FP64)
        tj_offer_twin(l, source, (tj_twin){.view = copy, .bias = bias, .is_unsigned = form->flips});
}

/* A buffer like `target` that the kernel fills with `value` already, for another reader; or null. */
static tj_buffer *same_copy(const tj_expr *x, tj_view target, const tj_node *value)
{
    tj_layout layout = tj_layout_compose(&target.layout, &x->order);
    for (size_t i = 0; i < x->kernel->store_count; i++) {
        const tj_store *store = &x->kernel->stores[i];
        tj_buffer *buffer = store->buffer;
        if (store->value == value && !store->offset && buffer->space == TJ_SPACE_WORKING &&
            buffer->writer == x->kernel && buffer->count == target.buffer->count &&
            tj_layout_equal(store->layout, &layout))
            return buffer;
    }
    return nullptr;
}

tj_view tj_padded(tj_lowering *l, tj_view view, const tj_form *form, const tj_border *border)
{
    int64_t count = tj_shape_count(&border->whole);
    tj_layout box = tj_layout_inside(&border->box, &border->whole, border->start);
    if (tj_stays_constant(view, form))
        return padded_constant(l, tj_converted(l, view, form), form, &box, count);

    tj_view target = {
        tj_buffer_new(l->plan, TJ_SPACE_WORKING, form->to, count + form->slack, view.buffer->name), box};
    tj_expr x;
    tj_node *value = convert(l, &x, view, form, &box);
    bool has_border = count > tj_layout_count(&box);
    tj_buffer *same = has_border ? nullptr : same_copy(&x, target, value);
    if (same)
        return (tj_view){same, tj_layout_line(count, 1)};
    tj_store *store = tj_write(&x, target, value);
    if (has_border) {
        tj_border *own = tj_arena_copy(&l->plan->arena, border, sizeof *border);
        own->fill = form->fill;
        store->border = own;
    }
    if (!tj_is_real(form->to)) {
        tj_range fill = {form->fill.i, form->fill.i};
        target.buffer->range = has_border ? tj_range_union(value->range, fill) : value->range;
    }
    offer_twin(l, view, target, form);
    return (tj_view){target.buffer, tj_layout_line(count, 1)};
}

void tj_check_zero_points(tj_lowering *l, const tj_op *op)
{
    for (size_t i = op->input_count - 2; i < op->input_count; i++) {
        if (op->inputs[i]->data)
            continue;
        tj_expr x = tj_begin(l, 1);
        x.shape = nullptr;
        tj_zero_point(&x, tj_read(&x, tj_view_of(l, op->inputs[i])), op->inputs[i]);
    }
}
