/* Turns windows and weights into a register-tiled matrix product. */
#include "ir/lower/sliding.h"
#include <math.h>

/* Rows that do not lie at even steps need a pointer register each. */
enum { MAX_UNEVEN_ROWS = 8 };
enum { FEW_REGISTERS = 16, MATRIX_GROUP = 8, L1_BYTES = 32 * 1024 };

/* Setting a register of sums down in memory takes as long as two multiplies, which a shallow layer notices.
 * It is worth the code of a RESCALE for every row, if there are registers left for one. */
static bool keeps_sums(const tj_machine *machine, const tj_contraction *c, int64_t sums)
{
    enum { SHALLOW = 32, EPILOGUE_REGISTERS = 12 };
    return !tj_is_real(c->operand) && !c->winograd && c->depth / c->group <= SHALLOW &&
           sums <= machine->registers - EPILOGUE_REGISTERS;
}

/* Two multiplies and two loads a cycle, a multiply taking four: true of every core that we target. */
static double tile_cycles(const tj_machine *machine, const tj_contraction *c, int64_t rows, int64_t vectors)
{
    rows = c->multiplier == TJ_BY_MATRIX ? tj_round_up(rows, 2) : rows;
    double rate = c->multiplier == TJ_BY_PAIRS                   ? 2.85
                  : c->operand == TJ_INT16 && !machine->word_dot ? 1.5
                                                                 : 2;
    rate = c->operand == TJ_INT16 && machine->splits_words ? 1 : rate;
    /* A broadcast comes from the first cache. So do the weights if they are few; else from the second. */
    bool near = c->depth * c->columns * (int64_t)tj_type_size(c->operand) <= L1_BYTES;
    double sums = (double)(rows * vectors),
           loads = fmax(0.5 * (double)(rows + vectors),
                        near ? 0 : 2.5 * (double)vectors * machine->vector_bytes / 64);
    double step = fmax(fmax(sums / rate, loads), c->multiplier == TJ_BY_PAIRS ? 5.3 : 4) +
                  0.08 * (double)rows + (near ? 0.08 : 0.25) * (double)vectors;
    return step * (double)tj_ceil_div(c->depth, c->group) +
           (keeps_sums(machine, c, rows * vectors) ? 0 : sums) + (double)rows + 10;
}

/* The rows whose sums fit in registers beside the weights and a few values in passing. */
static int64_t most_rows(const tj_machine *machine, const tj_contraction *c, int64_t vectors)
{
    int64_t spare = c->multiplier == TJ_BY_PAIRS ? 4 : c->operand == TJ_INT16 && !machine->word_dot ? 2 : 1;
    bool split = c->multiplier != TJ_BY_LANES || (c->operand == TJ_INT16 && machine->splits_words);
    int64_t rows = (machine->registers - spare) / vectors - (split ? 2 : 1);
    return c->multiplier == TJ_BY_MATRIX ? rows / 2 * 2 : rows;
}

double tj_choose_tile(const tj_machine *machine, tj_contraction *c, bool rows_are_even)
{
    int64_t width = tj_lanes(machine, c->operand == TJ_FP64 ? TJ_FP64 : TJ_INT32) / c->ways;
    int64_t limit = tj_min(c->rows, rows_are_even ? TJ_MAX_TILE_ROWS : MAX_UNEVEN_ROWS);
    double best = INFINITY;
    for (int64_t vectors = 1; vectors <= tj_min(tj_ceil_div(c->columns, width), TJ_MAX_TILE_VECTORS);
         vectors++) {
        for (int64_t rows = 1; rows <= tj_min(most_rows(machine, c, vectors), limit); rows++) {
            int64_t tiles = tj_ceil_div(c->rows, rows) * tj_ceil_div(c->columns, vectors * width);
            double cycles = (double)tiles * tile_cycles(machine, c, rows, vectors);
            if (cycles < best) {
                best = cycles;
                c->tile_rows = rows;
                c->tile_columns = vectors * width;
                c->keeps_sums = keeps_sums(machine, c, rows * vectors);
            }
        }
    }
    return best;
}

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

double tj_with_weights(const tj_lowering *l, double cycles, int64_t bytes, int64_t readings)
{
    /* Bytes a cycle: for one core from the shared cache, for one from memory, and for all of them from
     * memory. */
    static const double shared = 20, one = 9, all = 36;
    const tj_machine *machine = &l->plan->machine;
    bool cached = l->plan->constant_bytes * 4 <= (double)machine->l3_bytes;
    double waiting = (double)bytes / (cached ? shared : fmin(one, all / l->plan->options.threads));
    waiting += bytes > machine->l2_bytes ? (double)(bytes * (readings - 1)) / shared : 0;
    return fmax(cycles, waiting) + fmin(cycles, waiting) / 4;
}

/* Threads that keep to their own rows, layer after layer, read only what they wrote themselves; but then each
 * of them reads all the weights. A line from another core's cache costs several from the shared one. */
