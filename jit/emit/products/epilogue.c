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

/* ---- One box ---- */

enum { BATCHES, ROWS, COLUMNS };

/* A box whose rows take `pitch` lanes each in its values: its columns, padded to a power of two. */
typedef struct padded_box {
    const tj_box *box;
    int rows, columns, pitch;
    tj_sums sums;
    int64_t first; /* of the box's sums */
} padded_box;

/* Only a check or a looked-up load could tell a padding lane from the others. */
static bool may_pad(const tj_emitter *e)
{
    const tj_kernel *kernel = e->kernel;
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        if (node->layout && node->prim != TJ_PRIM_LOAD && !tj_is_byte_table(node))
            return false;
    }
    for (size_t i = 0; i < kernel->store_count; i++)
        if (kernel->stores[i].offset)
            return false;
    return e->hot && !kernel->check_count;
}

/* `value` has rows of `width` lanes. A register of padding repeats the one before it, and so costs nothing.
 */
static LLVMValueRef pad(tj_emitter *e, const padded_box *p, LLVMValueRef value, int width)
{
    int64_t picks[TJ_MAX_LANES];
    int lanes = tj_lanes(e->machine, TJ_INT32), used = (int)tj_round_up(p->columns, lanes);
    for (int i = 0; i < p->rows * p->pitch; i++) {
        int column = i % p->pitch < used ? i % p->pitch : i % p->pitch - lanes;
        picks[i] = i / p->pitch * width + tj_min(column, width - 1);
    }
    return v_lanes(value) == 1 ? value : v_pick(e, value, picks, p->rows * p->pitch);
}

static LLVMValueRef unpad(tj_emitter *e, const padded_box *p, LLVMValueRef value)
{
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < p->rows * p->columns; i++)
        picks[i] = i / p->columns * p->pitch + i % p->columns;
    return v_pick(e, value, picks, p->rows * p->columns);
}

static LLVMValueRef run_of_sums(tj_emitter *e, const tj_sums *sums, int64_t first, int count)
{
    tj_type type = tj_tile_type(e->kernel->contraction);
    if (sums->memory)
        return v_load(e, type, count, v_at_k(e, type, sums->memory, first));
    int lanes = tj_lanes(e->machine, type), skipped = (int)first % lanes;
    LLVMValueRef whole =
        v_concat(e, sums->registers + first / lanes, (int)tj_ceil_div(skipped + count, lanes));
    return v_slice(e, whole, skipped, 1, count);
}

static LLVMValueRef sums_of(tj_emitter *e, const padded_box *p)
{
    const tj_contraction *c = e->kernel->contraction;
    int width = (int)tj_min(p->pitch, c->tile_columns - p->first % c->tile_columns);
    int runs = width == c->tile_columns ? 1 : p->rows;
    LLVMValueRef parts[TJ_MAX_TILE_ROWS];
    for (int i = 0; i < runs; i++)
        parts[i] = run_of_sums(e, &p->sums, p->first + i * c->tile_columns, width * p->rows / runs);
    LLVMValueRef sums = v_named(pad(e, p, v_concat(e, parts, runs), width), "sums");
    if (c->operand == TJ_FP64)
        return LLVMBuildFPToSI(e->builder, sums, v_type_like(e, TJ_INT64, sums), "");
    return sums;
}

static LLVMValueRef supply(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    const padded_box *p = frame->owner;
    if (node->prim == TJ_PRIM_LOAD)
        return pad(e, p, tj_box_load(e, p->box, node, nullptr), p->columns);
    return node->prim == TJ_PRIM_SUM ? sums_of(e, p) : nullptr;
}

static void finish_box(tj_emitter *e, const tj_box *box, tj_sums sums, int64_t first)
{
    int columns = (int)box->axes[COLUMNS].extent;
    padded_box p = {.box = box,
                    .rows = (int)box->axes[ROWS].extent,
                    .columns = columns,
                    .pitch = tj_power_above(columns),
                    .sums = sums,
                    .first = first};
    tj_box whole = *box;
    whole.axes[COLUMNS].extent = p.pitch;
    tj_frame frame = tj_frame_new(e, &whole);
    frame.supply = supply;
    frame.owner = &p;
    if (p.pitch == columns) {
        tj_frame_finish(e, &frame);
        return;
    }
    for (size_t i = 0; i < e->kernel->store_count; i++) {
        const tj_store *store = &e->kernel->stores[i];
        tj_box_store(e, box, store, unpad(e, &p, tj_frame_value(e, &frame, store->value)), nullptr);
    }
}

/* ---- Cutting rows into boxes ---- */

/* The most rows, up to `together`, that always lie at the same distances. Across the end of a padded line
 * they would have to be scattered. */
static int64_t rows_in_step(const tj_contraction *c, const tj_layout *layout, int64_t together)
{
    tj_layout rows = tj_layout_part(layout, c->columns, c->rows);
    if (!tj_layout_valid(&rows))
        return 1;
    while (tj_layout_inner(&rows).size % together)
        together /= 2;
    return together;
}

int64_t tj_rows_in_box(const tj_emitter *e, int64_t rows)
{
    const tj_kernel *kernel = e->kernel;
    const tj_contraction *c = kernel->contraction;
    if (!e->hot || (c->columns != tj_power_above(c->columns) && !may_pad(e)))
        return 1;
    int64_t together = tj_rows_together(e->machine, c, rows);
    for (size_t i = 0; i < kernel->store_count; i++)
        together = rows_in_step(c, kernel->stores[i].layout, together);
    for (size_t i = 0; i < kernel->node_count; i++)
        if (kernel->nodes[i]->layout)
            together = rows_in_step(c, kernel->nodes[i]->layout, together);
    return together;
}

/* Narrowing and storing cost the same for a part of a register as for all of it. */
static bool takes_rest_whole(const tj_emitter *e, int64_t rest, int64_t widest)
{
    tj_type type = tj_tile_type(e->kernel->contraction);
    return rest < (tj_is_real(type) ? tj_lanes(e->machine, type) : widest) && may_pad(e);
}

void tj_emit_epilogue(tj_emitter *e, tj_spot spot, int64_t rows, int64_t together, int64_t columns,
                      tj_sums sums)
{
    const tj_contraction *c = e->kernel->contraction;
    tj_box box = {.rank = 3};
    tj_axis *down = &box.axes[ROWS], *across = &box.axes[COLUMNS];
    box.axes[BATCHES] =
        (tj_axis){.step = c->rows * c->columns, .size = c->batches, .extent = 1, .first = spot.batch};
    *down = (tj_axis){.step = c->columns, .size = c->rows, .extent = together, .first = spot.row};
    *across = (tj_axis){.step = 1, .size = c->columns, .first = v_times(e, spot.panel, c->tile_columns)};
    int64_t widest = 4 * tj_lanes(e->machine, tj_tile_type(c));
    for (int64_t done = 0; done < columns; done += across->extent) {
        /* Otherwise in powers of two, the last overlapping if it must. */
        int64_t rest = columns - done, piece = tj_min(tj_power_below(columns), tj_power_above(rest));
        across->extent = takes_rest_whole(e, rest, widest) ? rest : tj_min(piece, widest);
        across->plus = tj_min(done, columns - across->extent);
        for (down->plus = 0; down->plus < rows; down->plus += together)
            finish_box(e, &box, sums, down->plus * c->tile_columns + across->plus);
    }
}
