/* Turns windows and weights into a register-tiled matrix product. */
#include "ir/lower/products/cost.h"

constexpr int MATRIX_GROUP = 8;

tj_view tj_begin_contraction(tj_lowering *l, const tj_job *job, const tj_contraction *c,
                             const tj_product *product)
{
    tj_expr x = tj_begin(l, c->batches * c->rows * c->columns);
    x.kernel->contraction = tj_arena_copy(&l->plan->arena, c, sizeof *c);
    x.kernel->macs = x.kernel->count * tj_window_terms(&job->window);
    x.kernel->mac_type = product->input.from;
    tj_node *sum = tj_node_make(&x, (tj_node){TJ_PRIM_SUM, product->sum_type, .range = product->raw});
    tj_layout columns = tj_layout_line(c->batches, c->columns),
              rows = tj_layout_along(1, c->batches * c->rows, c->columns);
    tj_layout_push(&columns, c->rows, 0);
    tj_layout_push(&columns, c->columns, 1);
    if (product->row_correction.buffer)
        sum = x_add(&x, sum, tj_read(&x, (tj_view){product->row_correction.buffer, rows}));
    if (product->correction.buffer)
        sum = x_add(&x, sum, tj_read(&x, (tj_view){product->correction.buffer, columns}));
    return tj_yield(&x, sum);
}

/* The sums by some method that beats the direct one; else no buffer. */
static tj_view cleverer_sums(tj_lowering *l, const tj_job *job, const tj_product *product, tj_contraction c)
{
    double direct = tj_direct_cycles(l, job, c);
    tj_view sums = tj_winograd_sums(l, job, product, direct);
    return sums.buffer ? sums : tj_word_sums(l, job, product, direct);
}

/* Neighbouring taps join the channels in one run where they can, which shallow layers need. */
static int64_t take_inner_run(tj_layout *taps)
{
    tj_mode inner = tj_layout_inner(taps);
    if (inner.stride != 1)
        return 1;
    taps->rank--;
    return inner.size;
}

static tj_view direct_sums(tj_lowering *l, const tj_job *job, tj_product product, tj_contraction c)
{
    const tj_window *window = &job->window;
    bool deep = window->channels % MATRIX_GROUP == 0 || window->channels > 2 * MATRIX_GROUP;
    if (l->plan->machine.byte_matrix && c.operand == TJ_INT8 && c.rows > 1 && deep) {
        c.multiplier = TJ_BY_MATRIX;
        c.group = MATRIX_GROUP;
    }
    /* A run that is not whole groups is read past its end, against weights of zero. */
    product.input.slack = window->channels % c.group ? c.group : 0;
    tj_windows windows = tj_slide(l, job->input, window, &product.input);
    c.input = (tj_view){windows.corners.buffer, tj_layout_line(job->images_are_batches ? 1 : c.batches, 0)};
    tj_layout_append(&c.input.layout, &windows.corners.layout);
    c.taps = windows.taps;
    tj_layout_push(&c.taps, window->channels, 1);
    tj_view all_taps = c.input;
    tj_layout_append(&all_taps.layout, &c.taps);
    tj_correct_bytes(l, &product, all_taps, job->weights, tj_window_terms(window));
    int64_t run = take_inner_run(&c.taps);
    c.depth = tj_round_up(run, c.group);

    tj_plan_direct(l, job, &c);
    tj_pack_weights(l, &c, job->weights, &product.weights, run);
    return tj_begin_contraction(l, job, &c, &product);
}

tj_view tj_contract(tj_lowering *l, const tj_job *job)
{
    /* So many columns pay for corrections that are found at run time. */
    constexpr int MANY_COLUMNS = 32;
    tj_view thin = tj_thin_sums(l, job);
    if (thin.buffer)
        return thin;
    const tj_window *window = &job->window;
    tj_product product =
        tj_choose_product(l, job->input, job->weights, tj_window_terms(window),
                          job->columns >= MANY_COLUMNS ? TJ_BYTES_ALWAYS : TJ_BYTES_IF_SIMPLE);
    tj_contraction c = {.batches = job->batches,
                        .rows = tj_window_count(window) / (job->images_are_batches ? window->images : 1),
                        .columns = job->columns,
                        .operand = product.operand,
                        .multiplier = TJ_BY_LANES,
                        .group = product.group,
                        .ways = 1};
    tj_view sums = tj_job_is_fleeting(l, job, &c) ? (tj_view){} : cleverer_sums(l, job, &product, c);
    return sums.buffer ? sums : direct_sums(l, job, product, c);
}
