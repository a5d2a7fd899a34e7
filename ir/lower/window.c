/* DEPTHWISE_CONV2D and the pools: maps in which each output folds a window of its own channel.
 * A small window is written out tap by tap; a large one is a reduction. */
#include "ir/lower/products/products.h"
#include <math.h>

enum { MAX_WRITTEN_OUT = 64 };

/* A kernel over [windows, taps, channels, copies], without the taps if they are written out. */
typedef struct folding {
    tj_expr x;
    const tj_window *window;
    const tj_form *form;
    tj_windows windows; /* of a padded copy; or with no buffer, and the taps are read from `input` */
    tj_view input;
    bool ignores_repeats; /* the nearest element will do in place of padding */
    int64_t channels, copies;
    int64_t written; /* taps written out, or 1 */
    int64_t reduced; /* taps reduced, or 1 */
} folding;

/* Whether converting an element again in each window that covers it costs more than a pass over the input. */
static bool is_dear_to_convert(const tj_window *window, tj_type from, tj_type to)
{
    int64_t windows = tj_window_taps(window) / window->axes[0].stride / window->axes[1].stride;
    return windows > (tj_type_size(from) == 1 && tj_is_real(to) ? 4 : from == TJ_FP16 ? 25 : 9);
}

/* The kernel that makes an input pads and converts it for nothing. One that no kernel makes would have to be
 * copied, which takes longer than finding each tap where it lies, if a tap is a vector of channels. */
