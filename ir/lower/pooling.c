/* AVG_POOL2D and MAX_POOL2D: maps over windows. */
#include "ir/lower/window.h"
#include <math.h>

/* A narrow float that is still stored as its bits is decoded for a sum, and ranked for a maximum. */
static tj_node *term_at(tj_window_map *map, int64_t tap, tj_type type)
{
    tj_expr *x = &map->x;
    tj_type element = x->op->inputs[0]->type;
    tj_node *term = tj_input_tap(map, tap);
    if (tj_is_real(term->type) || !tj_is_ranked(element))
        return x_convert(x, term, type);
    if (tj_is_real(type))
        return tj_decode(x, term, element);
    return tj_rank(x, term, element, tj_extreme(true, element, x->op->attrs.nan_mode));
}

/* Folds a column at a time, so that neighbouring outputs share each column. */
static tj_node *fold_taps(tj_window_map *map, tj_prim prim, tj_type type)
{
    tj_expr *x = &map->x;
    if (map->reduced > 1) {
        tj_node *term = term_at(map, 0, type);
        return prim == TJ_PRIM_ADD ? tj_reduce_sum(x, term) : tj_reduce(x, prim, term);
    }
    int64_t width = map->in_place ? map->window->axes[1].taps : tj_layout_inner(&map->padded.taps).size;
    tj_node *result = nullptr;
    for (int64_t left = 0; left < width; left++) {
        tj_node *column = nullptr;
        for (int64_t tap = left; tap < map->written; tap += width) {
            tj_node *term = term_at(map, tap, type);
            column = column ? x_binary(x, prim, column, term) : term;
        }
        result = result ? x_binary(x, prim, result, column) : column;
    }
    return result;
}

/* ---- Divisors: tables with an entry for each window of an image ---- */

static int64_t taps_inside_along(const tj_slide_axis *axis, int64_t output)
{
    int64_t first = output * axis->stride - axis->before;
    return tj_min(first + axis->taps, axis->inputs) - tj_max(first, 0);
}

/* How many of a window's taps are not padding. */
static int64_t taps_inside(const tj_window *window, int64_t position)
{
    const tj_slide_axis *down = &window->axes[0], *across = &window->axes[1];
    return taps_inside_along(down, position / across->outputs) *
           taps_inside_along(across, position % across->outputs);
}

static tj_scalar count_at(const void *window, int64_t position)
{
    return (tj_scalar){.f = (double)taps_inside(window, position)};
}

static tj_scalar reciprocal_at(const void *window, int64_t position)
{
    return (tj_scalar){.f = 1 / (double)taps_inside(window, position)};
}

/* Too great even once it is rounded to a float. */
static tj_scalar high_reciprocal_at(const void *window, int64_t position)
{
    return (tj_scalar){.f = (1 + 0x1p-22) / (double)taps_inside(window, position)};
}

/* This and the next are the specification's reciprocal_scale. */
static tj_scalar shift_at(const void *window, int64_t position)
{
    uint64_t count = (uint64_t)taps_inside(window, position);
    return (tj_scalar){.i = 30 + (count > 1 ? 64 - __builtin_clzll(count - 1) : 0)};
}

static tj_scalar multiplier_at(const void *window, int64_t position)
{
    uint64_t numerator = ((UINT64_C(1) << 30) + 1) << (shift_at(window, position).i - 30);
    return (tj_scalar){.i = (int64_t)(numerator / (uint64_t)taps_inside(window, position))};
}

static tj_node *read_divisor(tj_lowering *l, tj_window_map *map, tj_type type, tj_entry_function *entry)
{
    const int64_t *out = l->op->outputs[0]->shape.dims;
    bool padded = false;
    for (size_t i = 0; i < l->op->attrs.pad.count; i++)
        padded |= l->op->attrs.pad.at[i] > 0;
    int64_t distinct = padded ? out[1] * out[2] : 1;
    tj_shape shape = {3, {out[0], distinct, out[1] * out[2] * out[3] / distinct}};
    return tj_read(&map->x, tj_tabulate(l, type, &shape, 1, entry, map->window));
}

/* ---- The operators ---- */

/* Windows read the input as it is stored, which saves a pass over it, unless converting it again for each tap
 * would cost more. An integer's padding is then its zero point, which is taken off the whole sum. */
static tj_form averaged_form(const tj_op *op, const tj_window *window)
{
    constexpr int MOST_TAPS = 1 << 16;
    const tj_tensor *zero_point = op->inputs[1];
    tj_type type = op->inputs[0]->type, stored = tj_stored_type(type);
    if (tj_type_is_float(type)) {
        bool dear = stored == TJ_INT8 && tj_is_dear_to_convert(window, type, TJ_FP32);
        return dear ? (tj_form){.from = type, .to = TJ_FP32} : (tj_form){.from = stored, .to = stored};
    }
    if (zero_point->data && tj_window_taps(window) <= MOST_TAPS)
        return (tj_form){.from = type, .to = type, .fill.i = tj_entry(zero_point, 0)};
    return (tj_form){.from = type, .to = TJ_INT16, .zero_point = zero_point};
}

