#include "ir/lower/products/cost.h"
#include <math.h>

/* Rows that do not lie at even steps need a pointer register each. */
constexpr int MAX_UNEVEN_ROWS = 8;
constexpr int FEW_REGISTERS = 16;
constexpr int L1_BYTES = 32 * 1024;

/* ---- Tiles ---- */

/* Setting a register of sums down in memory takes as long as two multiplies, which a shallow layer notices.
 * It is worth the code of a RESCALE for every row, if there are registers left for one. */
static bool may_keep_sums(const tj_machine *machine, const tj_contraction *c, int64_t sums)
{
    constexpr int SHALLOW = 32;
    constexpr int EPILOGUE_REGISTERS = 12;
    return !tj_is_real(c->operand) && !c->winograd && c->depth / c->group <= SHALLOW &&
           sums <= machine->registers - EPILOGUE_REGISTERS;
}

static bool adds_apart(const tj_machine *machine, const tj_contraction *c)
{
    return c->operand == TJ_INT16 && !machine->word_dot;
}

/* Every core that we target has two multipliers; pairs make them worth nearly three. Where each multiply
 * needs an add as well, the limit is four instructions a cycle, loads included. */
static double multiply_cycles(const tj_machine *machine, const tj_contraction *c, double rows, double vectors)
{
    if (c->operand == TJ_INT16 && machine->splits_words)
        return rows * vectors;
    if (adds_apart(machine, c))
        return (2 * rows * vectors + rows + vectors) / 4;
    return rows * vectors / (c->multiplier == TJ_BY_PAIRS ? 2.85 : 2);
}

/* For one group of the depth. The fractions are fitted to measurements. */
static double step_cycles(const tj_machine *machine, const tj_contraction *c, double rows, double vectors)
{
    constexpr double near_load = 0.5;
    constexpr double far_line = 2.5;
    constexpr double near_extra = 0.08;
    constexpr double far_extra = 0.25;
    /* A broadcast comes from the first cache. So do the weights if they are few; else from the second. */
    bool near = c->depth * c->columns * (int64_t)tj_type_size(c->operand) <= L1_BYTES;
    double far_loads = near ? 0 : far_line * vectors * machine->vector_bytes / TJ_CACHE_LINE;
    double loads = fmax(near_load * (rows + vectors), far_loads);
    double latency = c->multiplier == TJ_BY_PAIRS ? 5.3 : 4.4;
    double slowest = fmax(fmax(multiply_cycles(machine, c, rows, vectors), loads), latency);
    return slowest + near_extra * rows + (near ? near_extra : far_extra) * vectors;
}

static double tile_cycles(const tj_machine *machine, const tj_contraction *c, int64_t rows, int64_t vectors)
{
    constexpr int START_CYCLES = 10;
    rows = c->multiplier == TJ_BY_MATRIX ? tj_round_up(rows, 2) : rows;
    double steps =
        step_cycles(machine, c, (double)rows, (double)vectors) * (double)tj_ceil_div(c->depth, c->group);
    int64_t stores = may_keep_sums(machine, c, rows * vectors) ? 0 : rows * vectors;
    return steps + (double)stores + (double)rows + START_CYCLES;
}

/* What narrow rows lose if the tile keeps them from being finished together. */
static double box_cycles(const tj_machine *machine, tj_contraction c, int64_t rows, int64_t columns)
{
    constexpr int BOX_CYCLES = 3;
    c.tile_columns = columns;
    int64_t boxes = rows / tj_rows_together(machine, &c, rows);
    return c.winograd
               ? 0
               : BOX_CYCLES * ((double)boxes - (double)rows / (double)tj_rows_together(machine, &c, 0));
}

/* The rows whose sums fit in registers beside the weights and a few values in passing. */
static int64_t most_rows(const tj_machine *machine, const tj_contraction *c, int64_t vectors)
{
    int64_t spare = c->multiplier == TJ_BY_PAIRS ? 4 : 1 + adds_apart(machine, c);
    bool two_weights = c->multiplier != TJ_BY_LANES || (c->operand == TJ_INT16 && machine->splits_words);
    int64_t rows = (machine->registers - spare) / vectors - (two_weights ? 2 : 1);
    return c->multiplier == TJ_BY_MATRIX ? rows / 2 * 2 : rows;
}

