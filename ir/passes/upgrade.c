/* Rewrites a valid graph of any version in the operators that lowering knows. */
#include "ir/passes/rewrite.h"

static void narrow_attribute(tj_rewriter *u, tj_tensor *tensor, tj_type type)
{
    size_t count = (size_t)tensor->shape.dims[0];
    void *data = tj_arena_alloc(&u->graph->arena, count * tj_type_size(type));
    for (size_t i = 0; i < count; i++) {
        if (tj_type_is_float(type) || tj_type_is_float(tensor->type))
            tj_set_element_float(type, data, i, tj_element_float(tensor->type, tensor->data, i));
        else
            tj_set_element_int(type, data, i, tj_element_int(tensor->type, tensor->data, i));
    }
    tensor->type = type;
    tensor->data = data;
    tensor->from_attribute = false;
}

static tj_scalar nearest_in(tj_type type, tj_scalar value)
{
    if (tj_type_is_float(type))
        return (tj_scalar){.f = tj_float_decode(type, tj_float_encode(type, value.f))};
    return (tj_scalar){.i = tj_clamp(value.i, tj_type_min(type), tj_type_max(type))};
}

static void upgrade_attributes(tj_rewriter *u, tj_op *op)
{
    tj_attrs *attrs = &op->attrs;
    int version = u->graph->version;
    for (size_t i = 0; i < op->input_count; i++)
        if (op->inputs[i]->from_attribute)
            narrow_attribute(u, op->inputs[i], tj_input_type(op, i));
    if (attrs->nan_mode == TJ_NAN_UNSET)
        attrs->nan_mode = TJ_NAN_PROPAGATE;
    switch (op->code) {
    case TJ_OP_CLAMP:
        attrs->min = nearest_in(op->outputs[0]->type, attrs->min);
        attrs->max = nearest_in(op->outputs[0]->type, attrs->max);
        break;
    case TJ_OP_RESCALE:
        attrs->input_unsigned |= tj_type_defs[op->inputs[0]->type].is_unsigned;
        attrs->output_unsigned |= tj_type_defs[op->outputs[0]->type].is_unsigned;
        attrs->per_channel &= op->inputs[0]->shape.rank > 0;
        break;
    case TJ_OP_RESHAPE: /* their last operand may hold wildcards */
    case TJ_OP_SLICE:
        op->inputs[op->input_count - 1] = tj_shape_value(u, &op->outputs[0]->shape);
        break;
    case TJ_OP_LOGICAL_LEFT_SHIFT:
    case TJ_OP_LOGICAL_RIGHT_SHIFT:
    case TJ_OP_POW:
        attrs->lax = version < 100;
        break;
    case TJ_OP_SCATTER:
        attrs->lax = version <= 70;
        break;
    default:
        break;
    }
}

static void upgrade_fully_connected(tj_rewriter *u, tj_op *op)
{
    static const int64_t zeros[4] = {}, ones[2] = {1, 1};
    for (int i = 0; i < 2; i++) {
        const int64_t *dims = op->inputs[i]->shape.dims;
        op->inputs[i] = tj_reshape(u, op->inputs[i], &(tj_shape){4, {dims[0], 1, 1, dims[1]}});
    }
    tj_tensor *output = op->outputs[0];
    op->outputs[0] = tj_like(u, output, &(tj_shape){4, {output->shape.dims[0], 1, 1, output->shape.dims[1]}});
    op->code = TJ_OP_CONV2D;
    op->attrs.pad = (tj_ints){zeros, 4};
    op->attrs.stride = op->attrs.dilation = (tj_ints){ones, 2};
    tj_keep(u, op);
    tj_deliver(u, op->outputs[0], output);
}

/* Up to 0.60 an output may be larger than any input on some axis. Tiling one input makes that legal. */
static void stretch_first_input(tj_rewriter *u, tj_op *op)
{
    const tj_operand *operands = tj_signature_of(op)->inputs;
    const tj_shape *output = &op->outputs[0]->shape;
    tj_shape stretched = op->inputs[0]->shape;
    for (int axis = 0; axis < output->rank; axis++) {
        bool reached = false;
        for (size_t i = 0; i < op->input_count && !operands[i].constant; i++)
            reached |= op->inputs[i]->shape.dims[axis] == output->dims[axis];
        stretched.dims[axis] = reached ? stretched.dims[axis] : output->dims[axis];
    }
    op->inputs[0] = tj_stretch(u, op->inputs[0], &stretched);
}

static bool broadcasts(const tj_op *op)
{
    return (op->code >= TJ_OP_ADD && op->code <= TJ_OP_SUB) ||
           (op->code >= TJ_OP_SELECT && op->code <= TJ_OP_GREATER_EQUAL);
}

static void forget_producer(const tj_op *op)
{
    for (size_t i = 0; i < op->output_count; i++)
        op->outputs[i]->producer = nullptr;
}

static void upgrade_op(tj_rewriter *u, tj_op *op)
{
    upgrade_attributes(u, op);
    if (u->graph->version <= 60 && broadcasts(op))
        stretch_first_input(u, op);
    if (op->code == TJ_OP_FULLY_CONNECTED)
        upgrade_fully_connected(u, op);
    else if (tj_op_defs[op->code].rows[0].needs == TJ_NEED_SHAPE || op->code == TJ_OP_DIM)
        forget_producer(op); /* the check has worked out its value */
    else if (op->code != TJ_OP_VARIABLE && u->graph->version >= 110)
        tj_rewrite_draft_op(u, op);
    else if (op->code != TJ_OP_VARIABLE)
        tj_keep(u, op);
}

static void upgrade_block(tj_graph *graph, tj_block *block, bool *done)
{
    if (!block || done[block->id])
        return;
    done[block->id] = true;
    if (block != graph->main) {
        tj_list_scales(graph, &block->inputs, &block->input_count);
        tj_list_scales(graph, &block->outputs, &block->output_count);
    }
    tj_op **ops = block->ops;
    size_t count = block->op_count;
    block->ops = nullptr;
    block->op_count = 0;
    for (size_t i = 0; i < count; i++) {
        upgrade_op(&(tj_rewriter){graph, block, ops[i]}, ops[i]);
        upgrade_block(graph, ops[i]->attrs.blocks[0], done);
        upgrade_block(graph, ops[i]->attrs.blocks[1], done);
    }
}

void tj_pass_upgrade(tj_graph *graph)
{
    upgrade_block(graph, graph->main, TJ_NEW(&graph->arena, bool, graph->block_count));
}
