#include "ir/build.h"
#include <stdckdint.h>
#include <string.h>

tj_status tj_check_counts(size_t operators, size_t tensors, size_t blocks, tj_diag *diag)
{
    const struct {
        const char *name;
        size_t count, limit;
    } counts[] = {{"operators", operators, TJ_MAX_OPERATORS},
                  {"tensors", tensors, TJ_MAX_TENSORS},
                  {"blocks", blocks, TJ_MAX_BLOCKS}};
    for (size_t i = 0; i < TJ_COUNT(counts); i++)
        if (counts[i].count > counts[i].limit)
            return tj_cannot_run(diag, "the graph has more than %zu %s, which is the limit", counts[i].limit,
                                 counts[i].name);
    return TJ_OK;
}

tj_status tj_check_graph_limits(const tj_graph *graph, tj_diag *diag)
{
    return tj_check_counts(graph->op_count, graph->tensor_count, graph->block_count, diag);
}

tj_status tj_build_within_memory(tj_graph *graph, void (*read)(void *context), void *context, tj_diag *diag)
{
    size_t limit = tj_machine_memory() / 2;
    return tj_arena_within(&graph->arena, limit, read, context)
               ? TJ_OK
               : tj_cannot_run(diag, "reading needs more memory than there is, or than the limit of %zu MB",
                               limit >> 20);
}

tj_block *tj_add_block(tj_graph *graph, const char *name)
{
    tj_block *block = TJ_NEW(&graph->arena, tj_block, 1);
    *block = (tj_block){.name = name, .id = graph->block_count};
    TJ_PUSH(&graph->arena, graph->blocks, graph->block_count, block);
    if (!graph->main)
        graph->main = block;
    return block;
}

tj_tensor *tj_new_tensor(tj_graph *graph, const char *name, tj_type type, const tj_shape *shape)
{
    tj_tensor *tensor = TJ_NEW(&graph->arena, tj_tensor, 1);
    *tensor = (tj_tensor){name, graph->tensor_count++, type, *shape, .synthetic = true};
    return tensor;
}

tj_tensor *tj_declare_tensor(tj_graph *graph, tj_block *block, const char *name, tj_type type,
                             const tj_shape *shape)
{
    tj_tensor *tensor = tj_new_tensor(graph, name, type, shape);
    tensor->synthetic = false;
    tensor->block = block;
    *tj_map_slot(&graph->arena, &block->names, name, strlen(name)) = tensor;
    return tensor;
}

tj_tensor *tj_find_tensor(const tj_block *block, const char *name)
{
    return tj_map_get(&block->names, name, strlen(name));
}

tj_tensor *tj_use_tensor(tj_graph *graph, tj_block *block, const char *name)
{
    tj_tensor *tensor = tj_find_tensor(block, name);
    if (!tensor) {
        tensor = tj_declare_tensor(graph, block, name, TJ_UNKNOWN, &(tj_shape){});
        tensor->undeclared = true;
    }
    return tensor;
}

void tj_declare_variable(tj_graph *graph, tj_tensor *tensor)
{
    void **slot = tj_map_slot(&graph->arena, &graph->variable_names, tensor->name, strlen(tensor->name));
    tj_tensor *variable = *slot;
    if (!variable) {
        *slot = variable = tj_new_tensor(graph, tensor->name, tensor->type, &tensor->shape);
        TJ_PUSH(&graph->arena, graph->variables, graph->variable_count, variable);
        variable->variable = graph->variable_count;
        variable->synthetic = false;
    }
    if (!variable->data && variable->type == tensor->type &&
        tj_shape_equal(&variable->shape, &tensor->shape)) {
        variable->data = tensor->data;
        variable->data_short = tensor->data_short;
    }
    tensor->variable = variable->variable;
    tensor->data = nullptr;
}

tj_shape tj_scales_shape(const tj_shape *values)
{
    tj_shape shape = *values;
    if (shape.rank && shape.dims[shape.rank - 1] > 0)
        shape.dims[shape.rank - 1] = tj_ceil_div(shape.dims[shape.rank - 1], TJ_BLOCK_SIZE);
    return shape;
}

tj_tensor *tj_add_scales(tj_graph *graph, tj_tensor *values, tj_type type)
{
    tj_shape shape = tj_scales_shape(&values->shape);
    tj_tensor *scales =
        tj_new_tensor(graph, tj_format(&graph->arena, "%s_scale", values->name), type, &shape);
    scales->synthetic = values->synthetic;
    scales->unranked = values->unranked;
    scales->block = values->block;
    scales->is_scales = true;
    return values->scales = scales;
}

