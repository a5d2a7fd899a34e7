/* Loads and stores a box of elements through any layout. Lanes nearly always lie at fixed distances from
 * the first, and then whole pieces are moved and shuffled; that covers broadcasts, reversals, strides and
 * transposes alike. What is left is gathered or scattered. */
#include "jit/emit/box.h"
#include <stdlib.h>

static tj_layout lane_layout(const tj_box *box)
{
    tj_layout layout = {0};
    for (int i = 0; i < box->rank; i++)
        tj_layout_push(&layout, box->axes[i].extent, box->axes[i].step);
    return layout;
}

int tj_box_lanes(const tj_box *box)
{
    tj_layout layout = lane_layout(box);
    return (int)tj_layout_count(&layout);
}

LLVMValueRef tj_box_index(tj_emitter *e, const tj_box *box, LLVMValueRef lane)
{
    tj_layout layout = lane_layout(box);
    LLVMValueRef index = v_offset(e, &layout, lane);
    for (int i = 0; i < box->rank; i++)
        index = v_plus(e, index,
                       v_times(e, v_plus_k(e, box->axes[i].first, box->axes[i].plus), box->axes[i].step));
    return index;
}

/* Lane i is at `base` + lanes(i); unless `base` is a vector, which says it all. */
typedef struct place {
    LLVMValueRef base;
    tj_layout lanes;
} place;

/* The distances along one axis, if they are the same wherever the box is. */
static tj_layout distances(const tj_layout *layout, const tj_axis *axis)
{
    if (axis->extent == 1)
        return (tj_layout){0};
    tj_layout part = tj_layout_part(layout, axis->step, axis->size);
    if (part.rank == 1)
        return tj_layout_line(axis->extent, part.modes[0].stride);
    part.rank = axis->size % axis->extent ? -1 : part.rank;
    return tj_layout_part(&part, 1, axis->extent);
}

static LLVMValueRef lane_values(tj_emitter *e, tj_type type, const tj_layout *lanes)
{
    int64_t values[TJ_MAX_LANES];
    int count = (int)tj_layout_count(lanes);
    for (int i = 0; i < count; i++)
        values[i] = tj_layout_at(lanes, i);
    return v_ints(e, type, values, count);
}

static place locate(tj_emitter *e, const tj_box *box, const tj_layout *layout)
{
    place p = {v_index(e, 0)};
    bool separable = true;
    for (int i = 0; i < box->rank; i++) {
        tj_layout along = distances(layout, &box->axes[i]);
        tj_layout_append(&p.lanes, &along);
        separable &= tj_layout_part(layout, box->axes[i].step, box->axes[i].size).rank >= 0;
    }
    if (!separable || !tj_layout_valid(&p.lanes)) {
        tj_layout all = tj_layout_line(tj_layout_valid(&p.lanes) ? 1 : tj_box_lanes(box), 1);
        p.base = v_offset(e, layout, tj_box_index(e, box, lane_values(e, TJ_INT64, &all)));
        p.lanes = tj_layout_valid(&p.lanes) ? p.lanes : (tj_layout){0};
    }
    for (int i = 0; separable && v_lanes(p.base) == 1 && i < box->rank; i++) {
        const tj_axis *axis = &box->axes[i];
        tj_layout part = tj_layout_part(layout, axis->step, axis->size);
        LLVMValueRef first = part.rank > 1 ? v_plus_k(e, axis->first, axis->plus) : axis->first;
        p.base = v_plus(e, p.base, v_offset(e, &part, first));
        p.lanes.offset += part.rank > 1 ? 0 : axis->plus * tj_layout_inner(&part).stride;
    }
    p.lanes.offset += layout->offset;
    return p;
}

LLVMValueRef tj_box_offsets(tj_emitter *e, const tj_box *box, const tj_layout *layout)
{
    place p = locate(e, box, layout);
    p.lanes.rank = tj_layout_is_uniform(&p.lanes) ? 0 : p.lanes.rank;
    LLVMValueRef base = LLVMBuildTrunc(e->builder, p.base, v_type_like(e, TJ_INT32, p.base), "");
    return v_plus(e, base, lane_values(e, TJ_INT32, &p.lanes));
}

