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

/* The padding along `axis` and those after it, in the slice that begins at `start`. */
static void fill_from_axis(tj_emitter *e, const tj_store *store, LLVMValueRef start, int axis)
{
    const tj_border *border = store->border;
    tj_type type = store->buffer->type;
    int64_t step = tj_shape_step(&border->whole, axis);
    int64_t before = border->start[axis], size = border->box.dims[axis];
    fill(e, store, start, before * step);
    if (step > tj_shape_step(&border->box, axis)) {
        TJ_FOR_RANGE(e, slice, v_index(e, before), v_index(e, before + size)) {
            fill_from_axis(e, store, v_at(e, type, start, v_times(e, slice.index, step)), axis + 1);
        }
    }
    fill(e, store, v_at_k(e, type, start, (before + size) * step),
         (border->whole.dims[axis] - before - size) * step);
}

/* Each task fills its share of the slices along `axis`. They lie beside what it has stored, as a rule, so
 * that no cache line changes hands. */
static void fill_share(tj_emitter *e, const tj_store *store, int axis)
{
    const tj_border *border = store->border;
    int64_t slices = border->whole.dims[axis], step = tj_shape_step(&border->whole, axis);
    LLVMValueRef first = v_quotient(e, v_times(e, e->begin, slices), e->tasks);
    LLVMValueRef end = v_quotient(e, v_times(e, e->end, slices), e->tasks);
    TJ_IF(e, has_slices, LLVMBuildICmp(e->builder, LLVMIntNE, first, end, "")) {
        TJ_FOR_RANGE(e, slice, first, end) {
            LLVMValueRef start =
                v_at(e, store->buffer->type, v_address(e, store->buffer, 0), v_times(e, slice.index, step));
            LLVMValueRef place = v_plus_k(e, slice.index, -border->start[axis]);
            TJ_IF(e, outside, v_compare(e, LLVMIntUGE, place, border->box.dims[axis])) {
                fill(e, store, start, step);
            }
            TJ_IF(e, inside, v_compare(e, LLVMIntULT, place, border->box.dims[axis])) {
                fill_from_axis(e, store, start, axis + 1);
            }
        }
    }
}

void tj_emit_border(tj_emitter *e, const tj_store *store)
{
    constexpr int LEAST_SLICE = 64;
    const tj_shape *whole = &store->border->whole;
    int axis = 0;
    while (axis + 1 < whole->rank && whole->dims[axis] == 1)
        axis++;
    if (e->hot && e->tasks > 1 && tj_shape_step(whole, axis) >= LEAST_SLICE &&
        whole->dims[axis] < INT64_MAX / e->tasks) {
        fill_share(e, store, axis);
        return;
    }
    TJ_IF(e, first_task, v_compare(e, LLVMIntEQ, e->begin, 0)) {
        fill_from_axis(e, store, v_address(e, store->buffer, 0), 0);
    }
}