void tj_set_shape(tj_tensor *tensor, const tj_shape *shape)
{
    tensor->shape = *shape;
    tensor->unranked = false;
    if (tensor->scales) {
        tensor->scales->shape = tj_scales_shape(shape);
        tensor->scales->unranked = false;
    }
}

void tj_list_scales(tj_graph *graph, tj_tensor ***tensors, size_t *count)
{
    tj_tensor **listed = nullptr;
    size_t length = 0;
    for (size_t i = 0; i < *count; i++) {
        TJ_PUSH(&graph->arena, listed, length, (*tensors)[i]);
        if ((*tensors)[i]->scales)
            TJ_PUSH(&graph->arena, listed, length, (*tensors)[i]->scales);
    }
    *tensors = listed;
    *count = length;
}

tj_tensor *tj_new_constant(tj_graph *graph, tj_type type, tj_ints values)
{
    tj_tensor *tensor = tj_new_tensor(graph, "constant", type, &(tj_shape){1, {(int64_t)values.count}});
    void *data = tj_arena_alloc(&graph->arena, values.count * tj_type_size(type));
    for (size_t i = 0; i < values.count; i++) {
        if (tj_type_is_float(type))
            tj_set_element_float(type, data, i, (double)values.at[i]);
        else
            tj_set_element_int(type, data, i, values.at[i]);
    }
    tensor->data = data;
    return tensor;
}

tj_op *tj_add_op(tj_graph *graph, tj_block *block, tj_opcode code)
{
    tj_op *op = TJ_NEW(&graph->arena, tj_op, 1);
    op->code = code;
    op->origin = (tj_origin){(int64_t)block->op_count, tj_op_defs[code].name};
    TJ_PUSH(&graph->arena, block->ops, block->op_count, op);
    graph->op_count++;
    return op;
}

tj_op *tj_add_op_for(tj_graph *graph, tj_block *block, tj_opcode code, const tj_op *cause)
{
    tj_op *op = tj_add_op(graph, block, code);
    op->origin = cause->origin;
    op->synthetic = true;
    return op;
}

void tj_add_input(tj_graph *graph, tj_op *op, tj_tensor *tensor)
{
    TJ_PUSH(&graph->arena, op->inputs, op->input_count, tensor);
}

void tj_add_output(tj_graph *graph, tj_op *op, tj_tensor *tensor)
{
    TJ_PUSH(&graph->arena, op->outputs, op->output_count, tensor);
}

static void add_attribute(tj_graph *graph, tj_op *op, tj_tensor *tensor)
{
    const tj_operand *operand = tj_operand_at(tj_signature_of(op)->inputs, op->input_count);
    tensor->name = operand ? operand->name : "attribute";
    tensor->from_attribute = true;
    tj_add_input(graph, op, tensor);
}

void tj_add_attribute_ints(tj_graph *graph, tj_op *op, tj_ints values)
{
    add_attribute(graph, op, tj_new_constant(graph, TJ_INT64, values));
}

void tj_add_attribute_float(tj_graph *graph, tj_op *op, double value)
{
    tj_tensor *tensor = tj_new_tensor(graph, "constant", TJ_FP64, &(tj_shape){1, {1}});
    tensor->data = tj_arena_copy(&graph->arena, &value, sizeof value);
    add_attribute(graph, op, tensor);
}

void tj_apply_old_defaults(const tj_graph *graph, tj_op *op)
{
    tj_type output = op->output_count ? op->outputs[0]->type : TJ_UNKNOWN;
    bool accumulates = tj_op_defs[op->code].rows[0].columns[TJ_COLUMN_ACC - 1];
    if (op->code == TJ_OP_ARGMAX && graph->version <= 70)
        op->attrs.nan_mode = TJ_NAN_IGNORE;
    if (!accumulates || op->attrs.acc_type != TJ_UNKNOWN)
        return;
    if (op->code != TJ_OP_AVG_POOL2D)
        op->attrs.acc_type = output;
    else if (graph->version <= 50)
        op->attrs.acc_type = tj_type_is_float(output) ? TJ_FP32 : TJ_INT32;
}

tj_tensor_info tj_tensor_describe(const tj_tensor *tensor)
{
    tj_tensor_info info = {tensor->name, tensor->type, tensor->shape};
    int64_t count = tj_shape_count(&tensor->shape);
    if (tensor->unranked || count < 0 || ckd_mul(&info.size, (size_t)count, tj_type_size(info.type)))
        info.size = 0;
    return info;
}