/* Sets c's tile from its other sizes. Returns the cycles that a batch with one tap should take. */
static double choose_tile(const tj_machine *machine, tj_contraction *c, bool rows_are_even)
{
    int64_t width = tj_lanes(machine, c->operand == TJ_FP64 ? TJ_FP64 : TJ_INT32) / c->ways;
    int64_t limit = tj_min(c->rows, rows_are_even ? TJ_MAX_TILE_ROWS : MAX_UNEVEN_ROWS);
    double best = INFINITY;
    for (int64_t vectors = 1; vectors <= tj_min(tj_ceil_div(c->columns, width), TJ_MAX_TILE_VECTORS);
         vectors++) {
        for (int64_t rows = 1; rows <= tj_min(most_rows(machine, c, vectors), limit); rows++) {
            int64_t tiles = tj_ceil_div(c->rows, rows) * tj_ceil_div(c->columns, vectors * width);
            double cycles = (double)tiles * (tile_cycles(machine, c, rows, vectors) +
                                             box_cycles(machine, *c, rows, vectors * width));
            if (cycles < best) {
                best = cycles;
                c->tile_rows = rows;
                c->tile_columns = vectors * width;
                c->may_keep_sums = may_keep_sums(machine, c, rows * vectors);
            }
        }
    }
    return best;
}

/* ---- Memory and threads ---- */

/* `cycles`, or longer if they must wait to read so many bytes of weights so many times. */
static double with_weights(const tj_lowering *l, double cycles, int64_t bytes, int64_t readings)
{
    const tj_machine *machine = &l->plan->machine;
    bool cached = l->plan->constant_bytes * 4 <= (double)machine->l3_bytes;
    double waiting = (double)bytes / (cached ? machine->l3_rate : machine->memory_rate);
    waiting += bytes > machine->l2_bytes ? (double)bytes * (double)(readings - 1) / machine->l3_rate : 0;
    return fmax(cycles, waiting) + fmin(cycles, waiting) / 4;
}

/* Threads that keep to their own rows, layer after layer, read only what they wrote themselves; but then each
 * of them reads all the weights. A line from another core's cache costs several from the shared one. */
static bool shares_by_rows(const tj_job *job, int64_t rows, int64_t weights)
{
    constexpr int REMOTE_COST = 4;
    return job->batches == 1 && weights / REMOTE_COST <= rows * (job->window.channels + job->columns);
}

static int64_t rows_in_part(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    constexpr int LEAST_ROWS = 24;
    bool by_rows = shares_by_rows(job, c->rows, c->columns * c->depth);
    return tj_ceil_div(c->rows, by_rows ? tj_clamp(c->rows / LEAST_ROWS, 1, l->plan->options.threads) : 1);
}

/* ---- The direct method ---- */

bool tj_job_is_fleeting(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    double sums = (double)(c->batches * c->rows * c->columns);
    return !l->cycle &&
           tj_is_fleeting(l->plan, sums * (double)tj_window_terms(&job->window) / (double)c->group);
}

static tj_machine machine_for(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    tj_machine machine = l->plan->machine;
    machine.registers = tj_job_is_fleeting(l, job, c) ? FEW_REGISTERS : machine.registers;
    return machine;
}

static bool rows_are_even(const tj_contraction *c)
{
    return tj_layout_part(&c->input.layout, 1, c->rows).rank <= 1;
}

/* A column's lanes must be added together at the end, so sharing it out has to save more than that costs.
 * Returns the cycles. */
static double choose_ways(const tj_lowering *l, const tj_job *job, tj_contraction *c)
{
    tj_machine machine = machine_for(l, job, c);
    tj_contraction trial = *c;
    trial.depth *= tj_layout_count(&c->taps);
    /* Run-time weights are easier to pack, or to use where they are, without ways. */
    bool lies_along_depth = job->weights.buffer->data || tj_layout_inner(&job->weights.layout).stride == 1;
    bool allowed = c->multiplier == TJ_BY_LANES && c->operand != TJ_FP64 && lies_along_depth;
    int lanes = tj_lanes(&machine, TJ_INT32);
    double least = INFINITY;
    do {
        double folding = (double)(c->rows * c->columns * (trial.ways - 1)) / lanes;
        double cycles = choose_tile(&machine, &trial, rows_are_even(c)) + 1.5 * folding;
        if (cycles < 0.95 * least) {
            least = cycles;
            c->group = trial.group;
            c->ways = trial.ways;
        }
        trial.group *= 2;
        trial.ways *= 2;
    } while (allowed && c->depth % trial.group == 0 && trial.ways <= lanes);
    return least;
}