static bool reads_in_place(const tj_plan *plan, tj_view input, const tj_window *window, const tj_form *form)
{
    enum { LARGE = 1 << 15 };
    const tj_buffer *buffer = input.buffer;
    if (buffer->writer || buffer->data || !tj_layout_is_dense(&input.layout) ||
        buffer->count > INT32_MAX / 4 || (buffer->count < LARGE && !plan->options.full_effort) ||
        window->channels < tj_lanes(&plan->machine, buffer->type) ||
        tj_window_taps(window) > MAX_WRITTEN_OUT || (form->zero_point && !form->zero_point->data))
        return false;
    bool padded = false;
    for (int i = 0; i < window->rank; i++) {
        const tj_slide_axis *axis = &window->axes[i];
        int64_t after = (axis->outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 -
                        axis->before - axis->inputs;
        if (tj_max(axis->before, after) > axis->inputs)
            return false;
        padded |= axis->before > 0 || after > 0;
    }
    return tj_form_changes(form) ? !is_dear_to_convert(window, form->from, form->to) : padded;
}

static folding begin_folding(tj_lowering *l, const tj_window *window, const tj_form *form, int64_t copies)
{
    folding f = {.window = window,
                 form,
                 .input = tj_view_of(l, l->op->inputs[0]),
                 .channels = window->channels,
                 copies};
    if (copies > 1 || !reads_in_place(l->plan, f.input, window, form))
        f.windows = tj_slide(l, f.input, window, form);
    int64_t taps = f.windows.corners.buffer ? tj_layout_count(&f.windows.taps) : tj_window_taps(window);
    int64_t outputs = tj_count(l->op->outputs[0]), pixel = f.channels * copies;
    f.written = taps <= MAX_WRITTEN_OUT ? taps : 1;
    f.reduced = taps / f.written;
    f.x = tj_begin(l, outputs * f.reduced);
    tj_kernel *kernel = f.x.kernel;
    if (f.reduced > 1) {
        kernel->reduce_step = pixel;
        kernel->reduce_size = taps;
        f.x.shape = NULL;
    } else if (window->axes[1].taps > window->axes[1].stride && window->axes[1].outputs > 1) {
        kernel->slide_step = pixel;
        kernel->slide_size = window->axes[1].outputs;
    }
    return f;
}

/* After this the kernel's operator runs over outputs alone. */
static void end_folding(folding *f)
{
    int64_t pixel = f->channels * f->copies;
    f->x.order = tj_layout_line(f->x.kernel->count / f->reduced / pixel, pixel);
    tj_layout_push(&f->x.order, f->reduced, 0);
    tj_layout_push(&f->x.order, pixel, 1);
    tj_enter(&f->x, f->x.op);
}

/* How far a tap of each window lies outside the input, along one axis. */
static tj_node *overshoot(folding *f, int along, int64_t first)
{
    const tj_slide_axis *axis = &f->window->axes[along];
    int64_t inner = f->channels * (along == 0 ? f->window->axes[1].outputs : 1);
    int64_t last = first + (axis->outputs - 1) * axis->stride, end = axis->inputs - 1;
    if (first >= 0 && last <= end)
        return x_int(&f->x, TJ_INT32, 0);
    tj_layout layout = tj_layout_line(f->x.kernel->count / axis->outputs / inner, 0);
    tj_layout_push(&layout, axis->outputs, axis->stride);
    tj_layout_push(&layout, inner, 0);
    layout.offset = first;
    return tj_node_make(&f->x, (tj_node){TJ_PRIM_OVERSHOOT, TJ_INT32, .value.i = end,
                                         .layout = tj_intern(f->x.plan, &layout),
                                         .range = {tj_min(first, 0), tj_max(last - end, 0)}});
}

/* A tap on the padding reads the nearest element instead. */
static tj_node *tap_in_place(folding *f, int64_t tap)
{
    tj_expr *x = &f->x;
    const tj_form *form = f->form;
    const tj_slide_axis *axes = f->window->axes;
    int64_t taps[] = {tap / axes[1].taps, tap % axes[1].taps},
            strides[] = {axes[1].inputs * f->channels, f->channels};
    tj_layout layout = {f->input.layout.offset};
    tj_layout_push(&layout, f->window->images, axes[0].inputs * strides[0]);
    tj_node *back = x_int(x, TJ_INT32, 0), *outside = back;
    for (int i = 0; i < 2; i++) {
        int64_t first = taps[i] * axes[i].dilation - axes[i].before;
        tj_layout_push(&layout, axes[i].outputs, axes[i].stride * strides[i]);
        layout.offset += first * strides[i];
        back = x_add(x, back, x_mul_k(x, overshoot(f, i, first), -strides[i]));
        outside = x_or(x, outside, overshoot(f, i, first));
    }
    tj_layout_push(&layout, f->channels, 1);
    tj_node *value = tj_lookup(x, f->input.buffer, &layout, f->input.buffer->type, back);
    int64_t zero_point = tj_known_zero_point(form);
    int64_t padding =
        tj_type_is_float(form->from) ? 0 : (form->fill.i ^ (form->flips ? INT8_MIN : 0)) + zero_point;
    if (!f->ignores_repeats)
        value = x_select(x, x_eq_k(x, outside, 0), value, x_int(x, value->type, padding));
    return tj_in_form(x, value, form, x_int(x, TJ_INT8, zero_point));
}

static tj_node *input_tap(folding *f, int64_t tap)
{
    tj_view view = f->windows.corners;
    if (!view.buffer)
        return tap_in_place(f, tap);
    if (f->reduced > 1)
        tj_layout_append(&view.layout, &f->windows.taps);
    view.layout.offset += tj_layout_at(&f->windows.taps, tap);
    tj_layout_push(&view.layout, f->channels, 1);
    tj_layout_push(&view.layout, f->copies, 0);
    return tj_read(&f->x, view);
}

/* `view` is dense [taps, channels, copies]. */
static tj_node *weight_tap(folding *f, tj_view view, int64_t tap)
{
    int64_t run = f->channels * f->copies * f->reduced, first = view.layout.offset + tap * run;
    view.layout = tj_layout_along(f->x.kernel->count / run, run, 1);
    view.layout.offset = first;
    return tj_read(&f->x, view);
}

/* Taps are grouped down a column, so that neighbouring outputs share each group. */
static tj_node *grouped_sum(folding *f, tj_view weights, const tj_product *product, int64_t width)
{
    tj_expr *x = &f->x;
    int64_t columns = f->written == width ? 1 : width, height = f->written / columns;
    tj_node *sum = x_int(x, TJ_INT32, 0);
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t top = 0; top < height; top += product->group) {
            tj_node inputs = {TJ_PRIM_GROUP, TJ_INT32}, factors = inputs;
            /* Spare places repeat an input, against a weight of zero. */
            for (int64_t i = 0; i < product->group; i++) {
                int64_t tap = tj_min(top + i, height - 1) * columns + column;
                inputs.operands[i] = input_tap(f, tap);
                factors.operands[i] =
                    top + i < height ? weight_tap(f, weights, tap) : x_int(x, weights.buffer->type, 0);
            }
            tj_node *input_group = tj_node_make(x, inputs), *factor_group = tj_node_make(x, factors);
            sum = tj_node_make(
                x,
                (tj_node){TJ_PRIM_DOT, TJ_INT32, {sum, input_group, factor_group}, {.i = product->operand}});
        }
    }
    /* The product has worked out a range that the primitives cannot. */
    if (sum->prim == TJ_PRIM_DOT)
        sum->range = product->raw;
    return product->correction.buffer ? x_add(x, sum, weight_tap(f, product->correction, 0)) : sum;
}

