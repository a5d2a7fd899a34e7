/* Begins a map over windows, and reads its taps: from a padded copy of the input, or where they lie. */
#include "ir/lower/window.h"

bool tj_is_dear_to_convert(const tj_window *window, tj_type from, tj_type to)
{
    int64_t covering = tj_window_taps(window) / window->axes[0].stride / window->axes[1].stride;
    if (tj_type_size(from) == 1 && tj_is_real(to))
        return covering > 2 * 2;
    return covering > (from == TJ_FP16 ? 5 * 5 : 3 * 3);
}

/* The padding that the last window reaches into; negative if it stops short of the input's end. */
static int64_t padding_after(const tj_slide_axis *axis)
{
    return tj_axis_reach(axis) - axis->before - axis->inputs;
}

/* What tap_in_place needs: a dense input, offsets that fit an int32, and a known value for the padding. */
static bool can_read_in_place(tj_view input, const tj_window *window, const tj_form *form)
{
    for (int i = 0; i < window->rank; i++) {
        const tj_slide_axis *axis = &window->axes[i];
        if (tj_max(axis->before, padding_after(axis)) > axis->inputs)
            return false;
    }
    return tj_layout_is_dense(&input.layout) && input.buffer->count <= INT32_MAX / 4 &&
           tj_window_taps(window) <= TJ_MAX_WRITTEN_OUT && (!form->zero_point || form->zero_point->data);
}

/* The kernel that makes an input pads and converts it for nothing. One that no kernel makes would have to be
 * copied, which takes longer than finding each tap where it lies, if a tap is a vector of channels. */
static bool pays_to_read_in_place(const tj_plan *plan, const tj_buffer *input, const tj_window *window,
                                  const tj_form *form)
{
    constexpr int LARGE = 1 << 15;
    bool is_large = input->count >= LARGE || plan->options.full_effort;
    if (input->writer || input->data || !is_large || window->channels < tj_lanes(&plan->machine, input->type))
        return false;
    if (tj_form_changes(form))
        return !tj_is_dear_to_convert(window, form->from, form->to);
    for (int i = 0; i < window->rank; i++)
        if (window->axes[i].before > 0 || padding_after(&window->axes[i]) > 0)
            return true;
    return false;
}

/* The outputs of one window. */
static int64_t pixel_size(const tj_window_map *map)
{
    return map->window->channels * map->copies;
}

tj_window_map tj_begin_windows(tj_lowering *l, const tj_window *window, const tj_form *form, int64_t copies)
{
    tj_view input = tj_view_of(l, l->op->inputs[0]);
    tj_window_map map = {.window = window, .form = form, .copies = copies, .input = input};
    map.in_place = copies == 1 && can_read_in_place(input, window, form) &&
                   pays_to_read_in_place(l->plan, input.buffer, window, form);
    if (!map.in_place)
        map.padded = tj_slide(l, input, window, form);
    int64_t taps = map.in_place ? tj_window_taps(window) : tj_layout_count(&map.padded.taps);
    map.written = taps <= TJ_MAX_WRITTEN_OUT ? taps : 1;
    map.reduced = taps / map.written;

    map.x = tj_begin(l, tj_count(l->op->outputs[0]) * map.reduced);
    tj_kernel *kernel = map.x.kernel;
    const tj_slide_axis *across = &window->axes[1];
    if (map.reduced > 1) {
        kernel->reduce_step = pixel_size(&map);
        kernel->reduce_size = taps;
        map.x.shape = nullptr;
    } else if (across->taps > across->stride && across->outputs > 1) {
        kernel->slide_step = pixel_size(&map);
        kernel->slide_size = across->outputs;
    }
    return map;
}

void tj_end_windows(tj_window_map *map)
{
    tj_expr *x = &map->x;
    int64_t pixel = pixel_size(map);
    x->order = tj_layout_line(x->kernel->count / map->reduced / pixel, pixel);
    tj_layout_push(&x->order, map->reduced, 0);
    tj_layout_push(&x->order, pixel, 1);
    tj_enter(x, x->op);
}

