/* The direct method. A task is one tile. Panels of weights are taken a band at a time: every row meets
 * the band while it is in the cache, and meanwhile the next band is fetched. */
#include "jit/emit/products/tile.h"

typedef struct results {
    tj_spot spot; /* of the tile's first row */
    tj_sums sums;
} results;

static void finish_rows(tj_emitter *e, void *context, int64_t columns)
{
    const tj_contraction *c = e->kernel->contraction;
    const results *r = context;
    int64_t together = tj_min(tj_rows_in_box(e, c->tile_rows), tj_rows_in_box(e, c->part_rows));
    if (!r->sums.memory) {
        tj_emit_epilogue(e, r->spot, c->tile_rows, together, columns, r->sums);
        return;
    }
    TJ_FOR(e, row, c->tile_rows / together) {
        LLVMValueRef first = v_times(e, row.index, together);
        tj_spot spot = {r->spot.batch, v_plus(e, r->spot.row, first), r->spot.panel};
        tj_sums sums = {v_at(e, tj_tile_type(c), r->sums.memory, v_times(e, first, c->tile_columns))};
        tj_emit_epilogue(e, spot, together, together, columns, sums);
    }
}

static void point_at_rows(tj_emitter *e, tj_tile *tile, tj_spot spot)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_layout *layout = &c->input.layout;
    LLVMValueRef input = v_address(e, c->input.buffer, layout->offset);
    LLVMValueRef first = v_plus(e, v_times(e, spot.batch, c->rows), spot.row);
    tj_layout rows = tj_layout_part(layout, 1, c->rows), own = tj_layout_part(&rows, 1, c->tile_rows);
    /* Then every tile's rows lie alike, and one register finds them all. */
    bool alike = rows.rank == 1 ||
                 (tj_layout_valid(&own) && c->rows % c->part_rows == 0 && c->part_rows % c->tile_rows == 0);
    for (int row = 0; row < c->tile_rows; row++)
        tile->rows[row] = alike && row > 0
                              ? v_at_k(e, c->operand, tile->rows[0], tj_layout_at(&rows, row))
                              : v_at(e, c->operand, input, v_offset(e, layout, v_plus_k(e, first, row)));
}

/* The tasks, from the outermost: parts of the rows, bands of every batch, tiles of a part, panels of a band.
 */
typedef struct grid {
    int64_t parts, bands, tiles, band;
    int64_t panels, groups, panel_bytes; /* of one batch's weights */
} grid;

static grid plan_grid(const tj_machine *machine, const tj_contraction *c)
{
    constexpr int SHARE_OF_CACHE = 8;
    grid g = {.parts = tj_ceil_div(c->rows, c->part_rows), .tiles = tj_ceil_div(c->part_rows, c->tile_rows)};
    g.panels = tj_ceil_div(c->columns, c->tile_columns);
    g.groups = tj_layout_count(&c->taps) * c->depth / c->group;
    g.panel_bytes = g.groups * c->tile_columns * c->group * (int64_t)tj_type_size(c->weights.buffer->type);
    g.band = tj_clamp(machine->l2_bytes / SHARE_OF_CACHE / g.panel_bytes, 1, g.panels);
    while (g.panels % g.band)
        g.band--;
    g.bands = c->batches * g.panels / g.band;
    return g;
}

/* Each task of a band fetches its share of the next. Constants lie in the order of use, so the last band
 * fetches the next kernel's first. */
static void aim_fetch(tj_emitter *e, const grid *g, tj_tile *tile, LLVMValueRef task,
                      LLVMValueRef first_panel)
{
    constexpr double PREFETCH_CYCLES = 0.4;
    const tj_view *weights = &e->kernel->contraction->weights;
    if (!e->hot || weights->buffer->space != TJ_SPACE_CONSTANT || g->tiles == 1 ||
        (double)g->panel_bytes / e->machine->memory_rate < PREFETCH_CYCLES * (double)(g->groups * g->tiles))
        return;
    tile->fetch_bytes = tj_min(tj_ceil_div(g->panel_bytes, g->tiles), TJ_CACHE_LINE * g->groups);
    LLVMValueRef share = v_times(e, v_remainder(e, task, g->band * g->tiles), tile->fetch_bytes);
    LLVMValueRef ahead = v_plus(e, share, v_times(e, v_plus_k(e, first_panel, g->band), g->panel_bytes));
    tile->fetch = v_at(e, TJ_INT8, v_address(e, weights->buffer, weights->layout.offset), ahead);
}

/* Points the tile at a task's weights and rows. */
static tj_spot place_task(tj_emitter *e, const grid *g, tj_tile *tile, LLVMValueRef task)
{
    const tj_contraction *c = e->kernel->contraction;
    LLVMValueRef rest = task, in_band = v_digit(e, &rest, g->band);
    LLVMValueRef row_tile = v_digit(e, &rest, g->tiles);
    LLVMValueRef first_panel = v_times(e, v_digit(e, &rest, g->bands), g->band);
    LLVMValueRef panel = v_plus(e, first_panel, in_band);
    tj_layout starts = tj_layout_part(&c->weights.layout, g->groups, c->batches * g->panels);
    LLVMValueRef weights = v_address(e, c->weights.buffer, c->weights.layout.offset);
    tile->weights = v_at(e, c->weights.buffer->type, weights, v_offset(e, &starts, panel));
    aim_fetch(e, g, tile, task, first_panel);

    tj_spot spot = {.panel = v_named(v_digit(e, &panel, g->panels), "panel")};
    spot.batch = c->batches > 1 ? panel : v_index(e, 0);
    LLVMValueRef part = g->parts > 1 ? v_piece(e, rest, c->part_rows, c->rows) : v_index(e, 0);
    spot.row = v_named(v_plus(e, part, v_piece(e, row_tile, c->tile_rows, c->part_rows)), "first_row");
    point_at_rows(e, tile, spot);
    return spot;
}

static bool keeps_sums(const tj_emitter *e)
{
    constexpr int MOST_REPEATED_NODES = 48;
    const tj_kernel *kernel = e->kernel;
    return e->hot && kernel->contraction->may_keep_sums && !kernel->check_count &&
           kernel->node_count <= MOST_REPEATED_NODES;
}

void tj_emit_direct(tj_emitter *e)
{
    const tj_contraction *c = e->kernel->contraction;
    grid g = plan_grid(e->machine, c);
    tj_layout steps = tj_layout_part(&c->weights.layout, 1, g.groups);
    tj_tile tile = {.taps = &c->taps, .weight_step = tj_layout_inner(&steps).stride};
    int64_t tile_bytes = c->tile_rows * c->tile_columns * (int64_t)tj_type_size(tj_tile_type(c));
    LLVMValueRef scratch = v_scratch(e, tile_bytes, "tile");
    e->tasks = g.parts * g.bands * g.tiles * g.band;
    TJ_FOR_RANGE(e, task, e->begin, e->end) {
        results r = {.spot = place_task(e, &g, &tile, task.index)};
        r.sums = tj_emit_tile(e, &tile);
        if (!keeps_sums(e)) {
            tj_set_down(e, r.sums, scratch);
            r.sums = (tj_sums){scratch};
        }
        tj_emit_panel(e, r.spot.panel, finish_rows, &r);
    }
}