/* Of unrolled boxes, only the first few can fall short and the last few go past. */
LLVMValueRef tj_box_overshoot(tj_emitter *e, const tj_box *box, const tj_node *node)
{
    const tj_layout *layout = node->layout;
    int64_t least = layout->offset, greatest = tj_layout_at(layout, e->kernel->count - 1);
    for (int i = 0; i < box->rank; i++) {
        tj_layout part = tj_layout_part(layout, box->axes[i].step, box->axes[i].size);
        int64_t stride = part.rank == 1 ? part.modes[0].stride : 0;
        least += box->axes[i].plus * stride;
        greatest -= box->axes[i].ahead * stride;
    }
    if (least >= 0 && greatest <= node->value.i)
        return v_const(e, node->type, (tj_scalar){0});
    LLVMValueRef offsets = tj_box_offsets(e, box, layout), inside = offsets;
    if (least < 0)
        inside = v_binary(e, TJ_PRIM_MAX, inside, v_like(offsets, 0));
    if (greatest > node->value.i)
        inside = v_at_most(e, inside, node->value.i);
    return v_binary(e, TJ_PRIM_SUB, offsets, inside);
}

/* The address that the place's lane offsets count from; a vector of the addresses themselves if they are
 * not at fixed distances. */
static LLVMValueRef origin(tj_emitter *e, const tj_buffer *buffer, place *p, LLVMValueRef extra)
{
    const tj_argument *argument = &e->step->arguments[tj_argument_index(e->step, buffer)];
    LLVMValueRef pointer = v_at(e, buffer->type, v_address(e, buffer, argument->offset), p->base);
    p->lanes.offset -= argument->offset;
    if (v_lanes(pointer) == 1 && (!extra || v_lanes(extra) == 1))
        return extra ? v_at(e, buffer->type, pointer, extra) : pointer;
    pointer = v_at_k(e, buffer->type, pointer, p->lanes.offset);
    p->lanes.offset = 0;
    if (!extra)
        return pointer;
    /* Both are within the buffer, which the type of `extra` can count through. */
    tj_type type = v_lane_bytes(extra) == 4 ? TJ_INT32 : TJ_INT64;
    return v_at(e, buffer->type, pointer, v_plus(e, extra, lane_values(e, type, &p->lanes)));
}

LLVMValueRef tj_box_address(tj_emitter *e, const tj_box *box, const tj_buffer *buffer,
                            const tj_layout *layout)
{
    place p = locate(e, box, layout);
    LLVMValueRef pointer = origin(e, buffer, &p, NULL);
    return v_at_k(e, buffer->type, pointer, p.lanes.offset);
}

typedef struct lane {
    int64_t offset, number;
} lane;

static int by_offset(const void *a, const void *b)
{
    int64_t left = ((const lane *)a)->offset, right = ((const lane *)b)->offset;
    return left != right ? (left > right) - (left < right)
                         : (int)(((const lane *)a)->number - ((const lane *)b)->number);
}

static int sort_lanes(const tj_layout *layout, lane *lanes)
{
    int count = (int)tj_layout_count(layout);
    for (int i = 0; i < count; i++)
        lanes[i] = (lane){tj_layout_at(layout, i), i};
    qsort(lanes, (size_t)count, sizeof *lanes, by_offset);
    return count;
}

/* Covers sorted lanes with pieces of `width` that stay between the first and the last. Returns how many,
 * with where each starts and where in them each lane is. */
static int cover(const lane *lanes, int count, int width, int64_t *starts, int64_t *picks)
{
    int pieces = 0;
    for (int i = 0; i < count; i++) {
        if (!pieces || lanes[i].offset >= starts[pieces - 1] + width)
            starts[pieces++] = tj_min(lanes[i].offset, lanes[count - 1].offset - width + 1);
        picks[lanes[i].number] = (pieces - 1) * width + lanes[i].offset - starts[pieces - 1];
    }
    return pieces;
}

static LLVMValueRef load_pieces(tj_emitter *e, tj_type type, LLVMValueRef pointer, const tj_layout *layout)
{
    lane lanes[TJ_MAX_LANES];
    int64_t starts[TJ_MAX_LANES], picks[TJ_MAX_LANES], least = INT64_MAX;
    int count = sort_lanes(layout, lanes), native = tj_lanes(e->machine, type), best = 1;
    for (int width = 1; width <= tj_min(native, lanes[count - 1].offset - lanes[0].offset + 1); width *= 2) {
        /* A piece costs a load and an insert; a register of them costs shuffles, and compile time. */
        int64_t pieces = cover(lanes, count, width, starts, picks), cost = pieces * (native + width);
        if (cost < least && pieces * width <= 8 * count) {
            least = cost;
            best = width;
        }
    }
    LLVMValueRef parts[TJ_MAX_LANES];
    int pieces = cover(lanes, count, best, starts, picks);
    for (int i = 0; i < pieces; i++)
        parts[i] = v_read(e, type, best, v_at_k(e, type, pointer, starts[i]));
    return v_pick(e, v_concat(e, parts, pieces), picks, count);
}

