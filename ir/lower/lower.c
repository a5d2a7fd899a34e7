/* Walks a graph, and ties its inputs, outputs and variables to buffers. */
#include "ir/lower/lower.h"

/* Constants are made when something reads them, and the upgrade has removed the rest. */
static void tj_lower_constant(tj_lowering *, const tj_op *)
{
}
#define tj_lower_none nullptr

static tj_lower_function *const lowerings[TJ_OP_COUNT] = {
#define TJ_OP(code, since, operands, types, rule, lowering) [TJ_OP_##code] = tj_lower_##lowering,
#include "ir/ops.def"
#undef TJ_OP
};

bool tj_is_elementwise(const tj_op *op)
{
    return lowerings[op->code] == tj_lower_elementwise;
}

static void count_uses(tj_lowering *l, const tj_block *block)
{
    for (size_t i = 0; i < block->op_count; i++) {
        const tj_op *op = block->ops[i];
        for (size_t j = 0; j < op->input_count; j++) {
            tj_binding *input = &l->values[op->inputs[j]->id];
            input->uses++;
            input->reader = input->home == block ? op : nullptr;
        }
        for (size_t j = 0; j < op->output_count; j++)
            l->values[op->outputs[j]->id].home = block;
        for (size_t j = 0; j < TJ_COUNT(op->attrs.blocks) && op->attrs.blocks[j]; j++)
            count_uses(l, op->attrs.blocks[j]);
    }
    for (size_t i = 0; i < block->output_count; i++)
        l->values[block->outputs[i]->id].uses++;
}

void tj_lower_block(tj_lowering *l, const tj_block *block)
{
    for (size_t i = 0; i < block->op_count; i++) {
        if (l->plan->options.no_fusion)
            tj_seal(l);
        l->op = block->ops[i];
        lowerings[l->op->code](l, l->op);
    }
    l->op = nullptr;
}

static tj_port *add_port(tj_plan *plan, tj_role role, const tj_tensor *tensor)
{
    static const tj_space spaces[] = {
        [TJ_INPUT] = TJ_SPACE_INPUT, [TJ_OUTPUT] = TJ_SPACE_OUTPUT, [TJ_VARIABLE] = TJ_SPACE_VARIABLE};
    tj_buffer *buffer =
        tj_buffer_new(plan, spaces[role], tj_stored_type(tensor->type), tj_count(tensor), tensor->name);
    buffer->place = plan->port_counts[role];
    buffer->live = true;
    TJ_PUSH(&plan->arena, plan->ports[role], plan->port_counts[role], (tj_port){tensor, buffer});
    return &plan->ports[role][buffer->place];
}

static void add_variable(tj_plan *plan, const tj_tensor *tensor)
{
    tj_port *port = add_port(plan, TJ_VARIABLE, tensor);
    if (tensor->data)
        return;
    port->written = tj_buffer_new(plan, TJ_SPACE_VARIABLE, TJ_INT8, 1, "written");
    port->written->live = true;
}

static void add_outputs(tj_lowering *l, const tj_block *main)
{
    bool *listed = TJ_NEW(&l->plan->arena, bool, l->value_count);
    for (size_t i = 0; i < main->output_count; i++) {
        add_port(l->plan, TJ_OUTPUT, main->outputs[i]);
        listed[main->outputs[i]->id] = true;
    }
    for (size_t i = 0; l->plan->options.keep_intermediates && i < main->op_count; i++) {
        for (size_t j = 0; j < main->ops[i]->output_count; j++) {
            const tj_tensor *tensor = main->ops[i]->outputs[j];
            if (tensor->data || tensor->synthetic || listed[tensor->id])
                continue;
            add_port(l->plan, TJ_OUTPUT, tensor);
            l->values[tensor->id].uses++;
        }
    }
}

/* A working buffer that already holds the output, in order, simply becomes it. */
static void deliver(tj_lowering *l, tj_port *output)
{
    tj_view view = tj_view_of(l, output->tensor), whole = tj_whole(output->buffer);
    if (view.buffer->space != TJ_SPACE_WORKING || view.buffer->count != whole.buffer->count ||
        !tj_layout_equal(&view.layout, &whole.layout)) {
        tj_copy(l, whole, view);
        return;
    }
    view.buffer->space = TJ_SPACE_OUTPUT;
    view.buffer->place = output->buffer->place;
    view.buffer->live = true;
    output->buffer = view.buffer;
}

void tj_lower(const tj_graph *graph, tj_plan *plan)
{
    tj_lowering l = {plan, TJ_NEW(&plan->arena, tj_binding, graph->tensor_count), graph->tensor_count};
    const tj_block *main = graph->main;
    for (size_t i = 0; i < main->input_count; i++)
        tj_define(&l, main->inputs[i], tj_whole(add_port(plan, TJ_INPUT, main->inputs[i])->buffer));
    for (size_t i = 0; i < graph->variable_count; i++)
        add_variable(plan, graph->variables[i]);
    add_outputs(&l, main);
    count_uses(&l, main);
    tj_lower_block(&l, main);
    for (size_t i = 0; i < plan->port_counts[TJ_OUTPUT]; i++)
        deliver(&l, &plan->ports[TJ_OUTPUT][i]);
}
