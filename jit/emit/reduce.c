/* Row programs: maps that reduce. The kernel passes over a row once for each reduction that another waits
 * on; softmax takes three passes. Lanes along the row accumulate apart, and are folded after each pass. */
#include "jit/emit/box.h"
#include <math.h>

/* A value that takes more operations than this is kept for later passes, if the row is not too long. */
enum { CHEAP = 6, MAX_KEPT_BYTES = 128 * 1024 };

typedef struct fact {
    bool varies; /* along the row */
    int pass;    /* the first that can compute it */
    int cost;
    bool wanted_later;
    LLVMValueRef kept; /* scratch memory that holds it for the whole row */
    int keeping_pass;  /* the one that writes it there */
    tj_var total;
    tj_var leader; /* for FIRST_MAX: the number of the box in which each lane found its total */
} fact;

typedef struct row {
    tj_box *box, folded_box;
    tj_frame folded; /* what does not vary along the row */
    fact *facts;
    int pass;
    int outer, along, inner; /* a box's lanes: before, on and after the reduced axes */
    int64_t boxes;
    LLVMValueRef position; /* of the box in the row */
} row;

static bool layout_varies(const tj_kernel *kernel, const tj_layout *layout)
{
    tj_layout part = tj_layout_part(layout, kernel->reduce_step, kernel->reduce_size);
    return !tj_layout_is_uniform(&part);
}

bool tj_folds(const tj_node *node)
{
    return node->prim == TJ_PRIM_REDUCE || node->prim == TJ_PRIM_FIRST_MAX;
}

static void find_facts(const tj_kernel *kernel, fact *facts)
{
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        fact *f = &facts[node->id];
        f->varies = node->prim == TJ_PRIM_PREFIX || (node->layout && layout_varies(kernel, node->layout));
        f->cost = node->prim != TJ_PRIM_CONST;
        for (int j = 0; j < tj_operand_count(node); j++) {
            const fact *operand = &facts[node->operands[j]->id];
            f->varies |= operand->varies;
            f->pass = (int)tj_max(f->pass, operand->pass);
            f->cost = (int)tj_min(f->cost + (operand->varies ? operand->cost : 0), CHEAP + 1);
        }
        for (int j = 0; j < tj_operand_count(node); j++)
            facts[node->operands[j]->id].wanted_later |= facts[node->operands[j]->id].pass < f->pass;
        if (tj_folds(node))
            *f = (fact){.pass = f->pass + 1};
    }
}

static LLVMValueRef identity_of(tj_emitter *e, tj_prim prim, tj_type type)
{
    tj_scalar value = {.i = prim == TJ_PRIM_MAX   ? tj_type_min(type)
                            : prim == TJ_PRIM_MIN ? tj_type_max(type)
                                                  : 0};
    if (tj_is_real(type))
        value.f = prim == TJ_PRIM_ADD   ? -0.0
                  : prim == TJ_PRIM_MUL ? 1
                  : prim == TJ_PRIM_MAX ? -INFINITY
                  : prim == TJ_PRIM_MIN ? INFINITY
                                        : NAN;
    return v_const(e, type, value);
}

static LLVMValueRef identity(tj_emitter *e, const tj_node *node, int lanes)
{
    return v_spread(e, identity_of(e, (tj_prim)node->value.i, node->operands[0]->type), lanes);
}

/* From a vector with `have` lanes along the row, one with `count`: positions first, first + step, ...
 * Those out of range are taken from `otherwise`. */
static LLVMValueRef pick_along(tj_emitter *e, const row *r, LLVMValueRef value, int have, int first, int step,
                               int count, LLVMValueRef otherwise)
{
    int64_t picks[TJ_MAX_LANES] = {0}, inside[TJ_MAX_LANES];
    int lanes = r->outer * count * r->inner;
    bool all = true;
    for (int i = 0; i < lanes; i++) {
        int position = first + i / r->inner % count * step;
        all &= inside[i] = position >= 0 && position < have;
        picks[i] = (i / r->inner / count * have + tj_clamp(position, 0, have - 1)) * r->inner + i % r->inner;
    }
    value = v_pick(e, value, picks, lanes);
    return all ? value
               : LLVMBuildSelect(e->builder, v_ints(e, TJ_BOOL, inside, lanes), value,
                                 v_spread(e, otherwise, lanes), "");
}

