/* Fills the padding round a store's box. */
#include "jit/emit/emit.h"

static void fill(tj_emitter *e, const tj_store *store, LLVMValueRef start, int64_t count)
{
    if (!count)
        return;
    tj_type type = store->buffer->type;
    int lanes = tj_power_below(tj_min(count, tj_lanes(e->machine, type)));
    LLVMValueRef value = v_spread(e, v_const(e, type, store->border->fill), lanes);
    TJ_FOR(e, padding, tj_ceil_div(count, lanes)) {
        v_store(e, value, v_at(e, type, start, v_piece(e, padding.index, lanes, count)));
    }
}

static void fill_from_axis(tj_emitter *e, const tj_store *store, LLVMValueRef start, int axis)
{
    const tj_border *border = store->border;
    tj_type type = store->buffer->type;
    int64_t step = tj_shape_step(&border->whole, axis), before = border->start[axis],
            size = border->box.dims[axis];
    fill(e, store, start, before * step);
    if (step > tj_shape_step(&border->box, axis)) {
        TJ_FOR_RANGE(e, slice, v_index(e, before), v_index(e, before + size)) {
            fill_from_axis(e, store, v_at(e, type, start, v_times(e, slice.index, step)), axis + 1);
        }
    }
    fill(e, store, v_at_k(e, type, start, (before + size) * step),
         (border->whole.dims[axis] - before - size) * step);
}

void tj_emit_border(tj_emitter *e, const tj_store *store)
{
    TJ_IF(e, first_task, v_compare(e, LLVMIntEQ, e->begin, 0)) {
        fill_from_axis(e, store, v_address(e, store->buffer, 0), 0);
    }
}
