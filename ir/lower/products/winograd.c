/* Decides on Winograd's method, and on which of its forms. */
#include "ir/lower/products/cost.h"
#include "ir/lower/products/transforms.h"
#include <math.h>

/* The floats' error budget grows with the terms in a sum. With fewer, the transforms would use it up. */
constexpr int LEAST_TRANSFORMED_TERMS = 144;
constexpr int LEAST_PAIRED_DEPTH = 32;

static bool applies(const tj_lowering *l, const tj_job *job, const tj_product *direct)
{
    const tj_window *window = &job->window;
    const tj_tensor *weight_zp = l->op->inputs[l->op->input_count - 1];
    if ((l->op->code != TJ_OP_CONV2D && l->op->code != TJ_OP_CONV3D) || !job->weights.buffer->data)
        return false;
    for (int i = 0; i < window->rank; i++) {
        const tj_slide_axis *axis = &window->axes[i];
        if ((axis->outputs - 1) * axis->stride > axis->inputs + axis->taps) /* mostly padding */
            return false;
    }
    if (direct->operand == TJ_FP32)
        return !l->op->attrs.local_bound;
    bool bytes = direct->input.from == TJ_INT8 ||
                 tj_range_within(job->input.buffer->range, (tj_range){-UINT8_MAX, UINT8_MAX});
    return bytes && direct->weights.from == TJ_INT8 && direct->sum_type == TJ_INT32 && weight_zp->data &&
           !tj_entry(weight_zp, 0);
}

/* Sums wrap, and dividing them by a power of two afterwards costs that many of their 32 bits. */
static bool is_exact(const tj_contraction *c, const tj_product *product)
{
    const tj_transforms *axes = c->winograd->axes;
    int64_t limit = INT32_MAX >> __builtin_ctz((unsigned)(axes[0].divisor * axes[1].divisor));
    return c->depth % c->group == 0 && tj_range_within(product->sums, (tj_range){-limit, limit}) &&
           tj_transforms_fit(c);
}

/* One way to do it; c.winograd is to be w. */
typedef struct candidate {
    tj_contraction c;
    tj_winograd w;
    double cycles;
    bool found;
} candidate;

static void adopt(candidate *best, const candidate *way)
{
    *best = *way;
    best->c.winograd = &best->w;
}

/* Whether the methods that `way` now has are sound, and save anything. */
static bool is_allowed(const tj_job *job, const tj_product *product, const candidate *way)
{
    bool paired = way->c.multiplier == TJ_BY_PAIRS;
    if (paired && way->c.depth < LEAST_PAIRED_DEPTH)
        return false;
    /* The rounding of a column's own term is the same in every row, and TOSA limits the sum of all errors. Up
     * to here that sum's standard deviation, as measured, is a fifth of the limit. */
    double terms = (double)tj_window_terms(&job->window),
           most_rows = terms * terms * (tj_points(&way->w) > 1 ? 0.35 : 16);
    if (tj_is_scaled(&way->c) && (double)way->c.rows > most_rows)
        return false;
    if (tj_points(&way->w) == 1)
        return paired && product->operand == TJ_FP32;
    return product->operand == TJ_FP32 ? tj_window_terms(&job->window) >= LEAST_TRANSFORMED_TERMS
                                       : is_exact(&way->c, product);
}

/* The best of all pairs of methods for one multiplier, if it beats `best`. */
static void try_methods(const tj_lowering *l, const tj_job *job, const tj_product *product,
                        tj_multiplier multiplier, candidate *best)
{
    const tj_window *window = &job->window;
    const tj_slide_axis *axes = tj_last_axes(window);
    int64_t layers = tj_window_taps(window) / axes[0].taps / axes[1].taps;
    candidate way = {.found = true};
    way.c = (tj_contraction){.batches = 1,
                             .rows = tj_window_count(window),
                             .columns = job->columns,
                             .operand = product->operand,
                             .multiplier = multiplier,
                             .group = product->group,
                             .ways = 1};
    way.w = (tj_winograd){.height = axes[0].outputs, .width = axes[1].outputs};
    way.c.winograd = &way.w;
    for (int both = 0; both < TJ_METHODS * TJ_METHODS; both++) {
        if (!tj_make_transforms(both / TJ_METHODS, &axes[0], &way.c, &way.w.axes[0]) ||
            !tj_make_transforms(both % TJ_METHODS, &axes[1], &way.c, &way.w.axes[1]))
            continue;
        way.c.depth = layers * way.w.axes[0].phases * way.w.axes[1].phases * window->channels;
        way.w.run = window->channels * (axes[1].dilation == 1 ? way.w.axes[1].phases : 1);
        if (!is_allowed(job, product, &way))
            continue;
        way.cycles = tj_plan_winograd(l, job, &way.c, &way.w, 1);
        if (way.cycles < best->cycles)
            adopt(best, &way);
    }
}