static LLVMValueRef load(tj_emitter *e, const tj_box *box, const tj_node *node, LLVMValueRef extra)
{
    place p = locate(e, box, node->layout);
    tj_type type = node->buffer->type;
    LLVMValueRef pointer = origin(e, node->buffer, &p, extra);
    if (v_lanes(pointer) > 1)
        return v_gather(e, node->type, pointer);
    if (tj_layout_is_uniform(&p.lanes))
        return v_read(e, node->type, 1, v_at_k(e, type, pointer, p.lanes.offset));
    if (tj_layout_is_dense(&p.lanes))
        return v_read(e, type, tj_box_lanes(box), v_at_k(e, type, pointer, p.lanes.offset));
    return load_pieces(e, type, pointer, &p.lanes);
}

LLVMValueRef tj_box_load(tj_emitter *e, const tj_box *box, const tj_node *node, LLVMValueRef extra)
{
    LLVMValueRef value = load(e, box, node, extra);
    return node->type == TJ_BOOL ? v_compare(e, LLVMIntNE, value, 0) : value;
}

/* Many short runs that lie close together are stored a register at a time, with the gaps masked off. */
static bool store_with_gaps(tj_emitter *e, tj_type type, LLVMValueRef value, LLVMValueRef pointer,
                            const lane *lanes, int count)
{
    enum { MASKED_COST = 3 };
    int64_t starts[TJ_MAX_LANES], places[TJ_MAX_LANES];
    int width =
        tj_power_below(tj_min(tj_lanes(e->machine, type), lanes[count - 1].offset - lanes[0].offset + 1));
    int pieces = cover(lanes, count, width, starts, places), runs = 1;
    for (int i = 1; i < count; i++)
        runs += lanes[i].offset > lanes[i - 1].offset + 1;
    if (!e->hot || !(e->target->features & TJ_AVX512) || pieces * MASKED_COST > runs)
        return false;
    for (int piece = 0; piece < pieces; piece++) {
        int64_t picks[TJ_MAX_LANES], used[TJ_MAX_LANES] = {0};
        for (int i = 0; i < count; i++) {
            if (places[i] / width == piece) {
                picks[places[i] % width] = i;
                used[places[i] % width] = 1;
            }
        }
        int64_t any = 0;
        while (!used[any])
            any++;
        for (int i = 0; i < width; i++)
            picks[i] = picks[used[i] ? i : any];
        LLVMValueRef spread = v_pick(e, value, picks, width);
        v_store_some(e, spread, v_at_k(e, type, pointer, starts[piece]), v_ints(e, TJ_BOOL, used, width));
    }
    return true;
}

void tj_box_store(tj_emitter *e, const tj_box *box, const tj_store *store, LLVMValueRef value,
                  LLVMValueRef extra)
{
    place p = locate(e, box, store->layout);
    tj_type type = store->buffer->type;
    LLVMValueRef pointer = origin(e, store->buffer, &p, extra);
    value = v_spread(e, value, tj_box_lanes(box));
    if (v_lanes(pointer) > 1) {
        v_scatter(e, value, pointer);
        return;
    }
    lane lanes[TJ_MAX_LANES];
    int64_t picks[TJ_MAX_LANES];
    int count = sort_lanes(&p.lanes, lanes);
    if (store_with_gaps(e, type, value, pointer, lanes, count))
        return;
    for (int i = 0; i < count; i++)
        picks[i] = lanes[i].number;
    value = v_pick(e, value, picks, count);
    for (int first = 0, run = 1; first < count; first += run) {
        for (run = 1; first + run < count && lanes[first + run].offset == lanes[first].offset + run;)
            run++;
        LLVMValueRef piece = v_slice(e, value, first, 1, run);
        v_store(e, piece, v_at_k(e, type, pointer, lanes[first].offset));
    }
}