static tj_node *plain_sum(folding *f, tj_view weights, tj_type type)
{
    tj_expr *x = &f->x;
    tj_node *sum = NULL;
    for (int64_t tap = 0; tap < f->written; tap++) {
        tj_node *input = x_convert(x, input_tap(f, tap), type),
                *weight = x_convert(x, weight_tap(f, weights, tap), type);
        sum = sum ? x_mul_add(x, input, weight, sum) : x_mul(x, input, weight);
    }
    return f->reduced > 1 ? tj_reduce(x, TJ_PRIM_ADD, sum) : sum;
}

void tj_convolve_depthwise(tj_lowering *l, tj_view weights, const int64_t *kernel)
{
    const tj_op *op = l->op;
    int64_t taps = kernel[0] * kernel[1], columns = kernel[2] * kernel[3];
    tj_check_zero_points(l, op);
    tj_layout by_column = tj_layout_line(columns, 1);
    tj_layout_push(&by_column, taps, columns);
    tj_product product =
        tj_choose_product(l, tj_view_of(l, op->inputs[0]), tj_reorder(l, weights, &by_column), taps,
                          taps <= MAX_WRITTEN_OUT ? TJ_BYTES_IF_SIMPLE : TJ_BYTES_NEVER);
    if (product.operand == TJ_FP64)
        product.input.to = product.weights.to = TJ_INT16;
    weights = tj_dense(l, tj_converted(l, weights, &product.weights));

    tj_window window = tj_window_of(op, kernel);
    folding f = begin_folding(l, &window, &product.input, kernel[3]);
    f.x.kernel->macs = tj_count(op->outputs[0]) * taps;
    f.x.kernel->mac_type = op->inputs[0]->type;
    /* Floats wait on the second cache, unless they walk down a few rows at a time. But rows that another core
     * wrote arrive far sooner in the order of memory. */
    f.x.kernel->walks = product.operand == TJ_FP32 && l->plan->options.threads == 1;
    tj_node *sum = f.reduced == 1 && product.group > 1 ? grouped_sum(&f, weights, &product, kernel[1])
                                                       : plain_sum(&f, weights, product.sum_type);
    end_folding(&f);
    tj_finish_sums(l, tj_yield(&f.x, sum));
}

void tj_lower_depthwise(tj_lowering *l, const tj_op *op)
{
    tj_convolve_depthwise(l, tj_view_of(l, op->inputs[1]), op->inputs[1]->shape.dims);
}

/* A narrow float that is still stored as its bits is decoded for a sum, and ranked for a maximum. */
static tj_node *pool_term(folding *f, int64_t tap, tj_type type)
{
    const tj_op *op = f->x.op;
    tj_type element = op->inputs[0]->type;
    tj_node *term = input_tap(f, tap);
    if (tj_is_real(term->type) || !tj_is_ranked(element))
        return x_convert(&f->x, term, type);
    return tj_is_real(type) ? tj_decode(&f->x, term, element)
                            : tj_rank(&f->x, term, element, tj_extreme(true, element, op->attrs.nan_mode));
}

