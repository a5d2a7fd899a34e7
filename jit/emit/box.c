/* Loads and stores a box of elements through any layout. Lanes nearly always lie at fixed distances from
 * the first, and then whole pieces are moved and shuffled; that covers broadcasts, reversals, strides and
 * transposes alike. What is left is gathered or scattered. */
#include "jit/emit/box.h"
#include <limits.h>
#include <stdlib.h>

/* ---- Where the lanes are ---- */

/* A lane -> its distance from the first, in the kernel's index. */
static tj_layout lane_layout(const tj_box *box)
{
    tj_layout layout = {};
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
    for (int i = 0; i < box->rank; i++) {
        const tj_axis *axis = &box->axes[i];
        LLVMValueRef first = v_plus_k(e, axis->first, axis->plus);
        index = v_plus(e, index, v_times(e, first, axis->step));
    }
    return index;
}

/* Lane i is at `base` + lanes(i); unless `base` is a vector, which says it all. */
typedef struct place {
    LLVMValueRef base;
    tj_layout lanes;
} place;

static tj_layout part_along(const tj_layout *layout, const tj_axis *axis)
{
    return tj_layout_part(layout, axis->step, axis->size);
}

/* The distances between the lanes along one axis; invalid unless they are the same wherever the box is. */
static tj_layout distances(const tj_layout *layout, const tj_axis *axis)
{
    if (axis->extent == 1)
        return (tj_layout){};
    tj_layout part = part_along(layout, axis);
    if (part.rank == 1)
        return tj_layout_line(axis->extent, part.modes[0].stride);
    if (axis->size % axis->extent) /* the last box starts out of step with the others */
        return (tj_layout){.rank = -1};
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

/* Whether an offset is the sum of what each axis gives. */
static bool is_separable(const tj_layout *layout, const tj_box *box)
{
    for (int i = 0; i < box->rank; i++) {
        tj_layout part = part_along(layout, &box->axes[i]);
        if (!tj_layout_valid(&part))
            return false;
    }
    return true;
}

/* Where the axis is linear, `plus` goes into the constant, so that unrolled boxes have one base. */
static void move_along(tj_emitter *e, place *p, const tj_layout *layout, const tj_axis *axis)
{
    tj_layout part = part_along(layout, axis);
    LLVMValueRef first = axis->first;
    if (part.rank > 1)
        first = v_plus_k(e, first, axis->plus);
    else
        p->lanes.offset += axis->plus * tj_layout_inner(&part).stride;
    p->base = v_plus(e, p->base, v_offset(e, &part, first));
}

static place locate(tj_emitter *e, const tj_box *box, const tj_layout *layout)
{
    place p = {.base = v_index(e, 0)};
    for (int i = 0; i < box->rank; i++) {
        tj_layout along = distances(layout, &box->axes[i]);
        tj_layout_append(&p.lanes, &along);
    }
    if (!tj_layout_valid(&p.lanes)) {
        tj_layout every_lane = tj_layout_line(tj_box_lanes(box), 1);
        p.base = v_offset(e, layout, tj_box_index(e, box, lane_values(e, TJ_INT64, &every_lane)));
        p.lanes = (tj_layout){};
    } else if (!is_separable(layout, box)) {
        p.base = v_offset(e, layout, tj_box_index(e, box, v_index(e, 0)));
    } else {
        for (int i = 0; i < box->rank; i++)
            move_along(e, &p, layout, &box->axes[i]);
    }
    p.lanes.offset += layout->offset;
    return p;
}

LLVMValueRef tj_box_offsets(tj_emitter *e, const tj_box *box, const tj_layout *layout)
{
    place p = locate(e, box, layout);
    if (tj_layout_is_uniform(&p.lanes))
        p.lanes = (tj_layout){.offset = p.lanes.offset};
    LLVMValueRef base = LLVMBuildTrunc(e->builder, p.base, v_type_like(e, TJ_INT32, p.base), "");
    return v_plus(e, base, lane_values(e, TJ_INT32, &p.lanes));
}

/* Of unrolled boxes, only the first few can fall short and the last few go past. */
LLVMValueRef tj_box_overshoot(tj_emitter *e, const tj_box *box, const tj_node *node)
{
    const tj_layout *layout = node->layout;
    int64_t least = layout->offset, greatest = tj_layout_at(layout, e->kernel->count - 1);
    for (int i = 0; i < box->rank; i++) {
        tj_layout part = part_along(layout, &box->axes[i]);
        int64_t stride = part.rank == 1 ? part.modes[0].stride : 0;
        least += box->axes[i].plus * stride;
        greatest -= box->axes[i].ahead * stride;
    }
    if (least >= 0 && greatest <= node->value.i)
        return v_const(e, node->type, (tj_scalar){});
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
    LLVMValueRef pointer = origin(e, buffer, &p, nullptr);
    return v_at_k(e, buffer->type, pointer, p.lanes.offset);
}

/* ---- Pieces of memory that hold them ---- */

typedef struct lane {
    int64_t offset, number;
} lane;

/* A box's lanes in the order of memory. */
typedef struct footprint {
    int count;
    lane lanes[TJ_MAX_LANES];
    int64_t span; /* the elements from the first to the last */
} footprint;

static int by_offset(const void *a, const void *b)
{
    const lane *left = a, *right = b;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (int)(left->number - right->number);
}

static void find_footprint(footprint *f, const tj_layout *lanes)
{
    f->count = (int)tj_layout_count(lanes);
    for (int i = 0; i < f->count; i++)
        f->lanes[i] = (lane){tj_layout_at(lanes, i), i};
    qsort(f->lanes, (size_t)f->count, sizeof *f->lanes, by_offset);
    f->span = f->lanes[f->count - 1].offset - f->lanes[0].offset + 1;
}

/* Pieces of one width that hold every lane, and stay between the first and the last. */
typedef struct cover {
    int width, pieces;
    int64_t starts[TJ_MAX_LANES]; /* of each piece */
    int64_t places[TJ_MAX_LANES]; /* of each lane, once the pieces are put end to end */
} cover;

static void find_cover(cover *c, const footprint *f, int width)
{
    int64_t last_start = f->lanes[f->count - 1].offset - width + 1;
    c->width = width;
    c->pieces = 0;
    for (int i = 0; i < f->count; i++) {
        const lane *next = &f->lanes[i];
        if (!c->pieces || next->offset >= c->starts[c->pieces - 1] + width)
            c->starts[c->pieces++] = tj_min(next->offset, last_start);
        int piece = c->pieces - 1;
        c->places[next->number] = piece * width + next->offset - c->starts[piece];
    }
}

/* ---- Loads ---- */

/* A piece costs a load and an insert; a register of them costs shuffles, and compile time. */
static int cheapest_width(const footprint *f, int native)
{
    constexpr int MOST_LOADED_PER_LANE = 8;
    int best = 1, least = INT_MAX;
    for (int width = 1; width <= tj_min(native, f->span); width *= 2) {
        cover c;
        find_cover(&c, f, width);
        int cost = c.pieces * (native + width);
        if (cost < least && c.pieces * width <= MOST_LOADED_PER_LANE * f->count) {
            least = cost;
            best = width;
        }
    }
    return best;
}

static LLVMValueRef load_pieces(tj_emitter *e, tj_type type, LLVMValueRef pointer, const tj_layout *lanes)
{
    footprint f;
    find_footprint(&f, lanes);
    cover c;
    find_cover(&c, &f, cheapest_width(&f, tj_lanes(e->machine, type)));
    LLVMValueRef parts[TJ_MAX_LANES];
    for (int i = 0; i < c.pieces; i++)
        parts[i] = v_read(e, type, c.width, v_at_k(e, type, pointer, c.starts[i]));
    return v_pick(e, v_concat(e, parts, c.pieces), c.places, f.count);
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

/* ---- Stores ---- */

/* Stores the lanes that lie in one piece, with the gaps between them masked off. */
static void store_piece(tj_emitter *e, tj_type type, LLVMValueRef value, LLVMValueRef pointer, const cover *c,
                        int piece)
{
    int64_t picks[TJ_MAX_LANES] = {}, used[TJ_MAX_LANES] = {}, first_used = c->width - 1;
    for (int i = 0; i < v_lanes(value); i++) {
        if (c->places[i] / c->width != piece)
            continue;
        int64_t at = c->places[i] % c->width;
        picks[at] = i;
        used[at] = true;
        first_used = tj_min(first_used, at);
    }
    for (int i = 0; i < c->width; i++)
        if (!used[i])
            picks[i] = picks[first_used];
    LLVMValueRef spread = v_pick(e, value, picks, c->width);
    v_store_some(e, spread, v_at_k(e, type, pointer, c->starts[piece]), v_ints(e, TJ_BOOL, used, c->width));
}

/* Many short runs that lie close together are stored a register at a time. Returns whether they were. */
static bool store_with_gaps(tj_emitter *e, tj_type type, LLVMValueRef value, LLVMValueRef pointer,
                            const footprint *f)
{
    constexpr int MASKED_COST = 3; /* in plain stores */
    if (!e->hot || !(e->target->features & TJ_AVX512))
        return false;
    int runs = 1;
    for (int i = 1; i < f->count; i++)
        runs += f->lanes[i].offset > f->lanes[i - 1].offset + 1;
    cover c;
    find_cover(&c, f, tj_power_below(tj_min(tj_lanes(e->machine, type), f->span)));
    if (c.pieces * MASKED_COST > runs)
        return false;
    for (int piece = 0; piece < c.pieces; piece++)
        store_piece(e, type, value, pointer, &c, piece);
    return true;
}

/* One store for each run of consecutive elements. */
static void store_runs(tj_emitter *e, tj_type type, LLVMValueRef value, LLVMValueRef pointer,
                       const footprint *f)
{
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < f->count; i++)
        picks[i] = f->lanes[i].number;
    LLVMValueRef sorted = v_pick(e, value, picks, f->count);
    for (int first = 0; first < f->count;) {
        int end = first + 1;
        while (end < f->count && f->lanes[end].offset == f->lanes[end - 1].offset + 1)
            end++;
        LLVMValueRef run = v_slice(e, sorted, first, 1, end - first);
        v_store(e, run, v_at_k(e, type, pointer, f->lanes[first].offset));
        first = end;
    }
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
    footprint f;
    find_footprint(&f, &p.lanes);
    if (!store_with_gaps(e, type, value, pointer, &f))
        store_runs(e, type, value, pointer, &f);
}
