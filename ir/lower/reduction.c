/* Reductions. They join maps and maps join them, which makes softmax and layer norm one kernel each. */
#include "ir/lower/lower.h"

/* A REDUCE or a PREFIX. */
static tj_node *along_digits(tj_expr *x, tj_prim kind, tj_prim prim, tj_node *term, tj_node *after)
{
    tj_range range = prim == TJ_PRIM_ADD ? tj_range_sum(term->range, x->kernel->reduce_size) : term->range;
    if (tj_is_real(term->type) || !tj_range_within(range, tj_type_range(term->type)))
        range = tj_type_range(term->type);
    return tj_node_make(x, (tj_node){kind, term->type, {term, after}, {.i = prim}, .range = range});
}

tj_node *tj_reduce(tj_expr *x, tj_prim prim, tj_node *term)
{
    return along_digits(x, TJ_PRIM_REDUCE, prim, term, nullptr);
}

/* Partial sums are slow to find, and a row needs them only if a term is large enough to overflow one. */
static void require_partial_sums(tj_expr *x, tj_node *term)
{
    constexpr int WORTH_A_PASS = 4096;
    tj_kernel *kernel = x->kernel;
    tj_node *doubt = nullptr;
    if (tj_pays_for_effort(x, WORTH_A_PASS)) {
        tj_node *sign = x_shr_k(x, term, tj_bits(term->type) - 1);
        tj_node *magnitude = x_xor(x, term, sign); /* less 1, if negative */
        tj_node *greatest = tj_reduce(x, TJ_PRIM_MAX, magnitude);
        doubt = x_ge_k(x, greatest, tj_type_max(term->type) / kernel->reduce_size);
    }
    size_t first = kernel->check_count;
    tj_node *sum_before = x_sub(x, along_digits(x, TJ_PRIM_PREFIX, TJ_PRIM_ADD, term, doubt), term);
    tj_checked(x, TJ_PRIM_ADD, sum_before, term);
    tj_set_doubt(x, first, doubt);
}

tj_node *tj_reduce_sum(tj_expr *x, tj_node *term)
{
    tj_range sums = tj_range_sum(term->range, x->kernel->reduce_size);
    if (!tj_is_real(term->type) &&
        (sums.low <= tj_type_min(term->type) || sums.high >= tj_type_max(term->type)))
        require_partial_sums(x, term);
    return tj_reduce(x, TJ_PRIM_ADD, term);
}

/* Makes the kernel at `x` fold the digits where `outputs` repeats, if they are one run and it can. */
static bool claim_digits(tj_expr *x, const tj_layout *outputs, const tj_layout *positions)
{
    tj_kernel *kernel = x->kernel;
    tj_layout own = tj_layout_compose(outputs, &x->order), along = tj_layout_compose(positions, &x->order);
    if (kernel->contraction || kernel->slide_size || kernel->count != tj_layout_count(outputs) ||
        !tj_layout_valid(&own) || !tj_layout_valid(&along))
        return false;
    tj_layout distinct = tj_layout_squeeze(&along);
    int64_t size = tj_layout_count(&distinct);
    int64_t step = tj_layout_inner(&along).stride ? 1 : tj_layout_inner(&along).size;
    tj_layout in_order = tj_layout_along(kernel->count / size / step, size, step);
    if (!tj_layout_equal(&along, &in_order) ||
        (kernel->reduce_size && (kernel->reduce_size != size || kernel->reduce_step != step)))
        return false;
    kernel->reduce_step = step;
    kernel->reduce_size = size;
    return true;
}

/* The first position that holds the greatest value, or the least. */
static tj_node *position_of_extreme(tj_expr *x, tj_node *value)
{
    tj_type type = x->op->inputs[0]->type;
    bool greatest = x->op->code == TJ_OP_ARGMAX;
    if (tj_type_is_float(type))
        value = tj_tied_rank(x, value, type, tj_extreme(greatest, type, x->op->attrs.nan_mode));
    else if (!greatest)
        value = x_not(x, value);
    int64_t size = x->kernel->reduce_size;
    tj_type position = tj_type_size(type) <= 2 ? value->type : TJ_INT32;
    while (position != TJ_INT32 && size - 1 > tj_type_max(position))
        position = position == TJ_INT8 ? TJ_INT16 : TJ_INT32;
    return tj_node_make(
        x, (tj_node){TJ_PRIM_FIRST_MAX, position, {value}, {.i = TJ_PRIM_MAX}, .range = {0, size - 1}});
}

