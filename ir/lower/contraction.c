/* Turns windows and weights into a register-tiled matrix product. */
#include "ir/lower/sliding.h"
#include <math.h>

/* Rows that do not lie at even steps need a pointer register each. */
enum { MAX_UNEVEN_ROWS = 8 };

/* Two multiplies and two loads a cycle, a multiply taking four: true of every core that we target. */
static double tile_cycles(const tj_machine *machine, const tj_contraction *c, int64_t rows, int64_t vectors)
{
    double multiplies = (double)(rows * vectors) / (c->operand == TJ_INT16 && !machine->word_dot ? 1.5 : 2);
    /* A vector of weights comes from further away than a broadcast does. */
    double loads = 0.5 * (double)rows + 1.2 * (double)vectors;
    double step = fmax(fmax(multiplies, loads), 4) + 0.15 * loads;
    return step * (double)tj_ceil_div(c->depth, c->group) + (double)(rows * (vectors + 1)) + 10;
}

double tj_choose_tile(const tj_machine *machine, tj_contraction *c, bool rows_are_even)
{
    int64_t lanes = tj_lanes(machine, c->operand == TJ_FP64 ? TJ_FP64 : TJ_INT32);
    int64_t spare = c->operand == TJ_INT16 && !machine->word_dot ? 2 : 1;
    bool pairs = c->group == TJ_MATRIX_GROUP;
    double best = INFINITY;
    for (int64_t vectors = 1; vectors <= tj_min(tj_ceil_div(c->columns, lanes), TJ_MAX_TILE_VECTORS);
         vectors++) {
        /* A pair of rows shares its registers, and the weights need twice as many. */
        int64_t fit = (machine->registers - spare) / vectors;
        int64_t most =
            tj_min(pairs ? (fit - 2) / 2 * 2 : fit - 1, rows_are_even ? TJ_MAX_TILE_ROWS : MAX_UNEVEN_ROWS);
        for (int64_t rows = 1; rows <= tj_min(most, c->rows); rows++) {
            int64_t tiles = tj_ceil_div(c->rows, rows) * tj_ceil_div(c->columns, vectors * lanes);
            double cycles =
                (double)tiles * tile_cycles(machine, c, pairs ? tj_round_up(rows, 2) : rows, vectors);
            if (cycles < best) {
                best = cycles;
                c->tile_rows = rows;
                c->tile_columns = vectors * lanes;
            }
        }
    }
    return best;
}

static void gather_weights(const tj_buffer *buffer, void *data)
{
    const tj_view *source = buffer->recipe;
    tj_layout_gather(data, source->buffer->data, &source->layout, tj_type_size(buffer->type));
}

/* Run-time weights that already lie as a tile wants them need no copy, unless they would be read many
 * times over from far apart. */
static bool use_in_place(tj_lowering *l, tj_contraction *c, tj_view weights, int64_t depth)
{
    int64_t strides[3];
    if (weights.buffer->data || c->group > 1 || c->columns % c->tile_columns ||
        !tj_layout_strides(&weights.layout, &(tj_shape){3, {c->batches, c->columns, depth}}, strides) ||
        strides[1] != 1 || (c->rows > 4 * c->tile_rows && depth * strides[2] * 8 > l->plan->machine.l2_bytes))
        return false;
    c->weights = (tj_view){weights.buffer, {weights.layout.offset}};
    tj_layout_push(&c->weights.layout, c->batches, strides[0]);
    tj_layout_push(&c->weights.layout, c->columns / c->tile_columns, c->tile_columns);
    tj_layout_push(&c->weights.layout, depth, strides[2]);
    return true;
}

/* Packs [batches, columns, taps, run] as [batches, panels, groups, tile_columns, group], padded with zeros.
 */
static void pack_weights(tj_lowering *l, tj_contraction *c, tj_view weights, const tj_form *form, int64_t run)
{
    int64_t taps = tj_layout_count(&c->taps), depth = taps * c->depth,
            panels = tj_ceil_div(c->columns, c->tile_columns);
    tj_border border = {{4, {c->batches, panels * c->tile_columns, taps, c->depth}},
                        {4, {c->batches, c->columns, taps, run}}};
    weights = tj_shape_equal(&border.whole, &border.box) ? tj_converted(l, weights, form)
                                                         : tj_padded(l, weights, form, &border);
    if (use_in_place(l, c, weights, depth))
        return;
    tj_layout order = tj_layout_line(c->batches * panels, c->tile_columns * depth);
    tj_layout_push(&order, depth / c->group, c->group);
    tj_layout_push(&order, c->tile_columns, depth);
    tj_layout_push(&order, c->group, 1);
    weights = tj_reorder(l, weights, &order);
    int64_t count = tj_layout_count(&order), row = c->tile_columns * c->group;
    if (weights.buffer->data) {
        tj_buffer *packed = tj_constant(l->plan, form->to, count, NULL, l->op->inputs[1]->name);
        packed->make = gather_weights;
        packed->recipe = tj_arena_copy(&l->plan->arena, &weights, sizeof weights);
        weights = tj_whole(packed);
    }
    c->weights = tj_dense(l, weights);
    c->weights.layout = (tj_layout){c->weights.layout.offset};
    tj_layout_push(&c->weights.layout, count / row, row);
}

