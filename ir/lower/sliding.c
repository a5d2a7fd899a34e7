/* Lays an input out so that sliding a window over it takes no bounds tests. */
#include "ir/lower/sliding.h"

tj_window tj_window_of(const tj_op *op, const int64_t *taps)
{
    const tj_shape *in = &op->inputs[0]->shape, *out = &op->outputs[0]->shape;
    const tj_attrs *attrs = &op->attrs;
    tj_window window = {.images = in->dims[0], .channels = in->dims[in->rank - 1], .rank = in->rank - 2};
    for (int i = 0; i < window.rank; i++)
        window.axes[i] = (tj_slide_axis){.inputs = in->dims[1 + i],
                                         .outputs = out->dims[1 + i],
                                         .taps = taps[i],
                                         .stride = attrs->stride.at[i],
                                         .dilation = attrs->dilation.count ? attrs->dilation.at[i] : 1,
                                         .before = attrs->pad.at[2 * i]};
    return window;
}

int64_t tj_window_taps(const tj_window *window)
{
    int64_t taps = 1;
    for (int i = 0; i < window->rank; i++)
        taps *= window->axes[i].taps;
    return taps;
}

int64_t tj_window_count(const tj_window *window)
{
    int64_t count = window->images;
    for (int i = 0; i < window->rank; i++)
        count *= window->axes[i].outputs;
    return count;
}

static int64_t inputs_of(const tj_slide_axis *axis)
{
    return axis->inputs;
}

/* The positions that the windows span, padding included. */
static int64_t span_of(const tj_slide_axis *axis)
{
    return tj_max(tj_axis_reach(axis), axis->before + axis->inputs);
}

static tj_shape shape_of(const tj_window *window, int64_t (*size)(const tj_slide_axis *))
{
    tj_shape shape = {window->rank + 2, {window->images}};
    for (int i = 0; i < window->rank; i++)
        shape.dims[1 + i] = size(&window->axes[i]);
    shape.dims[shape.rank - 1] = window->channels;
    return shape;
}

/* Where one tap steps over inputs, takes only those that it reads. */
static tj_view skip_unread(tj_lowering *l, tj_view input, tj_window *window)
{
    for (int i = 0; i < window->rank; i++) {
        tj_slide_axis *axis = &window->axes[i];
        if (axis->taps > 1 || axis->stride == 1 || span_of(axis) > axis->inputs)
            continue;
        tj_shape shape = shape_of(window, inputs_of);
        int64_t strides[TJ_MAX_RANK];
        input = tj_strided(l, input, &shape, strides);
        input.layout = (tj_layout){input.layout.offset};
        shape.dims[1 + i] = axis->inputs = axis->outputs;
        strides[1 + i] *= axis->stride;
        axis->stride = 1;
        for (int j = 0; j < shape.rank; j++)
            tj_layout_push(&input.layout, shape.dims[j], strides[j]);
    }
    return input;
}

/* An axis laid out either as it is, padded, or window after window. */
typedef struct unrolled {
    tj_slide_axis axis;
    int64_t taps;   /* kept for each window, or 0 if the axis is only padded */
    int64_t stride; /* between its inputs in memory */
} unrolled;

/* A huge pad or dilation leaves most of the span unread; then listing the windows is smaller. Returns the
 * taps to list for each, or 0. */
static int64_t taps_to_list(const tj_window *window, const tj_slide_axis *axis)
{
    int64_t taps = window->unordered ? tj_min(axis->taps, axis->inputs) : axis->taps;
    bool mostly_unread = span_of(axis) / 4 > tj_max(axis->inputs, axis->outputs * taps);
    bool mostly_padding = taps * 4 < axis->taps;
    return mostly_unread || mostly_padding ? taps : 0;
}

/* The offset of the input at a position, or -1 for padding. */
static tj_scalar source_at(const void *context, int64_t position)
{
    const unrolled *u = context;
    const tj_slide_axis *axis = &u->axis;
    int64_t at = position - axis->before;
    if (u->taps) {
        int64_t first = position / u->taps * axis->stride - axis->before;
        at = (u->taps < axis->taps ? tj_max(first, 0) : first) + position % u->taps * axis->dilation;
        at = at > first + (axis->taps - 1) * axis->dilation ? -1 : at;
    }
    return (tj_scalar){.i = at < 0 || at >= axis->inputs ? -1 : at * u->stride};
}

