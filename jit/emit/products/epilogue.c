/* A contraction's expression, applied to the sums of a tile or patch. */
#include "jit/emit/products/tile.h"

void tj_emit_panel(tj_emitter *e, LLVMValueRef panel, tj_rows_function *rows, void *context)
{
    const tj_contraction *c = e->kernel->contraction;
    int64_t whole = c->columns / c->tile_columns, rest = c->columns % c->tile_columns;
    if (!whole || !rest) {
        rows(e, context, whole ? c->tile_columns : rest);
        return;
    }
    TJ_IF(e, whole_panel, v_compare(e, LLVMIntNE, panel, whole)) {
        rows(e, context, c->tile_columns);
    }
    TJ_IF(e, last_panel, v_compare(e, LLVMIntEQ, panel, whole)) {
        rows(e, context, rest);
    }
}

/* The sums of one box start at `first`. */
typedef struct source {
    tj_sums sums;
    int64_t first;
} source;

static LLVMValueRef row_of_sums(tj_emitter *e, const tj_sums *sums, int64_t first, int columns)
{
    tj_type type = tj_tile_type(e->kernel->contraction);
    if (sums->memory)
        return v_load(e, type, columns, v_at_k(e, type, sums->memory, first));
    int lanes = tj_lanes(e->machine, type), skipped = (int)first % lanes;
    LLVMValueRef whole =
        v_concat(e, sums->registers + first / lanes, (int)tj_ceil_div(skipped + columns, lanes));
    return v_slice(e, whole, skipped, 1, columns);
}

static LLVMValueRef supply_sum(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    if (node->prim != TJ_PRIM_SUM)
        return NULL;
    const tj_contraction *c = e->kernel->contraction;
    const source *s = frame->owner;
    int rows = (int)frame->box->axes[1].extent, columns = (int)frame->box->axes[2].extent, parts = rows;
    if (columns == c->tile_columns)
        columns *= rows, parts = 1;
    LLVMValueRef pieces[TJ_MAX_TILE_ROWS];
    for (int i = 0; i < parts; i++)
        pieces[i] = row_of_sums(e, &s->sums, s->first + i * c->tile_columns, columns);
    LLVMValueRef sums = v_named(v_concat(e, pieces, parts), "sums");
    return c->operand == TJ_FP64 ? LLVMBuildFPToSI(e->builder, sums, v_type_like(e, TJ_INT64, sums), "")
                                 : sums;
}

void tj_emit_epilogue(tj_emitter *e, tj_spot spot, int64_t rows, int64_t together, int64_t columns,
                      tj_sums sums)
{
    const tj_contraction *c = e->kernel->contraction;
    tj_box box = {3,
                  {{c->rows * c->columns, c->batches, 1, spot.batch},
                   {c->columns, c->rows, together, spot.row},
                   {1, c->columns}}};
    tj_axis *down = &box.axes[1], *across = &box.axes[2];
    across->first = v_times(e, spot.panel, c->tile_columns);
    /* In powers of two, the last overlapping if it must. */
    int64_t widest = tj_min(tj_power_below(columns), 4 * tj_lanes(e->machine, tj_tile_type(c)));
    for (int64_t done = 0; done < columns; done += across->extent) {
        across->extent = tj_min(widest, tj_power_above(columns - done));
        across->plus = tj_min(done, columns - across->extent);
        for (down->plus = 0; down->plus < rows; down->plus += together) {
            tj_frame frame = tj_frame_new(e, &box);
            frame.supply = supply_sum;
            frame.owner = &(source){sums, down->plus * c->tile_columns + across->plus};
            tj_frame_finish(e, &frame);
        }
    }
}