tj_view tj_begin_contraction(tj_lowering *l, const tj_job *job, const tj_contraction *c,
                             const tj_product *product)
{
    tj_expr x = tj_begin(l, c->batches * c->rows * c->columns);
    x.kernel->contraction = tj_arena_copy(&l->plan->arena, c, sizeof *c);
    x.kernel->macs = x.kernel->count * tj_window_taps(&job->window) * job->window.channels;
    x.kernel->mac_type = product->input.from;
    tj_node *sum = tj_node_make(&x, (tj_node){TJ_PRIM_SUM, product->sum_type, .range = product->raw});
    if (product->correction.buffer) {
        tj_view correction = {product->correction.buffer, tj_layout_line(c->batches, c->columns)};
        tj_layout_push(&correction.layout, c->rows, 0);
        tj_layout_push(&correction.layout, c->columns, 1);
        sum = x_add(&x, sum, tj_read(&x, correction));
    }
    return tj_yield(&x, sum);
}

/* Estimates the direct method before anything is laid out for it. */
static double direct_cycles(const tj_machine *machine, const tj_job *job, tj_contraction c)
{
    c.depth = tj_window_taps(&job->window) * job->window.channels;
    return tj_choose_tile(machine, &c, false);
}

/* Threads that keep to their own rows, layer after layer, read only what they wrote themselves; but then each
 * of them reads all the weights. A line from another core's cache costs several from the shared one. */
static int64_t rows_in_part(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    enum { LEAST_ROWS = 24, REMOTE_COST = 4 };
    int64_t weights = c->columns * c->depth, activations = c->rows * (job->window.channels + c->columns);
    bool by_rows = c->batches == 1 && weights / REMOTE_COST <= activations;
    return tj_ceil_div(c->rows, by_rows ? tj_clamp(c->rows / LEAST_ROWS, 1, l->plan->options.threads) : 1);
}

static void choose_tiling(const tj_lowering *l, const tj_job *job, tj_contraction *c)
{
    tj_contraction part = *c;
    part.depth *= tj_layout_count(&c->taps);
    part.rows = c->part_rows = rows_in_part(l, job, &part);

    tj_choose_tile(&l->plan->machine, &part, tj_layout_part(&c->input.layout, 1, c->rows).rank <= 1);
    c->tile_rows = part.tile_rows;
    c->tile_columns = part.tile_columns;
}

tj_view tj_contract(tj_lowering *l, const tj_job *job)
{
    const tj_window *window = &job->window;
    tj_product product = tj_choose_product(l, job->weights, tj_window_taps(window) * window->channels, true);
    tj_contraction c = {job->batches, job->images_are_batches ? 1 : window->images, job->columns,
                        .operand = product.operand, product.group};
    for (int i = 0; i < window->rank; i++)
        c.rows *= window->axes[i].outputs;
    tj_view sums = tj_winograd_sums(l, job, &product, direct_cycles(&l->plan->machine, job, c));
    if (sums.buffer)
        return sums;

    bool deep = window->channels % TJ_MATRIX_GROUP == 0 || window->channels > 2 * TJ_MATRIX_GROUP;
    if (l->plan->machine.byte_matrix && c.operand == TJ_INT8 && c.rows > 1 && deep)
        c.group = TJ_MATRIX_GROUP;
    /* A run that is not whole groups is read past its end, against weights of zero. */
    product.input.slack = window->channels % c.group ? c.group : 0;
    tj_windows windows = tj_slide(l, job->input, window, &product.input);
    c.input = (tj_view){windows.corners.buffer, tj_layout_line(job->images_are_batches ? 1 : c.batches, 0)};
    tj_layout_append(&c.input.layout, &windows.corners.layout);
    /* Neighbouring taps join the channels in one run where they can, which shallow layers need. */
    c.taps = windows.taps;
    tj_layout_push(&c.taps, window->channels, 1);
    int64_t run = tj_layout_inner(&c.taps).stride == 1 ? c.taps.modes[--c.taps.rank].size : 1;
    c.depth = tj_round_up(run, c.group);

    choose_tiling(l, job, &c);
    pack_weights(l, &c, job->weights, &product.weights, run);
    return tj_begin_contraction(l, job, &c, &product);
}