static tj_node *extreme(tj_expr *x, tj_node *stored)
{
    tj_type type = x->op->inputs[0]->type;
    tj_prim prim = tj_extreme(x->op->code == TJ_OP_REDUCE_MAX, type, x->op->attrs.nan_mode);
    /* Magnitudes are in the order of their bits, with NaNs last. */
    if (prim == TJ_PRIM_MAX && type == TJ_FP32 && stored->prim == TJ_PRIM_BITCAST &&
        stored->operands[0]->range.low >= 0)
        return x_bitcast(x, tj_reduce(x, prim, stored->operands[0]), type);
    if (!tj_is_ranked(type))
        return tj_reduce(x, prim, stored);
    return tj_unrank(x, tj_reduce(x, tj_rank_prim(prim), tj_rank(x, stored, type, prim)), type, prim);
}

/* The result is as the output stores it. */
static tj_node *fold(tj_expr *x, tj_node *stored)
{
    const tj_op *op = x->op;
    tj_type type = op->outputs[0]->type;
    switch (op->code) {
    case TJ_OP_ARGMAX:
    case TJ_OP_ARGMIN:
        return tj_encode(x, position_of_extreme(x, stored), type);
    case TJ_OP_REDUCE_SUM:
        return tj_encode(x, tj_reduce_sum(x, tj_decode(x, stored, type)), type);
    case TJ_OP_REDUCE_PRODUCT:
        return tj_encode(x, tj_reduce(x, TJ_PRIM_MUL, tj_decode(x, stored, type)), type);
    case TJ_OP_REDUCE_ALL:
    case TJ_OP_REDUCE_ANY:
        return tj_reduce(x, op->code == TJ_OP_REDUCE_ANY ? TJ_PRIM_MAX : TJ_PRIM_MIN,
                         tj_encode(x, tj_decode(x, stored, type), type));
    default:
        return extreme(x, stored);
    }
}

/* In the producer's kernel; else in a new one that follows memory; else in the operator's own order.
 * `outputs` is set to the result that each element of `view` goes to. */
static tj_expr join_reduction(tj_lowering *l, tj_view view, int64_t size, int64_t inner, tj_layout *outputs)
{
    int64_t count = tj_layout_count(&view.layout);
    tj_layout positions = tj_layout_along(count / size / inner, size, inner);
    *outputs = tj_layout_line(count / size / inner, inner);
    tj_layout_push(outputs, size, 0);
    tj_layout_push(outputs, inner, 1);
    const tj_op *op = l->op;
    l->op = nullptr; /* it is entered only in the kernel that takes it */
    tj_expr x = tj_join(l, &view, 1, nullptr);
    if (!claim_digits(&x, outputs, &positions))
        x = tj_begin_along(l, &view, 1);
    while (!claim_digits(&x, outputs, &positions))
        x = tj_begin(l, count);
    l->op = op;
    tj_enter(&x, op);
    return x;
}

tj_view tj_sum_bytes(tj_lowering *l, tj_view view, int64_t size, bool is_unsigned)
{
    tj_layout outputs = tj_layout_line(tj_layout_count(&view.layout), 1);
    tj_expr x = size > 1 ? join_reduction(l, view, size, 1, &outputs) : tj_join(l, &view, 1, nullptr);
    tj_node *term = tj_read(&x, view);
    term = is_unsigned ? tj_zero_extend(&x, term, TJ_INT32) : x_convert(&x, term, TJ_INT32);
    x.order = tj_layout_compose(&outputs, &x.order);
    return tj_yield(&x, size > 1 ? tj_reduce(&x, TJ_PRIM_ADD, term) : term);
}

void tj_lower_reduction(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *input = op->inputs[0], *output = op->outputs[0];
    int64_t size = input->shape.dims[op->attrs.axis];
    int64_t inner = tj_shape_step(&input->shape, (int)op->attrs.axis);
    tj_view view = tj_view_of(l, input);
    if (size == 1) {
        if (op->code == TJ_OP_ARGMAX || op->code == TJ_OP_ARGMIN)
            view = tj_uniform(l->plan, tj_stored_type(output->type), (tj_scalar){}, tj_count(output));
        tj_define(l, output, view);
        return;
    }
    tj_layout outputs;
    tj_expr x = join_reduction(l, view, size, inner, &outputs);
    x.shape = &input->shape;
    tj_node *result = fold(&x, tj_read(&x, view));
    x.order = tj_layout_compose(&outputs, &x.order);
    tj_define(l, output, tj_yield(&x, result));
}