/* A reduction's operand, with the lanes that an earlier box has counted made harmless. */
static LLVMValueRef term(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    int lanes = tj_box_lanes(frame->box);
    LLVMValueRef value = v_spread(e, tj_frame_value(e, frame, node->operands[0]), lanes);
    return frame->fresh ? LLVMBuildSelect(e->builder, frame->fresh, value, identity(e, node, lanes), "")
                        : value;
}

static LLVMValueRef prefix_sums(tj_emitter *e, row *r, tj_frame *frame, const tj_node *node)
{
    LLVMValueRef sums = term(e, frame, node);
    for (int distance = 1; distance < r->along; distance *= 2)
        sums = v_binary(e, TJ_PRIM_ADD, sums,
                        pick_along(e, r, sums, r->along, -distance, 1, r->along, identity(e, node, 1)));
    tj_var total = r->facts[node->id].total;
    LLVMValueRef before = tj_var_get(e, total),
                 last = pick_along(e, r, sums, r->along, r->along - 1, 0, r->along, NULL);
    tj_var_set(e, total, v_binary(e, TJ_PRIM_ADD, before, last));
    return v_binary(e, TJ_PRIM_ADD, sums, before);
}

static LLVMValueRef kept_at(tj_emitter *e, const row *r, const tj_node *node)
{
    return v_at(e, node->type, r->facts[node->id].kept, v_times(e, r->position, tj_box_lanes(r->box)));
}

static LLVMValueRef supply(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    row *r = frame->owner;
    if (!r->facts[node->id].varies) {
        LLVMValueRef value = tj_frame_value(e, &r->folded, node);
        return v_lanes(value) == 1 ? value : pick_along(e, r, value, 1, 0, 0, r->along, NULL);
    }
    if (r->facts[node->id].kept && r->facts[node->id].keeping_pass < r->pass)
        return v_load(e, node->type, tj_box_lanes(r->box), kept_at(e, r, node));
    return node->prim == TJ_PRIM_PREFIX ? prefix_sums(e, r, frame, node) : NULL;
}

static bool folds_now(const row *r, const tj_node *node)
{
    return tj_folds(node) && r->facts[node->id].pass == r->pass + 1;
}

static int pass_of_check(const row *r, const tj_check *check, bool *varies)
{
    const fact *facts[] = {&r->facts[check->holds->id], &r->facts[check->values[0]->id],
                           &r->facts[check->values[1]->id]};
    *varies = facts[0]->varies || facts[1]->varies || facts[2]->varies;
    return (int)tj_max(facts[0]->pass, tj_max(facts[1]->pass, facts[2]->pass));
}

/* Counts this pass's checks and stores, those along the row or the others, and emits them given a frame. */
static int effects(tj_emitter *e, const row *r, tj_frame *frame, bool along_row)
{
    const tj_kernel *kernel = e->kernel;
    int count = 0;
    for (size_t i = 0; i < kernel->check_count; i++) {
        const tj_check *check = &kernel->checks[i];
        bool varies;
        if (pass_of_check(r, check, &varies) == r->pass && varies == along_row && ++count && frame)
            tj_frame_check(e, frame, check);
    }
    for (size_t i = 0; i < kernel->store_count; i++) {
        const tj_store *store = &kernel->stores[i];
        if (r->facts[store->value->id].pass == r->pass && layout_varies(kernel, store->layout) == along_row &&
            ++count && frame)
            tj_frame_store(e, frame, store);
    }
    return count;
}

static void keep_for_later(tj_emitter *e, row *r, const tj_frame *frame)
{
    int lanes = tj_box_lanes(r->box);
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        fact *f = &r->facts[node->id];
        int64_t bytes = r->boxes * lanes * (int64_t)tj_type_size(node->type);
        if (frame->values[node->id] && !f->kept && f->varies && f->wanted_later && f->cost > CHEAP &&
            node->type != TJ_BOOL && e->scratch_bytes + bytes <= MAX_KEPT_BYTES) {
            f->kept = v_scratch(e, bytes, "kept");
            f->keeping_pass = r->pass;
        }
        if (!f->kept || f->keeping_pass != r->pass)
            continue;
        LLVMValueRef value = v_spread(e, frame->values[node->id], lanes);
        v_store(e, value, kept_at(e, r, node));
    }
}

/* As narrow as the values if it can be, so that one comparison serves both. */
static tj_type leader_type(const row *r, const tj_node *node)
{
    tj_type type = node->operands[0]->type;
    return r->boxes <= tj_type_max(type) ? type : r->boxes <= INT16_MAX ? TJ_INT16 : TJ_INT32;
}

