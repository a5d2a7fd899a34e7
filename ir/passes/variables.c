/* Files flag a tensor as a variable and let any operator read or write it, in the order listed. */
#include "ir/passes/passes.h"

/* Appends a read or a write of the variable that `flagged` stands for, and returns the value moved. */
static tj_tensor *add_access(tj_graph *graph, tj_block *block, tj_opcode code, const tj_tensor *flagged)
{
    tj_tensor *value = tj_new_tensor(graph, flagged->name, flagged->type, &flagged->shape);
    value->block = block;
    tj_op *op = tj_add_op(graph, block, code);
    op->synthetic = true;
    op->attrs.variable = flagged->variable - 1;
    if (code == TJ_OP_VARIABLE_READ)
        tj_add_output(graph, op, value);
    else
        tj_add_input(graph, op, value);
    return value;
}

static void add_accesses(tj_graph *graph, tj_block *block, tj_opcode code, tj_tensor **tensors, size_t count,
                         const tj_op *cause)
{
    for (size_t i = 0; i < count && graph->op_count <= TJ_MAX_OPERATORS; i++) {
        if (!tensors[i]->variable)
            continue;
        tensors[i] = add_access(graph, block, code, tensors[i]);
        if (cause)
            block->ops[block->op_count - 1]->origin = cause->origin;
    }
}

/* Turns the operand that names a variable operator's variable into its attribute. */
static void take_variable(tj_op *op, tj_tensor **operands, size_t *count)
{
    op->attrs.variable = SIZE_MAX;
    if (*count == 1 && operands[0]->variable) {
        op->attrs.variable = operands[0]->variable - 1;
        *count = 0;
    }
}

static void isolate_block(tj_graph *graph, tj_block *block)
{
    tj_op **ops = block->ops;
    size_t count = block->op_count;
    block->ops = nullptr;
    block->op_count = 0;
    add_accesses(graph, block, TJ_OP_VARIABLE_WRITE, block->inputs, block->input_count, nullptr);
    for (size_t i = 0; i < count; i++) {
        tj_op *op = ops[i];
        if (op->code == TJ_OP_CONST && op->output_count == 1 && op->outputs[0]->variable)
            continue; /* it gave the initial value */
        if (op->code == TJ_OP_VARIABLE_READ || op->code == TJ_OP_VARIABLE)
            take_variable(op, op->inputs, &op->input_count);
        if (op->code == TJ_OP_VARIABLE_WRITE || op->code == TJ_OP_VARIABLE)
            take_variable(op, op->outputs, &op->output_count);
        add_accesses(graph, block, TJ_OP_VARIABLE_READ, op->inputs, op->input_count, op);
        TJ_PUSH(&graph->arena, block->ops, block->op_count, op);
        add_accesses(graph, block, TJ_OP_VARIABLE_WRITE, op->outputs, op->output_count, op);
    }
    add_accesses(graph, block, TJ_OP_VARIABLE_READ, block->outputs, block->output_count, nullptr);
}

void tj_pass_isolate_variables(tj_graph *graph)
{
    for (size_t i = 0; i < graph->block_count; i++)
        isolate_block(graph, graph->blocks[i]);
}
