/* The direct method. A task is one tile. Panels of weights are taken a band at a time: every row meets
 * the band while it is in the cache, and meanwhile the next band is fetched. */
#include "jit/emit/products/tile.h"

enum { MOST_REPEATED_NODES = 48 };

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

static int64_t panels_in_band(const tj_machine *machine, int64_t panels, int64_t panel_bytes)
{
    int64_t band = tj_clamp(machine->l2_bytes / 8 / panel_bytes, 1, panels);
    while (panels % band)
        band--;
    return band;
}

void tj_emit_direct(tj_emitter *e)
{
    const tj_contraction *c = e->kernel->contraction;
    int64_t groups = tj_layout_count(&c->taps) * c->depth / c->group,
            size = (int64_t)tj_type_size(tj_tile_type(c));
    int64_t panels = tj_ceil_div(c->columns, c->tile_columns),
            tiles = tj_ceil_div(c->part_rows, c->tile_rows);
    int64_t panel_bytes =
                groups * c->tile_columns * c->group * (int64_t)tj_type_size(c->weights.buffer->type),
            band = panels_in_band(e->machine, panels, panel_bytes);
    tj_layout steps = tj_layout_part(&c->weights.layout, 1, groups);
    tj_layout starts = tj_layout_part(&c->weights.layout, groups, c->batches * panels);
    tj_tile tile = {.taps = &c->taps, .weight_step = tj_layout_inner(&steps).stride};
    LLVMValueRef scratch = v_scratch(e, c->tile_rows * c->tile_columns * size, "tile");
    LLVMValueRef weights = v_address(e, c->weights.buffer, c->weights.layout.offset);
    int64_t parts = tj_ceil_div(c->rows, c->part_rows), bands = c->batches * panels / band;
    e->tasks = parts * bands * tiles * band;
    TJ_FOR_RANGE(e, task, e->begin, e->end) {
        LLVMValueRef rest = task.index, in_band = v_digit(e, &rest, band),
                     row_tile = v_digit(e, &rest, tiles);
        LLVMValueRef first_panel = v_times(e, v_digit(e, &rest, bands), band),
                     panel = v_plus(e, first_panel, in_band);
        tile.weights = v_at(e, c->weights.buffer->type, weights, v_offset(e, &starts, panel));
        /* Constants lie in the order of use, so the last band fetches the next kernel's first. */
        if (e->hot && c->weights.buffer->space == TJ_SPACE_CONSTANT && tiles > 1 &&
            panel_bytes / groups / tiles >= 4) {
            tile.fetch_bytes = tj_min(tj_ceil_div(panel_bytes, tiles), 64 * groups);
            LLVMValueRef share = v_times(e, v_remainder(e, task.index, band * tiles), tile.fetch_bytes);
            LLVMValueRef ahead = v_plus(e, share, v_times(e, v_plus_k(e, first_panel, band), panel_bytes));
            tile.fetch = v_at(e, TJ_INT8, weights, ahead);
        }
        results r = {0};
        r.spot.panel = v_named(v_digit(e, &panel, panels), "panel");
        r.spot.batch = c->batches > 1 ? panel : v_index(e, 0);
        LLVMValueRef part = parts > 1 ? v_piece(e, rest, c->part_rows, c->rows) : v_index(e, 0);
        r.spot.row = v_named(v_plus(e, part, v_piece(e, row_tile, c->tile_rows, c->part_rows)), "first_row");
        point_at_rows(e, &tile, r.spot);
        r.sums = tj_emit_tile(e, &tile);
        if (!c->may_keep_sums || !e->hot || e->kernel->check_count ||
            e->kernel->node_count > MOST_REPEATED_NODES) {
            tj_set_down(e, r.sums, scratch);
            r.sums = (tj_sums){scratch};
        }

        tj_emit_panel(e, r.spot.panel, finish_rows, &r);
    }
}
