/* DEPTHWISE_CONV2D: a map over windows that sums the products of their taps. */
#include "ir/lower/products/products.h"
#include "ir/lower/window.h"

/* Taps are grouped down a column, so that neighbouring outputs share each group. A window of one row is
 * treated as one column. */
static tj_node *grouped_sum(tj_window_map *map, tj_view weights, const tj_product *product, int64_t width)
{
    tj_expr *x = &map->x;
    int64_t columns = map->written == width ? 1 : width, height = map->written / columns;
    tj_node *sum = x_int(x, TJ_INT32, 0);
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t top = 0; top < height; top += product->group) {
            tj_node inputs = {TJ_PRIM_GROUP, TJ_INT32}, factors = inputs;
            /* Spare places repeat an input, against a weight of zero. */
            for (int64_t i = 0; i < product->group; i++) {
                int64_t tap = tj_min(top + i, height - 1) * columns + column;
                inputs.operands[i] = tj_input_tap(map, tap);
                factors.operands[i] =
                    top + i < height ? tj_weight_tap(map, weights, tap) : x_int(x, weights.buffer->type, 0);
            }
            tj_node *input_group = tj_node_make(x, inputs), *factor_group = tj_node_make(x, factors);
            tj_node dot = {
                TJ_PRIM_DOT, TJ_INT32, {sum, input_group, factor_group}, .value.i = product->operand};
            sum = tj_node_make(x, dot);
        }
    }
    /* The product has worked out a range that the primitives cannot. */
    if (sum->prim == TJ_PRIM_DOT)
        tj_bound_node(sum, product->raw);
    return product->correction.buffer ? x_add(x, sum, tj_weight_tap(map, product->correction, 0)) : sum;
}

static tj_node *plain_sum(tj_window_map *map, tj_view weights, tj_type type)
{
    tj_expr *x = &map->x;
    tj_node *sum = nullptr;
    for (int64_t tap = 0; tap < map->written; tap++) {
        tj_node *input = x_convert(x, tj_input_tap(map, tap), type);
        tj_node *weight = x_convert(x, tj_weight_tap(map, weights, tap), type);
        sum = sum ? x_mul_add(x, input, weight, sum) : x_mul(x, input, weight);
    }
    return map->reduced > 1 ? tj_reduce(x, TJ_PRIM_ADD, sum) : sum;
}

/* `weights` are [taps, columns]. */
static tj_product choose_product(tj_lowering *l, tj_view weights, int64_t taps, int64_t columns)
{
    tj_layout by_column = tj_layout_line(columns, 1);
    tj_layout_push(&by_column, taps, columns);
    weights = tj_reorder(l, weights, &by_column);
    tj_bytes bytes = taps <= TJ_MAX_WRITTEN_OUT ? TJ_BYTES_IF_SIMPLE : TJ_BYTES_NEVER;
    tj_product product = tj_choose_product(l, tj_view_of(l, l->op->inputs[0]), weights, taps, bytes);
    /* Integers that are summed as doubles stay narrow in memory; plain_sum converts each tap. */
    if (product.operand == TJ_FP64)
        product.input.to = product.weights.to = TJ_INT16;
    return product;
}

void tj_convolve_depthwise(tj_lowering *l, tj_view weights, const int64_t *kernel)
{
    const tj_op *op = l->op;
    int64_t height = kernel[0], width = kernel[1], channels = kernel[2], copies = kernel[3];
    tj_check_zero_points(l, op);
    tj_product product = choose_product(l, weights, height * width, channels * copies);
    weights = tj_dense(l, tj_converted(l, weights, &product.weights));

    tj_window window = tj_window_of(op, kernel);
    tj_window_map map = tj_begin_windows(l, &window, &product.input, copies);
    map.x.kernel->macs = tj_count(op->outputs[0]) * height * width;
    map.x.kernel->mac_type = op->inputs[0]->type;
    /* Floats wait on the second cache, unless they walk down a few rows at a time. But rows that another core
     * wrote arrive far sooner in the order of memory. */
    map.x.kernel->walks = product.operand == TJ_FP32 && l->plan->options.threads == 1;
    tj_node *sum = map.reduced == 1 && product.group > 1 ? grouped_sum(&map, weights, &product, width)
                                                         : plain_sum(&map, weights, product.sum_type);
    tj_end_windows(&map);
    tj_finish_sums(l, tj_yield(&map.x, sum));
}

void tj_lower_depthwise(tj_lowering *l, const tj_op *op)
{
    tj_convolve_depthwise(l, tj_view_of(l, op->inputs[1]), op->inputs[1]->shape.dims);
}
