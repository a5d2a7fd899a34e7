/* Control flow, variables and CUSTOM. Blocks are lowered in place, between jumps. Whatever can change
 * (loop state, variables) is written by sealed kernels, so fusion moves nothing across the change. */
#include "ir/lower/lower.h"

static tj_argument *arguments(tj_lowering *l, const tj_view *views, size_t count)
{
    tj_argument *list = TJ_NEW(&l->plan->arena, tj_argument, count);
    for (size_t i = 0; i < count; i++)
        list[i] = (tj_argument){views[i].buffer, views[i].layout.offset};
    return list;
}

/* Each jump returns its step. One that goes forwards is given its target later, by land(). */
static size_t add_jump(tj_lowering *l, tj_step step)
{
    tj_add_step(l, step);
    tj_seal(l);
    return l->plan->step_count - 1;
}

static size_t jump(tj_lowering *l, size_t target)
{
    return add_jump(l, (tj_step){TJ_STEP_JUMP, .target = target});
}

static size_t jump_unless(tj_lowering *l, const tj_tensor *condition)
{
    tj_view view = tj_view_of(l, condition);
    return add_jump(l,
                    (tj_step){TJ_STEP_JUMP_UNLESS, .arguments = arguments(l, &view, 1), .argument_count = 1});
}

static void land(tj_lowering *l, size_t jump_step)
{
    l->plan->steps[jump_step].target = l->plan->step_count;
    tj_seal(l);
}

static tj_view *views_of(tj_lowering *l, tj_tensor *const *tensors, size_t count)
{
    tj_view *views = TJ_NEW(&l->plan->arena, tj_view, count);
    for (size_t i = 0; i < count; i++)
        views[i] = tj_view_of(l, tensors[i]);
    return views;
}

/* Gives each of the operator's outputs a buffer. */
static tj_view *blank_outputs(tj_lowering *l, const tj_op *op)
{
    for (size_t i = 0; i < op->output_count; i++) {
        const tj_tensor *output = op->outputs[i];
        tj_define(l, output, tj_blank(l, output->type, tj_count(output), output->name));
    }
    return views_of(l, op->outputs, op->output_count);
}

/* Returns the block's results. */
static tj_view *call(tj_lowering *l, const tj_block *block, const tj_view *inputs)
{
    const tj_op *caller = l->op;
    for (size_t i = 0; i < block->input_count; i++)
        tj_define(l, block->inputs[i], inputs[i]);
    tj_lower_block(l, block);
    l->op = caller;
    return views_of(l, block->outputs, block->output_count);
}

static void lower_branch(tj_lowering *l, const tj_block *block, const tj_view *inputs, const tj_view *outputs)
{
    const tj_view *results = call(l, block, inputs);
    for (size_t i = 0; i < l->op->output_count; i++)
        tj_copy(l, outputs[i], results[i]);
}

void tj_lower_if(tj_lowering *l, const tj_op *op)
{
    const tj_view *inputs = views_of(l, op->inputs + 1, op->input_count - 1);
    const tj_view *outputs = blank_outputs(l, op);
    size_t to_else = jump_unless(l, op->inputs[0]);
    lower_branch(l, op->attrs.blocks[0], inputs, outputs);
    size_t to_end = jump(l, 0);
    land(l, to_else);
    lower_branch(l, op->attrs.blocks[1], inputs, outputs);
    land(l, to_end);
}

static bool is_state(const tj_view *state, size_t count, const tj_buffer *buffer)
{
    for (size_t i = 0; i < count; i++)
        if (state[i].buffer == buffer)
            return true;
    return false;
}

/* All of the state changes at once, so a result that is a view of it is set aside first. */
static void update_state(tj_lowering *l, const tj_view *state, tj_view *results, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool unchanged =
            results[i].buffer == state[i].buffer && tj_layout_equal(&results[i].layout, &state[i].layout);
        if (!unchanged && is_state(state, count, results[i].buffer)) {
            tj_expr x = tj_begin(l, state[i].buffer->count);
            results[i] = tj_yield(&x, tj_read(&x, results[i]));
        }
    }
    tj_seal(l);
    for (size_t i = 0; i < count; i++)
        if (results[i].buffer != state[i].buffer)
            tj_copy(l, state[i], results[i]);
}

void tj_lower_while(tj_lowering *l, const tj_op *op)
{
    const tj_block *condition = op->attrs.blocks[0], *body = op->attrs.blocks[1];
    const tj_view *initial = views_of(l, op->inputs, op->input_count);
    const tj_view *state = blank_outputs(l, op);
    for (size_t i = 0; i < op->input_count; i++) {
        state[i].buffer->live = true; /* its readers come before its last writer */
        tj_copy(l, state[i], initial[i]);
    }
    tj_seal(l);
    tj_cycle *cycle = TJ_NEW(&l->plan->arena, tj_cycle, 1);
    *cycle = (tj_cycle){.first = l->plan->step_count, .outer = l->cycle};
    l->cycle = cycle;
    call(l, condition, state);
    size_t leave = jump_unless(l, condition->outputs[0]);
    update_state(l, state, call(l, body, state), op->output_count);
    cycle->last = jump(l, cycle->first);
    l->cycle = cycle->outer;
    land(l, leave);
}

static void write_variable(tj_lowering *l, const tj_port *variable, const tj_tensor *value)
{
    tj_seal(l);
    tj_copy(l, tj_whole(variable->buffer), tj_view_of(l, value));
    if (variable->written)
        tj_copy(l, tj_whole(variable->written), tj_uniform(l->plan, TJ_INT8, (tj_scalar){.i = 1}, 1));
}

/* Gives a copy, which a later write cannot change. */
static tj_view read_variable(tj_lowering *l, const tj_port *variable)
{
    if (variable->written) {
        tj_expr x = tj_begin(l, 1);
        x.shape = nullptr;
        tj_require(&x, tj_decode(&x, tj_read(&x, tj_whole(variable->written)), TJ_BOOL), "VariableNotWritten",
                   "the variable has no initial value and has not been written", nullptr, nullptr);
    }
    tj_expr x = tj_begin(l, variable->buffer->count);
    return tj_yield(&x, tj_read(&x, tj_whole(variable->buffer)));
}

void tj_lower_variable(tj_lowering *l, const tj_op *op)
{
    if (op->code == TJ_OP_VARIABLE)
        return;
    const tj_port *variable = &l->plan->ports[TJ_VARIABLE][op->attrs.variable];
    if (op->code == TJ_OP_VARIABLE_WRITE)
        write_variable(l, variable, op->inputs[0]);
    else
        tj_define(l, op->outputs[0], read_variable(l, variable));
}

void tj_lower_custom(tj_lowering *l, const tj_op *op)
{
    size_t count = op->input_count + op->output_count;
    tj_view *views = TJ_NEW(&l->plan->arena, tj_view, count);
    const tj_view *outputs = blank_outputs(l, op);
    for (size_t i = 0; i < op->input_count; i++)
        views[i] = tj_dense(l, tj_view_of(l, op->inputs[i]));
    for (size_t i = 0; i < op->output_count; i++)
        views[op->input_count + i] = outputs[i];
    tj_add_step(l, (tj_step){TJ_STEP_CUSTOM, .op = op, .arguments = arguments(l, views, count),
                             .argument_count = count});
    tj_seal(l);
}