/* The specification's multiplier is a little too great, so it rounds the true quotient with ties away from
 * zero. For a small sum, so does a float that is a little too great. */
static tj_node *integer_average(tj_lowering *l, tj_window_map *map, tj_node *sum, tj_node *zero_point)
{
    constexpr int SMALL = 1 << 20;
    tj_expr *x = &map->x;
    if (!tj_range_within(sum->range, (tj_range){-SMALL, SMALL})) {
        tj_node *multiplier = read_divisor(l, map, TJ_INT32, multiplier_at);
        tj_node *shift = read_divisor(l, map, TJ_INT32, shift_at);
        return tj_scale32(x, sum, (tj_scale){multiplier, shift, zero_point});
    }
    tj_node *reciprocal = read_divisor(l, map, TJ_FP32, high_reciprocal_at);
    tj_node *rounder = x_real(x, TJ_ROUNDER);
    tj_node *rounded = x_mul_add(x, x_convert(x, sum, TJ_FP32), reciprocal, rounder);
    tj_node *quotient = x_sub(x, x_bitcast(x, rounded, TJ_INT32), x_bitcast(x, rounder, TJ_INT32));
    return x_add(x, quotient, zero_point);
}

/* Bytes that are written out are too few to overflow 16 bits. */
static tj_type sum_type(const tj_window_map *map, tj_type element)
{
    if (tj_type_is_float(element))
        return TJ_FP32;
    return element == TJ_INT8 && map->reduced == 1 ? TJ_INT16 : TJ_INT32;
}

static void average(tj_lowering *l, const tj_op *op, const tj_window *window)
{
    const tj_tensor *output = op->outputs[0], *output_zp = op->inputs[2];
    tj_check_zero_points(l, op);
    tj_form form = averaged_form(op, window);
    tj_view offset = tj_broadcast(l, output_zp, &output->shape);
    tj_window_map map = tj_begin_windows(l, window, &form, 1);
    tj_expr *x = &map.x;
    tj_node *sum = fold_taps(&map, TJ_PRIM_ADD, sum_type(&map, output->type));
    tj_end_windows(&map);

    tj_node *result;
    if (output->type == TJ_FP32) {
        result = x_div(x, sum, read_divisor(l, &map, TJ_FP32, count_at));
    } else if (tj_type_is_float(output->type)) { /* whose rounding dwarfs that of a reciprocal */
        result = tj_encode(x, x_mul(x, sum, read_divisor(l, &map, TJ_FP32, reciprocal_at)), output->type);
    } else {
        tj_node *zero_point = tj_zero_point(x, tj_read(x, offset), output_zp);
        sum = x_sub_k(x, x_convert(x, sum, TJ_INT32), form.fill.i * map.written * map.reduced);
        result = tj_saturate(x, integer_average(l, &map, sum, zero_point), output->type);
    }
    tj_define(l, output, tj_yield(x, result));
}

/* Padding that never wins. */
static tj_scalar losing_value(tj_type type, tj_prim prim)
{
    if (tj_is_real(type))
        return (tj_scalar){.f = prim == TJ_PRIM_MAX ? -INFINITY : NAN};
    return (tj_scalar){.i = tj_is_ranked(type) ? tj_least_ranked(type, prim) : tj_type_min(type)};
}

static void maximum(tj_lowering *l, const tj_op *op, const tj_window *window)
{
    tj_type type = op->outputs[0]->type, stored = tj_stored_type(type);
    tj_prim prim = tj_extreme(true, type, op->attrs.nan_mode);
    bool ranked = tj_is_ranked(type);
    tj_form form = {.from = stored, .to = stored, .fill = losing_value(type, prim)};
    tj_window_map map = tj_begin_windows(l, window, &form, 1);
    map.ignores_repeats = true;
    tj_node *result = fold_taps(&map, ranked ? TJ_PRIM_MAX : prim, stored);
    tj_end_windows(&map);
    if (ranked)
        result = tj_unrank(&map.x, result, type, prim);
    tj_define(l, op->outputs[0], tj_yield(&map.x, result));
}

void tj_lower_pool(tj_lowering *l, const tj_op *op)
{
    tj_window window = tj_window_of(op, op->attrs.kernel.at);
    window.unordered = true;
    if (op->code == TJ_OP_AVG_POOL2D)
        average(l, op, &window);
    else
        maximum(l, op, &window);
}
