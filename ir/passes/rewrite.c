#include "ir/passes/rewrite.h"

void tj_keep(tj_rewriter *u, tj_op *op)
{
    TJ_PUSH(&u->graph->arena, u->block->ops, u->block->op_count, op);
    for (size_t i = 0; i < op->output_count; i++)
        op->outputs[i]->producer = op;
}

tj_tensor *tj_emit_op(tj_rewriter *u, tj_opcode code, tj_tensor *output, tj_tensor *const *inputs)
{
    tj_op *op = tj_add_op_for(u->graph, u->block, code, u->old);
    op->attrs.nan_mode = TJ_NAN_PROPAGATE;
    for (; *inputs; inputs++)
        tj_add_input(u->graph, op, *inputs);
    tj_add_output(u->graph, op, output);
    output->producer = op;
    return output;
}

tj_tensor *tj_like(tj_rewriter *u, const tj_tensor *model, const tj_shape *shape)
{
    return tj_new_tensor(u->graph, model->name, model->type, shape);
}

tj_tensor *tj_shape_value(tj_rewriter *u, const tj_shape *shape)
{
    return tj_new_constant(u->graph, TJ_SHAPE, (tj_ints){shape->dims, (size_t)shape->rank});
}

tj_tensor *tj_zero(tj_rewriter *u, tj_type type)
{
    return tj_new_constant(u->graph, type, (tj_ints){(int64_t[]){0}, 1});
}

tj_tensor *tj_reshape(tj_rewriter *u, tj_tensor *input, const tj_shape *shape)
{
    if (tj_shape_equal(&input->shape, shape))
        return input;
    tj_tensor *output = tj_like(u, input, shape);
    output->data = input->data;
    return input->data ? output : TJ_EMIT(u, TJ_OP_RESHAPE, output, input, tj_shape_value(u, shape));
}

tj_tensor *tj_stretch(tj_rewriter *u, tj_tensor *input, const tj_shape *shape)
{
    if (tj_shape_equal(&input->shape, shape))
        return input;
    tj_shape multiples = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        multiples.dims[axis] /= input->shape.dims[axis];
    tj_tensor *output = tj_like(u, input, shape);
    return TJ_EMIT(u, TJ_OP_TILE, output, input, tj_shape_value(u, &multiples));
}

tj_tensor *tj_cast(tj_rewriter *u, tj_tensor *input, tj_type type)
{
    if (input->type == type)
        return input;
    return TJ_EMIT(u, TJ_OP_CAST, tj_new_tensor(u->graph, input->name, type, &input->shape), input);
}

void tj_deliver(tj_rewriter *u, tj_tensor *value, tj_tensor *output)
{
    value = tj_cast(u, value, output->type);
    TJ_EMIT(u, TJ_OP_RESHAPE, output, value, tj_shape_value(u, &output->shape));
}