static void follow_leader(tj_emitter *e, const row *r, const tj_node *node, LLVMValueRef leads)
{
    tj_var leader = r->facts[node->id].leader;
    LLVMValueRef number =
        LLVMBuildIntCast2(e->builder, r->position, v_type(e, leader_type(r, node), 1), false, "");
    number = v_spread(e, number, leader.lanes);
    tj_var_set(e, leader, LLVMBuildSelect(e->builder, leads, number, tj_var_get(e, leader), ""));
}

static void emit_box(tj_emitter *e, row *r, LLVMValueRef fresh)
{
    tj_frame frame = tj_frame_new(e, r->box);
    frame = (tj_frame){frame.box, frame.values, fresh, supply, r};
    effects(e, r, &frame, true);
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        if (!folds_now(r, node))
            continue;
        LLVMValueRef value = term(e, &frame, node);
        tj_var total = r->facts[node->id].total;
        LLVMValueRef before = tj_var_get(e, total);
        if (node->prim == TJ_PRIM_FIRST_MAX)
            follow_leader(e, r, node, v_binary(e, TJ_PRIM_LT, before, value));
        tj_var_set(e, total, v_binary(e, (tj_prim)node->value.i, before, value));
    }
    keep_for_later(e, r, &frame);
}

/* The lanes that the box before did not cover, where the last box along `axis` overlaps it. */
static LLVMValueRef fresh_lanes(tj_emitter *e, const row *r, const tj_axis *axis, LLVMValueRef step)
{
    int64_t positions[TJ_MAX_LANES];
    int lanes = tj_box_lanes(r->box);
    for (int i = 0; i < lanes; i++)
        positions[i] = i % (r->along * r->inner) / (r->along * r->inner / axis->extent);
    LLVMValueRef overlap = v_binary(e, TJ_PRIM_SUB, v_times(e, step, axis->extent), axis->first);
    overlap = LLVMBuildTrunc(e->builder, overlap, v_type(e, TJ_INT32, 1), "");
    return v_binary(e, TJ_PRIM_LE, v_spread(e, overlap, lanes), v_ints(e, TJ_INT32, positions, lanes));
}

static void emit_row_loops(tj_emitter *e, row *r, tj_axis *axis, LLVMValueRef fresh)
{
    if (axis == r->box->axes + r->box->rank) {
        emit_box(e, r, fresh);
        return;
    }
    if (!tj_is_reduced(e->kernel, axis)) {
        emit_row_loops(e, r, axis + 1, fresh);
        return;
    }
    int64_t steps = tj_ceil_div(axis->size, axis->extent);
    bool overlaps = axis->size % axis->extent, last_apart = overlaps && e->hot;
    LLVMValueRef first_position = v_times(e, r->position, steps);
    TJ_FOR(e, along, steps - last_apart) {
        axis->first = v_piece(e, along.index, axis->extent, last_apart ? steps * axis->extent : axis->size);
        r->position = v_plus(e, first_position, along.index);
        emit_row_loops(e, r, axis + 1,
                       overlaps && !last_apart ? fresh_lanes(e, r, axis, along.index) : fresh);
    }
    if (last_apart) { /* so that no other box pays for masking */
        axis->first = v_index(e, axis->size - axis->extent);
        r->position = v_plus_k(e, first_position, steps - 1);
        emit_row_loops(e, r, axis + 1, fresh_lanes(e, r, axis, v_index(e, steps - 1)));
    }
}

static LLVMValueRef fold_lanes(tj_emitter *e, const row *r, tj_prim prim, tj_type type, LLVMValueRef value)
{
    for (int have = r->along; have > 1; have = (have + 1) / 2) {
        int half = (have + 1) / 2;
        LLVMValueRef low = pick_along(e, r, value, have, 0, 1, half, NULL);
        value =
            v_binary(e, prim, low, pick_along(e, r, value, have, half, 1, half, identity_of(e, prim, type)));
    }
    return value;
}

/* Where in the row each lane found its total. */
static LLVMValueRef leading_positions(tj_emitter *e, const row *r, const tj_node *node)
{
    LLVMValueRef number = tj_var_get(e, r->facts[node->id].leader);
    number = LLVMBuildIntCast2(e->builder, number, v_type_like(e, node->type, number), false, "");
    LLVMValueRef positions = v_like(number, 0);
    int64_t within[TJ_MAX_LANES] = {0}, lane_step = r->inner;
    for (int i = r->box->rank - 1; i >= 0; i--) {
        const tj_axis *axis = &r->box->axes[i];
        if (!tj_is_reduced(e->kernel, axis))
            continue;
        int64_t step = axis->step / e->kernel->reduce_step;
        bool outermost = step * axis->size == e->kernel->reduce_size;
        LLVMValueRef piece = outermost ? number : v_digit(e, &number, tj_ceil_div(axis->size, axis->extent));
        positions = v_plus(e, positions, v_times(e, v_piece(e, piece, axis->extent, axis->size), step));
        for (int lane = 0; lane < v_lanes(number); lane++)
            within[lane] += lane / lane_step % axis->extent * step;
        lane_step *= axis->extent;
    }
    return v_plus(e, positions, v_ints(e, node->type, within, v_lanes(number)));
}