/* Folds a column at a time, so that neighbouring outputs share each column. */
static tj_node *fold_taps(folding *f, tj_prim prim, tj_type type)
{
    tj_expr *x = &f->x;
    if (f->reduced > 1) {
        tj_node *term = pool_term(f, 0, type);
        return prim == TJ_PRIM_ADD ? tj_reduce_sum(x, term) : tj_reduce(x, prim, term);
    }
    int64_t width =
        f->windows.corners.buffer ? tj_layout_inner(&f->windows.taps).size : f->window->axes[1].taps;
    tj_node *result = NULL;
    for (int64_t left = 0; left < width; left++) {
        tj_node *column = NULL;
        for (int64_t tap = left; tap < f->written; tap += width) {
            tj_node *term = pool_term(f, tap, type);
            column = column ? x_binary(x, prim, column, term) : term;
        }
        result = result ? x_binary(x, prim, result, column) : column;
    }
    return result;
}

/* How many of a window's taps are not padding. */
static int64_t taps_inside(const tj_slide_axis *axis, int64_t output)
{
    int64_t first = output * axis->stride - axis->before;
    return tj_min(first + axis->taps, axis->inputs) - tj_max(first, 0);
}

typedef struct divisor {
    const tj_window *window;
    enum { COUNT, RECIPROCAL, HIGH_RECIPROCAL, MULTIPLIER, SHIFT } part;
} divisor;

static tj_scalar divisor_at(const void *context, int64_t position)
{
    const divisor *d = context;
    const tj_slide_axis *axes = d->window->axes;
    int64_t count =
        taps_inside(&axes[0], position / axes[1].outputs) * taps_inside(&axes[1], position % axes[1].outputs);
    if (d->part == COUNT)
        return (tj_scalar){.f = (double)count};
    if (d->part == RECIPROCAL || d->part == HIGH_RECIPROCAL)
        return (tj_scalar){.f = (d->part == RECIPROCAL ? 1 : 1 + 0x1p-22) / (double)count};
    /* The specification's reciprocal_scale. */
    int bits = count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
    return (tj_scalar){
        .i = d->part == SHIFT ? 30 + bits : (int64_t)((((UINT64_C(1) << 30) + 1) << bits) / (uint64_t)count)};
}

static tj_node *read_divisor(tj_lowering *l, folding *f, divisor d)
{
    const int64_t *out = l->op->outputs[0]->shape.dims;
    bool padded = false;
    for (size_t i = 0; i < l->op->attrs.pad.count; i++)
        padded |= l->op->attrs.pad.at[i] > 0;
    int64_t distinct = padded ? out[1] * out[2] : 1;
    tj_shape shape = {3, {out[0], distinct, out[1] * out[2] * out[3] / distinct}};
    return tj_read(&f->x,
                   tj_tabulate(l, d.part < MULTIPLIER ? TJ_FP32 : TJ_INT32, &shape, 1, divisor_at, &d));
}

/* Windows read the input as it is stored, which saves a pass over it, unless converting it again for each tap
 * would cost more. An integer's padding is then its zero point, which is taken off the whole sum. */
static tj_form averaged_form(const tj_op *op, const tj_window *window)
{
    enum { MOST_TAPS = 1 << 16 };
    const tj_tensor *zero_point = op->inputs[1];
    tj_type type = op->inputs[0]->type, stored = tj_stored_type(type);
    int64_t taps = tj_window_taps(window);
    if (!tj_type_is_float(type))
        return zero_point->data && taps <= MOST_TAPS
                   ? (tj_form){type, type, .fill.i = tj_entry(zero_point, 0)}
                   : (tj_form){type, TJ_INT16, zero_point};
    bool dear = stored == TJ_INT8 && is_dear_to_convert(window, type, TJ_FP32);
    return dear ? (tj_form){type, TJ_FP32} : (tj_form){stored, stored};
}