double tj_direct_cycles(const tj_lowering *l, const tj_job *job, tj_contraction c)
{
    c.depth = tj_round_up(tj_window_terms(&job->window), c.group);
    c.input.layout = tj_layout_line(c.rows, 1);
    double cycles = choose_ways(l, job, &c);
    return with_weights(l, cycles, c.depth * c.columns * (int64_t)tj_type_size(c.operand), 1);
}

void tj_plan_direct(const tj_lowering *l, const tj_job *job, tj_contraction *c)
{
    tj_machine machine = machine_for(l, job, c);
    choose_ways(l, job, c);
    tj_contraction part = *c;
    part.depth *= tj_layout_count(&c->taps);
    part.rows = c->part_rows = rows_in_part(l, job, &part);
    choose_tile(&machine, &part, rows_are_even(c));
    c->tile_rows = part.tile_rows;
    c->tile_columns = part.tile_columns;
    c->may_keep_sums = part.may_keep_sums;
}

/* ---- Winograd's method ---- */

static int64_t transformed_bytes(const tj_contraction *c)
{
    return tj_rows_of_panel(c) * tj_round_up(c->columns, c->tile_columns) * TJ_LANE_BYTES;
}

/* Each block reads all the weights. If they fit in the cache beside it, it can be small. */
static int64_t count_blocks(const tj_lowering *l, const tj_job *job, const tj_contraction *c, int64_t tiles,
                            int64_t threads)
{
    int64_t weight_bytes = transformed_bytes(c);
    int64_t l2_bytes = l->plan->machine.l2_bytes;
    int64_t tile_bytes =
        tj_points(c->winograd) * c->tile_rows * (c->depth / c->group + c->tile_columns) * TJ_LANE_BYTES;
    int64_t room = weight_bytes * 3 <= l2_bytes * 2 ? l2_bytes / 6 : l2_bytes * 3 / 2;
    int64_t blocks = tj_ceil_div(tiles, tj_max(room / tile_bytes, 1));
    bool by_rows =
        blocks > 1 || shares_by_rows(job, c->rows, weight_bytes / (int64_t)tj_type_size(c->operand));
    return by_rows ? tj_min(tj_round_up(blocks, threads), tiles) : 1;
}

/* Cycles, as fitted to measurements. */
constexpr double plain_input = 2.5;
constexpr double paired_input = 3;
constexpr double row_term = 2;
constexpr double patch_scale = 24;
constexpr double transformed_sum = 1.5;
constexpr double plain_sum = 2.5;

/* The cycles that each point of a patch takes on its way in and out. */
static double point_cycles(const tj_lowering *l, const tj_contraction *c)
{
    int64_t lanes = tj_lanes(&l->plan->machine, TJ_INT32), run = c->winograd->run;
    int64_t inputs = c->depth / run * tj_ceil_div(run, lanes * c->group),
            sums = tj_round_up(c->columns, c->tile_columns) / lanes;
    double points = (double)tj_points(c->winograd);
    double in = c->multiplier == TJ_BY_PAIRS ? paired_input * (double)inputs + row_term + patch_scale / points
                                             : plain_input * (double)inputs;
    return in + (points > 1 ? transformed_sum : plain_sum) * (double)sums;
}

/* For so many patches. Returns the cycles of one point. */
static double set_tile(const tj_lowering *l, tj_contraction *c, int64_t patches)
{
    tj_contraction point = *c;
    point.rows = patches;
    double cycles = choose_tile(&l->plan->machine, &point, true);
    c->tile_rows = point.tile_rows;
    c->tile_columns = point.tile_columns;
    return cycles;
}

double tj_plan_winograd(const tj_lowering *l, const tj_job *job, tj_contraction *c, tj_winograd *w,
                        int threads)
{
    constexpr int FEW_BLOCKS = 4;
    int64_t sets = c->rows / w->height / w->width * tj_sets_along(&w->axes[0], w->height) *
                   tj_sets_along(&w->axes[1], w->width);
    int64_t patches = sets * w->axes[0].spacing * w->axes[1].spacing;
    double products = set_tile(l, c, patches), points = (double)tj_points(w);
    int64_t tiles = tj_ceil_div(patches, c->tile_rows), blocks = count_blocks(l, job, c, tiles, threads);
    w->block = tj_ceil_div(tiles, blocks) * c->tile_rows;
    /* A few blocks must be equal, or one thread would wait for another. */
    if (blocks > 1 && threads > 1 && blocks <= FEW_BLOCKS * threads) {
        w->block = tj_ceil_div(patches, blocks);
        products = (double)blocks * set_tile(l, c, w->block);
    }
    return with_weights(l, points * products, transformed_bytes(c), blocks) +
           (double)patches * points * point_cycles(l, c);
}