/* The window whose outputs are sets of patches, and whose taps are all the inputs of a set. */
static tj_window window_of_sets(const tj_window *window, const tj_winograd *w)
{
    assert(window->rank >= 2);
    tj_window sets = *window;
    for (int i = 0; i < 2; i++) {
        tj_slide_axis *axis = &sets.axes[sets.rank - 2 + i];
        const tj_transforms *t = &w->axes[i];
        axis->outputs = tj_sets_along(t, axis->outputs);
        axis->taps = t->points * t->phases * t->spacing;
        axis->stride *= t->outputs * t->spacing;
        axis->dilation /= t->spacing;
    }
    return sets;
}

static void lay_out_input(tj_lowering *l, const tj_job *job, tj_form form, candidate *way)
{
    tj_window sets = window_of_sets(&job->window, &way->w);
    /* Slack also asks for a dense copy, in which a run's phases are neighbours. */
    int64_t run = way->w.run, lanes = tj_run_lanes(&l->plan->machine, &way->c);
    bool run_has_phases = run > sets.channels;
    form.slack = run_has_phases || run < lanes ? lanes : 0;
    tj_windows windows = tj_slide(l, job->input, &sets, &form);
    way->c.input = windows.corners;
    int64_t inner_taps = tj_window_taps(&sets);
    for (int i = 0; i < sets.rank; i++) {
        int64_t taps = sets.axes[i].taps;
        inner_taps /= taps;
        const tj_transforms *t = i < sets.rank - 2 ? nullptr : &way->w.axes[i - (sets.rank - 2)];
        int64_t phases = t ? t->phases : taps, spacing = t ? t->spacing : 1;
        int64_t step = taps > 1 ? tj_layout_at(&windows.taps, inner_taps) : 0;
        tj_layout_push(&way->c.input.layout, spacing, step);
        tj_layout_push(&way->c.taps, taps / phases / spacing, step * phases * spacing);
        tj_layout_push(&way->w.runs, i == sets.rank - 1 && run_has_phases ? 1 : phases, step);
        tj_layout_push(&way->w.window, job->window.axes[i].taps, step * spacing);
    }
    tj_layout_push(&way->w.window, sets.channels, 1);
}

/* Transformed bytes need 16 bits. */
static tj_product as_words(const tj_lowering *l, const tj_product *direct)
{
    tj_product product = {.operand = TJ_INT16, .group = 2, .sum_type = TJ_INT32};
    product.raw = product.sums = direct->sums;
    product.input = (tj_form){direct->input.from, TJ_INT16, l->op->inputs[3]};
    product.weights = (tj_form){TJ_INT8, TJ_INT8};
    return product;
}

tj_view tj_winograd_sums(tj_lowering *l, const tj_job *job, const tj_product *direct, double direct_cycles)
{
    if (!applies(l, job, direct))
        return (tj_view){};
    bool real = direct->operand == TJ_FP32;
    tj_product product = real ? *direct : as_words(l, direct);
    candidate unpaired = {.cycles = l->plan->options.full_effort ? INFINITY : direct_cycles}, best;
    try_methods(l, job, &product, TJ_BY_LANES, &unpaired);
    adopt(&best, &unpaired);
    if (l->plan->machine.spare_adders)
        try_methods(l, job, &product, TJ_BY_PAIRS, &best);
    if (!best.found)
        return (tj_view){};

    /* Judging floats takes a pass over them, so it comes last. */
    tj_view weights = tj_dense(l, tj_converted(l, job->weights, &product.weights));
    if (real && tj_has_whole_weights(l, job, weights))
        return (tj_view){};
    const float *sizes = tj_is_scaled(&best.c) ? tj_pairable_sizes(l, job, &best.c, weights) : nullptr;
    if (tj_is_scaled(&best.c) && !sizes)
        adopt(&best, &unpaired);
    if (!best.found)
        return (tj_view){};
    tj_plan_winograd(l, job, &best.c, &best.w, l->plan->options.threads);
    lay_out_input(l, job, product.input, &best);
    best.w.plain_weights = real && tj_points(&best.w) > 1 ? weights : (tj_view){};
    best.c.winograd = tj_arena_copy(&l->plan->arena, &best.w, sizeof best.w);
    best.c.weights = tj_transform_weights(l, job, &best.c, weights, sizes);
    return tj_begin_contraction(l, job, &best.c, &product);
}
