/* Operators that only move elements. Most become views; CONCAT and PAD have their inputs written in place. */
#include "ir/lower/lower.h"

static tj_view transpose(tj_lowering *l, const tj_op *op, tj_view input)
{
    const tj_shape *shape = &op->inputs[0]->shape;
    tj_layout order = {};
    for (int i = 0; i < shape->rank; i++) {
        int axis = (int)op->attrs.perms.at[i];
        tj_layout_push(&order, shape->dims[axis], tj_shape_step(shape, axis));
    }
    return tj_reorder(l, input, &order);
}

static tj_view tile(tj_lowering *l, const tj_op *op, tj_view input)
{
    const tj_shape *shape = &op->inputs[0]->shape;
    tj_layout order = {};
    for (int i = 0; i < shape->rank; i++) {
        tj_layout_push(&order, op->outputs[0]->shape.dims[i] / shape->dims[i], 0);
        tj_layout_push(&order, shape->dims[i], tj_shape_step(shape, i));
    }
    return tj_reorder(l, input, &order);
}

/* SLICE and REVERSE: a new first element, size and direction for each axis. */
static tj_view select_range(tj_lowering *l, const tj_op *op, tj_view input)
{
    const tj_shape *shape = &op->outputs[0]->shape;
    int64_t strides[TJ_MAX_RANK];
    input = tj_strided(l, input, &op->inputs[0]->shape, strides);
    tj_view result = {input.buffer, {input.layout.offset}};
    for (int i = 0; i < shape->rank; i++) {
        bool backwards = op->code == TJ_OP_REVERSE && i == op->attrs.axis;
        int64_t first = backwards ? shape->dims[i] - 1 : 0;
        if (op->code == TJ_OP_SLICE)
            first = tj_entry(op->inputs[1], i);
        result.layout.offset += first * strides[i];
        tj_layout_push(&result.layout, shape->dims[i], backwards ? -strides[i] : strides[i]);
    }
    return result;
}

void tj_lower_view(tj_lowering *l, const tj_op *op)
{
    tj_view view = tj_view_of(l, op->inputs[0]);
    if (op->code == TJ_OP_TRANSPOSE)
        view = transpose(l, op, view);
    else if (op->code == TJ_OP_TILE)
        view = tile(l, op, view);
    else if (op->code == TJ_OP_SLICE || op->code == TJ_OP_REVERSE)
        view = select_range(l, op, view);
    tj_define(l, op->outputs[0], l->plan->options.no_fusion ? tj_dense(l, view) : view);
}

void tj_lower_concat(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *output = op->outputs[0];
    tj_view result = tj_blank(l, output->type, tj_count(output), output->name);
    int64_t start[TJ_MAX_RANK] = {};
    tj_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_shape *shape = &op->inputs[i]->shape;
        tj_view piece = tj_view_of(l, op->inputs[i]);
        tj_copy(l, (tj_view){result.buffer, tj_layout_inside(shape, &output->shape, start)}, piece);
        start[op->attrs.axis] += shape->dims[op->attrs.axis];
        range = tj_range_union(range, piece.buffer->range);
    }
    result.buffer->range = range;
    tj_define(l, output, result);
}

/* Whether there are so many short runs that filling all of the output beats filling each gap between them. */
static bool is_finely_padded(const tj_border *border, tj_type type)
{
    constexpr int SHORT_BYTES = 32;
    constexpr int MANY = 1024;
    tj_layout box = tj_layout_inside(&border->box, &border->whole, border->start);
    int64_t run = tj_layout_inner(&box).stride == 1 ? tj_layout_inner(&box).size : 1;
    return run * (int64_t)tj_type_size(type) < SHORT_BYTES && tj_layout_count(&box) / run >= MANY;
}

void tj_lower_pad(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *input = op->inputs[0], *fill = op->inputs[2], *output = op->outputs[0];
    tj_border border = {.whole = output->shape, .box = input->shape};
    for (int i = 0; i < input->shape.rank; i++)
        border.start[i] = tj_entry(op->inputs[1], 2 * i);
    if (fill->data && !is_finely_padded(&border, output->type)) {
        tj_form form = {.from = input->type, .to = tj_stored_type(input->type)};
        tj_to_scalars(form.to, fill->data, &form.fill, 1);
        tj_define(l, output, tj_padded(l, tj_view_of(l, input), &form, &border));
        return;
    }
    tj_view result = tj_blank(l, output->type, tj_count(output), output->name);
    tj_copy(l, result, tj_broadcast(l, fill, &output->shape));
    tj_expr x = tj_begin(l, tj_count(input));
    tj_view box = {result.buffer, tj_layout_inside(&border.box, &border.whole, border.start)};
    tj_write(&x, box, tj_read(&x, tj_view_of(l, input)));
    tj_define(l, output, result);
}