/* The specification's multiplier is a little too great, so it rounds the true quotient with ties away from
 * zero. For a small sum, so does a float that is a little too great. */
static tj_node *integer_average(tj_lowering *l, folding *f, tj_node *sum, tj_node *zero_point)
{
    enum { SMALL = 1 << 20 };
    tj_expr *x = &f->x;
    if (!tj_range_within(sum->range, (tj_range){-SMALL, SMALL})) {
        tj_scale scale = {read_divisor(l, f, (divisor){f->window, MULTIPLIER}),
                          read_divisor(l, f, (divisor){f->window, SHIFT}), zero_point};
        return tj_scale32(x, sum, scale);
    }
    tj_node *rounded =
        x_mul_add(x, x_convert(x, sum, TJ_FP32), read_divisor(l, f, (divisor){f->window, HIGH_RECIPROCAL}),
                  x_real(x, TJ_ROUNDER));
    tj_node *quotient =
        x_sub(x, x_bitcast(x, rounded, TJ_INT32), x_bitcast(x, x_real(x, TJ_ROUNDER), TJ_INT32));
    return x_add(x, quotient, zero_point);
}

static void average(tj_lowering *l, const tj_op *op, const tj_window *window)
{
    const tj_tensor *output = op->outputs[0], *output_zp = op->inputs[2];
    bool real = tj_type_is_float(output->type);
    tj_check_zero_points(l, op);
    tj_form form = averaged_form(op, window);
    tj_view offset = tj_broadcast(l, output_zp, &output->shape);
    folding f = begin_folding(l, window, &form, 1);
    tj_expr *x = &f.x;
    tj_type type = real ? TJ_FP32 : output->type == TJ_INT8 && f.reduced == 1 ? TJ_INT16 : TJ_INT32;
    tj_node *sum = fold_taps(&f, TJ_PRIM_ADD, type), *result;
    end_folding(&f);
    if (output->type == TJ_FP32) {
        result = x_div(x, sum, read_divisor(l, &f, (divisor){window, COUNT}));
    } else if (real) { /* whose rounding dwarfs that of a reciprocal */
        result =
            tj_encode(x, x_mul(x, sum, read_divisor(l, &f, (divisor){window, RECIPROCAL})), output->type);
    } else {
        tj_node *zero_point = tj_zero_point(x, tj_read(x, offset), output_zp);
        sum = x_sub_k(x, x_convert(x, sum, TJ_INT32), form.fill.i * f.written * f.reduced);
        result = tj_saturate(x, integer_average(l, &f, sum, zero_point), output->type);
    }
    tj_define(l, output, tj_yield(x, result));
}

static void maximum(tj_lowering *l, const tj_op *op, const tj_window *window)
{
    tj_type type = op->outputs[0]->type, stored = tj_stored_type(type);
    tj_prim prim = tj_extreme(true, type, op->attrs.nan_mode);
    bool ranked = tj_is_ranked(type);
    tj_form form = {stored, stored, .fill.f = prim == TJ_PRIM_MAX ? -INFINITY : NAN};
    if (!tj_is_real(type))
        form.fill.i = ranked ? tj_least_ranked(type, prim) : tj_type_min(type);
    folding f = begin_folding(l, window, &form, 1);
    f.ignores_repeats = true;
    tj_node *result = fold_taps(&f, ranked ? TJ_PRIM_MAX : prim, stored);
    end_folding(&f);
    tj_define(l, op->outputs[0], tj_yield(&f.x, ranked ? tj_unrank(&f.x, result, type, prim) : result));
}

void tj_lower_pool(tj_lowering *l, const tj_op *op)
{
    tj_window window = tj_window_of(op, op->attrs.kernel.at);
    window.unordered = true;
    (op->code == TJ_OP_AVG_POOL2D ? average : maximum)(l, op, &window);
}