/* Copies the input, padding included, with some axes listed window by window; `window` is changed to suit. */
static tj_view list_windows(tj_lowering *l, tj_view input, tj_window *window, const tj_form *form)
{
    tj_view source = tj_dense(l, tj_converted(l, input, form));
    tj_shape before = shape_of(window, inputs_of);
    unrolled axes[3];
    for (int i = 0; i < window->rank; i++) {
        tj_slide_axis *axis = &window->axes[i];
        int64_t taps = taps_to_list(window, axis);
        axes[i] = (unrolled){*axis, taps, tj_shape_step(&before, 1 + i)};
        if (taps) {
            axis->taps = axis->stride = taps;
            axis->dilation = 1;
        }
        axis->inputs = taps ? axis->outputs * taps : span_of(axis);
        axis->before = 0;
    }
    tj_shape shape = shape_of(window, inputs_of);
    tj_expr x = tj_begin(l, tj_shape_count(&shape));
    tj_node *offset = x_int(&x, tj_offset_type(source.buffer), 0), *inside = x_int(&x, TJ_BOOL, 1);
    for (int i = 0; i < window->rank; i++) {
        tj_node *part = tj_read(&x, tj_tabulate(l, offset->type, &shape, 1 + i, source_at, &axes[i]));
        inside = x_and(&x, inside, x_ge_k(&x, part, 0));
        offset = x_add(&x, offset, x_max_k(&x, part, 0));
    }
    tj_layout images = {source.layout.offset};
    tj_layout_push(&images, window->images, tj_shape_step(&before, 0));
    tj_layout_push(&images, tj_shape_step(&shape, 0) / window->channels, 0);
    tj_layout_push(&images, window->channels, 1);
    tj_node *value = tj_lookup(&x, source.buffer, &images, form->to, offset);
    return tj_yield(&x, x_select(&x, inside, value, x_const(&x, form->to, form->fill)));
}

static bool needs_listing(const tj_window *given, const tj_window *window)
{
    for (int i = 0; i < window->rank; i++)
        if (taps_to_list(given, &given->axes[i]) && span_of(&window->axes[i]) > window->axes[i].inputs)
            return true;
    return false;
}

/* The input in `form`, with its padding and with consecutive channels; a copy unless it is all that already.
 */
static tj_view pad(tj_lowering *l, tj_view input, const tj_window *window, const tj_form *form,
                   int64_t *strides)
{
    tj_border border = {.whole = shape_of(window, span_of), .box = shape_of(window, inputs_of)};
    for (int i = 0; i < window->rank; i++)
        border.start[1 + i] = window->axes[i].before;
    bool unchanged = !tj_form_changes(form) && !form->slack && tj_shape_equal(&border.whole, &border.box);
    if (unchanged && tj_layout_strides(&input.layout, &border.box, strides) &&
        (window->channels == 1 || strides[window->rank + 1] == 1))
        return input;
    return tj_strided(l, tj_padded(l, input, form, &border), &border.whole, strides);
}

tj_windows tj_slide(tj_lowering *l, tj_view input, const tj_window *given, const tj_form *form)
{
    tj_window window = *given;
    tj_form rest = *form; /* what is still to be done to the input */
    input = skip_unread(l, input, &window);
    if (needs_listing(given, &window)) {
        input = list_windows(l, input, &window, form);
        rest = (tj_form){.from = form->to, .to = form->to, .slack = form->slack};
    }
    int64_t strides[TJ_MAX_RANK];
    input = pad(l, input, &window, &rest, strides);
    tj_windows windows = {.corners = {input.buffer, {.offset = input.layout.offset}}};
    tj_layout_push(&windows.corners.layout, window.images, strides[0]);
    for (int i = 0; i < window.rank; i++) {
        const tj_slide_axis *axis = &window.axes[i];
        tj_layout_push(&windows.corners.layout, axis->outputs, strides[1 + i] * axis->stride);
        tj_layout_push(&windows.taps, axis->taps, strides[1 + i] * axis->dilation);
    }
    return windows;
}