bool tj_shares_by_rows(const tj_job *job, int64_t rows, int64_t weights)
{
    enum { REMOTE_COST = 4 };
    return job->batches == 1 && weights / REMOTE_COST <= rows * (job->window.channels + job->columns);
}

static int64_t rows_in_part(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    enum { LEAST_ROWS = 24 };
    bool by_rows = tj_shares_by_rows(job, c->rows, c->columns * c->depth);
    return tj_ceil_div(c->rows, by_rows ? tj_clamp(c->rows / LEAST_ROWS, 1, l->plan->options.threads) : 1);
}

/* Such a product gets the direct method and a small tile, which are the quickest to prepare. */
static bool is_fleeting(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    double sums = (double)(c->batches * c->rows * c->columns);
    return !l->cycle &&
           tj_is_fleeting(l->plan, sums * (double)(tj_window_terms(&job->window)) / (double)c->group);
}

/* A column's lanes must be added together at the end, so sharing it out has to save more than that costs. */
static double choose_tiling(const tj_lowering *l, const tj_job *job, tj_contraction *c)
{
    tj_machine own = l->plan->machine, *machine = &own;
    if (is_fleeting(l, job, c))
        own.registers = FEW_REGISTERS;
    tj_contraction part = *c;
    part.depth *= tj_layout_count(&c->taps);
    part.rows = c->part_rows = rows_in_part(l, job, &part);
    bool even = tj_layout_part(&c->input.layout, 1, c->rows).rank <= 1;
    /* Run-time weights are easier to pack, or to use where they are, without ways. */
    bool lies_along_depth = job->weights.buffer->data || tj_layout_inner(&job->weights.layout).stride == 1;
    bool ways_allowed = c->multiplier == TJ_BY_LANES && c->operand != TJ_FP64 && lies_along_depth;
    double least = INFINITY;
    do {
        double folding = (double)(part.rows * part.columns * (part.ways - 1)) / tj_lanes(machine, TJ_INT32);
        double cycles = tj_choose_tile(machine, &part, even) + 1.5 * folding;
        if (cycles < 0.95 * least) {
            least = cycles;
            c->tile_rows = part.tile_rows;
            c->tile_columns = part.tile_columns;
            c->keeps_sums = part.keeps_sums;
            c->group = part.group;
            c->ways = part.ways;
        }
        part.group *= 2;
        part.ways *= 2;
    } while (ways_allowed && c->depth % part.group == 0 && part.ways <= tj_lanes(machine, TJ_INT32));
    return least * (double)c->rows / (double)part.rows;
}

/* Estimates the direct method before anything is laid out for it. */
static double direct_cycles(const tj_lowering *l, const tj_job *job, tj_contraction c)
{
    c.depth = tj_round_up(tj_window_terms(&job->window), c.group);
    c.input.layout = tj_layout_line(c.rows, 1);
    double cycles = choose_tiling(l, job, &c);
    return tj_with_weights(l, cycles, c.depth * c.columns * (int64_t)tj_type_size(c.operand), 1);
}

/* The sums by some method that beats the direct one; else no buffer. */
static tj_view cleverer_sums(tj_lowering *l, const tj_job *job, const tj_product *product, tj_contraction c)
{
    double direct = direct_cycles(l, job, c);
    tj_view sums = tj_winograd_sums(l, job, product, direct);
    return sums.buffer ? sums : tj_word_sums(l, job, product, direct);
}

tj_view tj_contract(tj_lowering *l, const tj_job *job)
{
    tj_view thin = tj_thin_sums(l, job);
    if (thin.buffer)
        return thin;
    const tj_window *window = &job->window;
    int64_t depth = tj_window_terms(window);
    tj_product product = tj_choose_product(l, job->input, job->weights, depth,
                                           job->columns >= 32 ? TJ_BYTES_ALWAYS : TJ_BYTES_IF_SIMPLE);
    tj_contraction c = {job->batches,
                        tj_window_count(window) / (job->images_are_batches ? window->images : 1),
                        job->columns,
                        .operand = product.operand,
                        TJ_BY_LANES,
                        product.group,
                        1};

    tj_view sums = is_fleeting(l, job, &c) ? (tj_view){0} : cleverer_sums(l, job, &product, c);
    if (sums.buffer)
        return sums;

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
    /* Neighbouring taps join the channels in one run where they can, which shallow layers need. */
    c.taps = windows.taps;
    tj_layout_push(&c.taps, window->channels, 1);
    tj_view all_taps = c.input;
    tj_layout_append(&all_taps.layout, &c.taps);
    tj_correct_bytes(l, &product, all_taps, job->weights, depth);
    int64_t run = tj_layout_inner(&c.taps).stride == 1 ? c.taps.modes[--c.taps.rank].size : 1;
    c.depth = tj_round_up(run, c.group);

    choose_tiling(l, job, &c);
    tj_pack_weights(l, &c, job->weights, &product.weights, run);
    return tj_begin_contraction(l, job, &c, &product);
}