static LLVMValueRef finish_fold(tj_emitter *e, const row *r, const tj_node *node)
{
    LLVMValueRef totals = tj_var_get(e, r->facts[node->id].total);
    LLVMValueRef total = fold_lanes(e, r, (tj_prim)node->value.i, node->operands[0]->type, totals);
    if (node->prim == TJ_PRIM_REDUCE)
        return total;
    LLVMValueRef ties = v_binary(e, TJ_PRIM_EQ, totals, pick_along(e, r, total, 1, 0, 0, r->along, NULL));
    LLVMValueRef positions = leading_positions(e, r, node);
    positions = LLVMBuildSelect(e->builder, ties, positions, v_like(positions, tj_type_max(node->type)), "");
    return fold_lanes(e, r, TJ_PRIM_MIN, node->type, positions);
}

/* If a check that this pass makes along the row has one doubt for all of it, whether any lane has it; else
 * NULL. */
static LLVMValueRef any_doubt(tj_emitter *e, row *r)
{
    for (size_t i = 0; i < e->kernel->check_count; i++) {
        const tj_check *check = &e->kernel->checks[i];
        bool varies;
        if (check->doubt && !r->facts[check->doubt->id].varies &&
            pass_of_check(r, check, &varies) == r->pass && varies)
            return v_any(e, tj_frame_value(e, &r->folded, check->doubt));
    }
    return NULL;
}

static void emit_pass(tj_emitter *e, row *r)
{
    const tj_kernel *kernel = e->kernel;
    int work = effects(e, r, NULL, true);
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        fact *f = &r->facts[node->id];
        if (!f->varies && f->pass == r->pass)
            tj_frame_value(e, &r->folded, node);
        if (folds_now(r, node) || (node->prim == TJ_PRIM_PREFIX && f->pass == r->pass))
            f->total = tj_var_new(e, identity(e, node, tj_box_lanes(r->box)), "total");
        if (folds_now(r, node) && node->prim == TJ_PRIM_FIRST_MAX)
            f->leader =
                tj_var_new(e, LLVMConstNull(v_type(e, leader_type(r, node), f->total.lanes)), "leader");
        work += folds_now(r, node);
    }
    effects(e, r, &r->folded, false);
    r->position = v_index(e, 0);
    LLVMValueRef doubt = work == 1 ? any_doubt(e, r) : NULL;
    if (doubt) {
        TJ_IF_RARELY(e, doubtful, doubt) {
            emit_row_loops(e, r, r->box->axes, NULL);
        }
    } else if (work) {
        emit_row_loops(e, r, r->box->axes, NULL);
    }
    for (size_t i = 0; i < kernel->node_count; i++)
        if (folds_now(r, kernel->nodes[i]))
            r->folded.values[kernel->nodes[i]->id] = finish_fold(e, r, kernel->nodes[i]);
}

void tj_emit_reductions(tj_emitter *e, tj_box *box)
{
    const tj_kernel *kernel = e->kernel;
    row r = {box, *box, .facts = TJ_NEW(&e->arena, fact, kernel->node_count + 1), .outer = 1, 1, 1, 1};
    for (int i = 0; i < box->rank; i++) {
        const tj_axis *axis = &box->axes[i];
        bool reduced = tj_is_reduced(kernel, axis);
        *(reduced ? &r.along : axis->step < kernel->reduce_step ? &r.inner : &r.outer) *= (int)axis->extent;
        r.boxes *= reduced ? tj_ceil_div(axis->size, axis->extent) : 1;
        if (reduced)
            r.folded_box.axes[i] = (tj_axis){axis->step, axis->size, 1, v_index(e, 0)};
    }
    r.folded = tj_frame_new(e, &r.folded_box);
    find_facts(kernel, r.facts);
    int last = 0;
    for (size_t id = 1; id <= kernel->node_count; id++)
        last = (int)tj_max(last, r.facts[id].pass);
    for (; r.pass <= last; r.pass++)
        emit_pass(e, &r);
}
