/* Elementwise operators. */
#include "ir/lower/lower.h"
#include <assert.h>

constexpr int MAX_INPUTS = 5;
constexpr int MAX_DEFERRED = 3;
constexpr int MAX_OPERANDS = MAX_INPUTS * MAX_INPUTS * MAX_DEFERRED;

/* The views that an operator reads, those of its deferred inputs included, in the order of reading. */
typedef struct operands {
    tj_view *views;
    size_t count, next;
    tj_view table; /* TABLE's, which is neither deferred nor given deferred inputs */
} operands;

static size_t element_inputs(const tj_op *op)
{
    return op->code == TJ_OP_TABLE ? 1 : op->input_count;
}

static void collect(tj_lowering *l, const tj_op *op, operands *list)
{
    for (size_t i = 0; i < element_inputs(op); i++) {
        const tj_op *deferred = l->values[op->inputs[i]->id].deferred;
        if (deferred)
            collect(l, deferred, list);
        else
            list->views[list->count++] = tj_broadcast(l, op->inputs[i], &op->outputs[0]->shape);
    }
}

static tj_node *compute(tj_lowering *l, tj_expr *x, const tj_op *op, operands *list)
{
    tj_node *inputs[MAX_INPUTS] = {};
    for (size_t i = 0; i < element_inputs(op); i++) {
        const tj_op *deferred = l->values[op->inputs[i]->id].deferred;
        assert(deferred || list->next < list->count);
        inputs[i] = deferred ? compute(l, x, deferred, list) : tj_read(x, list->views[list->next++]);
    }
    tj_enter(x, op);
    const tj_binding *result = &l->values[op->outputs[0]->id];
    x->reader = result->uses == 1 ? result->reader : nullptr;
    return op->code == TJ_OP_TABLE ? tj_table(x, inputs[0], &list->table) : tj_element(x, inputs);
}

/* The one input that is not a constant, or null. */
static const tj_tensor *varying_input(const tj_lowering *l, const tj_op *op)
{
    const tj_tensor *found = nullptr;
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_binding *value = &l->values[op->inputs[i]->id];
        if (op->inputs[i]->data || (!value->deferred && value->view.buffer->data))
            continue;
        if (found)
            return nullptr;
        found = op->inputs[i];
    }
    return found;
}

/* Whether the one reader of an operator's result could compute it in passing, element for element. */
static bool reader_can_compute(const tj_op *op, const tj_binding *result)
{
    const tj_op *reader = result->reader;
    return result->uses == 1 && reader && tj_is_elementwise(reader) && reader->code != TJ_OP_TABLE &&
           op->code != TJ_OP_TABLE && tj_shape_equal(&reader->outputs[0]->shape, &op->outputs[0]->shape);
}

/* An operator that widens is better computed by its reader than by its input's producer: then the narrow
 * tensor is the one in memory. The RESCALEs ahead of a quantised ADD are the usual case. */
static bool defer(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *input = varying_input(l, op), *output = op->outputs[0];
    tj_binding *result = &l->values[output->id];
    if (l->plan->options.no_fusion || !input || tj_count(input) != tj_count(output) ||
        !reader_can_compute(op, result))
        return false;
    const tj_binding *source = &l->values[input->id];
    size_t from = tj_type_size(input->type), to = tj_type_size(output->type);
    bool widens = to > from || (to == from && source->deferred); /* a deferred input has been widened */
    result->depth = source->deferred ? source->depth + 1 : 1;
    if (!widens || result->depth > MAX_DEFERRED)
        return false;
    result->deferred = op;
    return true;
}

/* Constants fold only if they repeat alike. Beside one that does not repeat at all, writing the others out
 * makes nothing larger than it is: weights times a scale for each block or channel are the usual case. */
static void spell_out_constants(tj_lowering *l, operands *list)
{
    bool any_whole = false;
    for (size_t i = 0; i < list->count; i++) {
        const tj_view *view = &list->views[i];
        if (!view->buffer->data)
            return;
        any_whole |= view->buffer->count >= tj_layout_count(&view->layout);
    }
    for (size_t i = 0; any_whole && i < list->count; i++) {
        tj_view *view = &list->views[i];
        if (view->buffer->count < tj_layout_count(&view->layout) && !tj_layout_is_uniform(&view->layout))
            *view = tj_dense(l, *view);
    }
}

/* Where a result is only its input, widened and moved, later kernels had better read the bytes. The RESCALE
 * ahead of a REDUCE_SUM is the usual case. */
static void offer_bytes(tj_lowering *l, tj_expr *x, tj_view result, tj_view input)
{
    tj_node *wide = result.buffer->node, *byte = input.buffer->node;
    if (!wide || !byte || wide->type != TJ_INT32 || byte->type != TJ_INT8 ||
        input.buffer->writer != x->kernel)
        return;
    int64_t bias = wide->range.low - byte->range.low;
    if (wide == x_add_k(x, x_convert(x, byte, TJ_INT32), bias))
        tj_offer_twin(l, result, (tj_twin){.view = input, .bias = bias});
}

void tj_lower_elementwise(tj_lowering *l, const tj_op *op)
{
    if (defer(l, op))
        return;
    tj_view views[MAX_OPERANDS];
    operands list = {views};
    if (op->code == TJ_OP_TABLE)
        list.table = tj_dense(l, tj_view_of(l, op->inputs[1]));
    collect(l, op, &list);
    spell_out_constants(l, &list);
    /* A table must be whole before any of it is read. */
    bool late_table = list.table.buffer && !list.table.buffer->data;
    l->op = nullptr; /* compute() enters the operators, deferred ones first */
    tj_expr x = late_table ? tj_begin(l, tj_count(op->outputs[0])) : tj_join(l, views, list.count, nullptr);
    x.may_defer = true;
    tj_node *result = compute(l, &x, op, &list);
    if (result->type == TJ_INT8)
        result = tj_by_table(&x, result);
    tj_view view = tj_yield(&x, result);
    offer_bytes(l, &x, view, views[0]);
    tj_define(l, op->outputs[0], view);
}