/* How far a tap of each window lies outside the input, along one axis; `first` is where the first one's is.
 */
static tj_node *overshoot(tj_window_map *map, int along, int64_t first)
{
    tj_expr *x = &map->x;
    const tj_slide_axis *axis = &map->window->axes[along];
    int64_t last = first + (axis->outputs - 1) * axis->stride, last_input = axis->inputs - 1;
    if (first >= 0 && last <= last_input)
        return x_int(x, TJ_INT32, 0);
    int64_t inner = map->window->channels * (along == 0 ? map->window->axes[1].outputs : 1);
    tj_layout positions = tj_layout_line(x->kernel->count / axis->outputs / inner, 0);
    tj_layout_push(&positions, axis->outputs, axis->stride);
    tj_layout_push(&positions, inner, 0);
    positions.offset = first;
    return tj_node_make(x, (tj_node){TJ_PRIM_OVERSHOOT, TJ_INT32, .value.i = last_input,
                                     .layout = tj_intern(x->plan, &positions),
                                     .range = {tj_min(first, 0), tj_max(last - last_input, 0)}});
}

/* The stored value that `form` turns into its padding. */
static int64_t stored_padding(const tj_form *form)
{
    if (tj_type_is_float(form->from))
        return 0;
    return (form->fill.i ^ (form->flips ? INT8_MIN : 0)) + tj_known_zero_point(form);
}

/* A tap on the padding loads the nearest element instead, and then replaces it. */
static tj_node *tap_in_place(tj_window_map *map, int64_t tap)
{
    tj_expr *x = &map->x;
    const tj_window *window = map->window;
    const tj_slide_axis *axes = window->axes;
    int64_t tap_along[] = {tap / axes[1].taps, tap % axes[1].taps};
    int64_t strides[] = {axes[1].inputs * window->channels, window->channels};

    tj_layout layout = {.offset = map->input.layout.offset};
    tj_layout_push(&layout, window->images, axes[0].inputs * strides[0]);
    tj_node *to_nearest = x_int(x, TJ_INT32, 0), *outside = to_nearest;
    for (int i = 0; i < 2; i++) {
        int64_t first = tap_along[i] * axes[i].dilation - axes[i].before;
        tj_layout_push(&layout, axes[i].outputs, axes[i].stride * strides[i]);
        layout.offset += first * strides[i];
        tj_node *excess = overshoot(map, i, first);
        to_nearest = x_add(x, to_nearest, x_mul_k(x, excess, -strides[i]));
        outside = x_or(x, outside, excess);
    }
    tj_layout_push(&layout, window->channels, 1);

    tj_node *value = tj_lookup(x, map->input.buffer, &layout, map->input.buffer->type, to_nearest);
    if (!map->ignores_repeats)
        value = x_select(x, x_eq_k(x, outside, 0), value, x_int(x, value->type, stored_padding(map->form)));
    return tj_in_form(x, value, map->form, x_int(x, TJ_INT8, tj_known_zero_point(map->form)));
}

tj_node *tj_input_tap(tj_window_map *map, int64_t tap)
{
    if (map->in_place)
        return tap_in_place(map, tap);
    tj_view view = map->padded.corners;
    if (map->reduced > 1)
        tj_layout_append(&view.layout, &map->padded.taps);
    view.layout.offset += tj_layout_at(&map->padded.taps, tap);
    tj_layout_push(&view.layout, map->window->channels, 1);
    tj_layout_push(&view.layout, map->copies, 0);
    return tj_read(&map->x, view);
}

tj_node *tj_weight_tap(tj_window_map *map, tj_view weights, int64_t tap)
{
    int64_t run = pixel_size(map) * map->reduced;
    tj_layout layout = tj_layout_along(map->x.kernel->count / run, run, 1);
    layout.offset = weights.layout.offset + tap * run;
    return tj_read(&map->x, (tj_view){weights.buffer, layout});
}
