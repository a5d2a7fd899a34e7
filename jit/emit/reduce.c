/* Row programs: maps that reduce. The kernel passes over a row once for each reduction that another waits
 * on; softmax takes three passes. Lanes along the row accumulate apart, and are folded after each pass. */
#include "jit/emit/box.h"
#include <math.h>

/* A value that takes more operations than this is kept for later passes, if the row is not too long. */
constexpr int CHEAP = 6;
constexpr int MAX_KEPT_BYTES = 128 * 1024;

/* What is known about one node. */
typedef struct fact {
    bool varies;       /* along the row */
    int pass;          /* the first that can compute it */
    int cost;          /* in operations along the row; counting stops once it is not CHEAP */
    bool wanted_later; /* by a node of a later pass */
    LLVMValueRef kept; /* scratch memory that holds it for the whole row, or null */
    int keeping_pass;  /* the one that writes it there */
    tj_var total;      /* for a fold or a PREFIX: what each lane has so far */
    tj_var leader;     /* for FIRST_MAX: the number of the box in which each lane found its total */
} fact;

typedef struct row {
    tj_box *box;
    int outer, along, inner; /* the box's lanes: before, on and after the reduced axes */
    int64_t boxes;           /* in a row */
    tj_box folded_box;       /* the box, with one lane along the row */
    tj_frame folded;         /* what does not vary along the row, in that box */
    fact *facts;             /* by node id */

    int pass;              /* the one being emitted */
    LLVMValueRef position; /* the number of the box being emitted, in its row */
} row;

/* ---- What belongs to which pass ---- */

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
        for (int j = 0; j < tj_operand_count(node); j++) {
            fact *operand = &facts[node->operands[j]->id];
            operand->wanted_later |= operand->pass < f->pass;
        }
        if (tj_folds(node))
            *f = (fact){.pass = f->pass + 1};
    }
}

/* Whether this pass gathers a fold, whose result the next pass has. */
static bool folds_now(const row *r, const tj_node *node)
{
    return tj_folds(node) && r->facts[node->id].pass == r->pass + 1;
}

/* A pass makes its checks and stores either all along the row, or once for the whole of it. */
typedef enum scope { ONCE, ALONG_ROW } scope;

static bool checks_now(const row *r, const tj_check *check, scope where)
{
    const fact *holds = &r->facts[check->holds->id];
    const fact *a = &r->facts[check->values[0]->id], *b = &r->facts[check->values[1]->id];
    bool varies = holds->varies || a->varies || b->varies;
    return tj_max(holds->pass, tj_max(a->pass, b->pass)) == r->pass && varies == (where == ALONG_ROW);
}

static bool stores_now(const tj_kernel *kernel, const row *r, const tj_store *store, scope where)
{
    return r->facts[store->value->id].pass == r->pass &&
           layout_varies(kernel, store->layout) == (where == ALONG_ROW);
}

/* The checks, stores and folds for which this pass must go along the row. */
static int jobs_along_row(const tj_kernel *kernel, const row *r)
{
    int jobs = 0;
    for (size_t i = 0; i < kernel->check_count; i++)
        jobs += checks_now(r, &kernel->checks[i], ALONG_ROW);
    for (size_t i = 0; i < kernel->store_count; i++)
        jobs += stores_now(kernel, r, &kernel->stores[i], ALONG_ROW);
    for (size_t i = 0; i < kernel->node_count; i++)
        jobs += folds_now(r, kernel->nodes[i]);
    return jobs;
}

/* ---- Lanes along the row ---- */

/* The primitive that a fold or a PREFIX applies. */
static tj_prim prim_of(const tj_node *node)
{
    return (tj_prim)node->value.i;
}

static double real_identity(tj_prim prim)
{
    switch (prim) {
        // clang-format off
    case TJ_PRIM_ADD: return -0.0;
    case TJ_PRIM_MUL: return 1;
    case TJ_PRIM_MAX: return -INFINITY;
    case TJ_PRIM_MIN: return INFINITY;
    default: return NAN; /* which MAX_NUMBER and MIN_NUMBER ignore */
        // clang-format on
    }
}

static LLVMValueRef identity_of(tj_emitter *e, tj_prim prim, tj_type type)
{
    tj_scalar value = {};
    if (tj_is_real(type))
        value.f = real_identity(prim);
    else if (prim == TJ_PRIM_MAX)
        value.i = tj_type_min(type);
    else if (prim == TJ_PRIM_MIN)
        value.i = tj_type_max(type);
    return v_const(e, type, value);
}

static LLVMValueRef identity(tj_emitter *e, const tj_node *node, int lanes)
{
    return v_spread(e, identity_of(e, prim_of(node), node->operands[0]->type), lanes);
}

/* From a vector with `have` lanes along the row, one with `count`: positions first, first + step, ...
 * Those out of range are taken from `otherwise`. */
static LLVMValueRef pick_along(tj_emitter *e, const row *r, LLVMValueRef value, int have, int first, int step,
                               int count, LLVMValueRef otherwise)
{
    int64_t picks[TJ_MAX_LANES] = {}, inside[TJ_MAX_LANES];
    int lanes = r->outer * count * r->inner;
    bool all_inside = true;
    for (int i = 0; i < lanes; i++) {
        int outer = i / r->inner / count, along = i / r->inner % count, inner = i % r->inner;
        int position = first + along * step;
        inside[i] = position >= 0 && position < have;
        all_inside &= inside[i];
        picks[i] = (outer * have + tj_clamp(position, 0, have - 1)) * r->inner + inner;
    }
    value = v_pick(e, value, picks, lanes);
    if (all_inside)
        return value;
    return LLVMBuildSelect(e->builder, v_ints(e, TJ_BOOL, inside, lanes), value,
                           v_spread(e, otherwise, lanes), "");
}

/* A value of the folded box, repeated along the row to fill the whole box. */
static LLVMValueRef unfold(tj_emitter *e, const row *r, LLVMValueRef value)
{
    return pick_along(e, r, value, 1, 0, 0, r->along, nullptr);
}

static LLVMValueRef fold_lanes(tj_emitter *e, const row *r, tj_prim prim, tj_type type, LLVMValueRef value)
{
    for (int have = r->along; have > 1; have = (have + 1) / 2) {
        int half = (have + 1) / 2;
        LLVMValueRef low = pick_along(e, r, value, have, 0, 1, half, nullptr);
        LLVMValueRef high = pick_along(e, r, value, have, half, 1, half, identity_of(e, prim, type));
        value = v_binary(e, prim, low, high);
    }
    return value;
}

/* ---- FIRST_MAX ---- */

/* As narrow as the values if it can be, so that one comparison serves both. */
static tj_type leader_type(const row *r, const tj_node *node)
{
    tj_type type = node->operands[0]->type;
    if (r->boxes <= tj_type_max(type))
        return type;
    return r->boxes <= INT16_MAX ? TJ_INT16 : TJ_INT32;
}

static void follow_leader(tj_emitter *e, const row *r, const tj_node *node, LLVMValueRef leads)
{
    tj_var leader = r->facts[node->id].leader;
    LLVMValueRef number =
        LLVMBuildIntCast2(e->builder, r->position, v_type(e, leader_type(r, node), 1), false, "");
    number = v_spread(e, number, leader.lanes);
    tj_var_set(e, leader, LLVMBuildSelect(e->builder, leads, number, tj_var_get(e, leader), ""));
}

/* Where in the row each lane found its total. */
static LLVMValueRef leading_positions(tj_emitter *e, const row *r, const tj_node *node)
{
    LLVMValueRef number = tj_var_get(e, r->facts[node->id].leader);
    number = LLVMBuildIntCast2(e->builder, number, v_type_like(e, node->type, number), false, "");
    LLVMValueRef positions = v_like(number, 0);
    int64_t within[TJ_MAX_LANES] = {}, lane_step = r->inner;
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

/* The first position at which a lane found the row's `greatest`. */
static LLVMValueRef first_position(tj_emitter *e, const row *r, const tj_node *node, LLVMValueRef totals,
                                   LLVMValueRef greatest)
{
    LLVMValueRef ties = v_binary(e, TJ_PRIM_EQ, totals, unfold(e, r, greatest));
    LLVMValueRef positions = leading_positions(e, r, node);
    positions = LLVMBuildSelect(e->builder, ties, positions, v_like(positions, tj_type_max(node->type)), "");
    return fold_lanes(e, r, TJ_PRIM_MIN, node->type, positions);
}

/* ---- One box of one pass ---- */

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
    LLVMValueRef before = tj_var_get(e, total);
    LLVMValueRef last = pick_along(e, r, sums, r->along, r->along - 1, 0, r->along, nullptr);
    tj_var_set(e, total, v_binary(e, TJ_PRIM_ADD, before, last));
    return v_binary(e, TJ_PRIM_ADD, sums, before);
}

static LLVMValueRef kept_at(tj_emitter *e, const row *r, const tj_node *node)
{
    return v_at(e, node->type, r->facts[node->id].kept, v_times(e, r->position, tj_box_lanes(r->box)));
}

/* Stores the dear values that this box has computed and that a later pass would compute again. */
static void keep_for_later(tj_emitter *e, row *r, const tj_frame *frame)
{
    int lanes = tj_box_lanes(r->box);
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        fact *f = &r->facts[node->id];
        int64_t bytes = r->boxes * lanes * (int64_t)tj_type_size(node->type);
        bool worth_keeping = f->varies && f->wanted_later && f->cost > CHEAP && node->type != TJ_BOOL;
        if (worth_keeping && frame->values[node->id] && !f->kept &&
            e->scratch_bytes + bytes <= MAX_KEPT_BYTES) {
            f->kept = v_scratch(e, bytes, "kept");
            f->keeping_pass = r->pass;
        }
        if (f->kept && f->keeping_pass == r->pass) {
            LLVMValueRef value = v_spread(e, frame->values[node->id], lanes);
            v_store(e, value, kept_at(e, r, node));
        }
    }
}

static LLVMValueRef supply(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    row *r = frame->owner;
    const fact *f = &r->facts[node->id];
    if (!f->varies) {
        LLVMValueRef value = tj_frame_value(e, &r->folded, node);
        return v_lanes(value) == 1 ? value : unfold(e, r, value);
    }
    if (f->kept && f->keeping_pass < r->pass)
        return v_load(e, node->type, tj_box_lanes(r->box), kept_at(e, r, node));
    return node->prim == TJ_PRIM_PREFIX ? prefix_sums(e, r, frame, node) : nullptr;
}

static void check_and_store(tj_emitter *e, const row *r, tj_frame *frame, scope where)
{
    const tj_kernel *kernel = e->kernel;
    for (size_t i = 0; i < kernel->check_count; i++)
        if (checks_now(r, &kernel->checks[i], where))
            tj_frame_check(e, frame, &kernel->checks[i]);
    for (size_t i = 0; i < kernel->store_count; i++)
        if (stores_now(kernel, r, &kernel->stores[i], where))
            tj_frame_store(e, frame, &kernel->stores[i]);
}

static void emit_box(tj_emitter *e, row *r, LLVMValueRef fresh)
{
    tj_frame frame = tj_frame_new(e, r->box);
    frame.fresh = fresh;
    frame.supply = supply;
    frame.owner = r;
    check_and_store(e, r, &frame, ALONG_ROW);
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        if (!folds_now(r, node))
            continue;
        LLVMValueRef value = term(e, &frame, node);
        tj_var total = r->facts[node->id].total;
        LLVMValueRef before = tj_var_get(e, total);
        if (node->prim == TJ_PRIM_FIRST_MAX)
            follow_leader(e, r, node, v_binary(e, TJ_PRIM_LT, before, value));
        tj_var_set(e, total, v_binary(e, prim_of(node), before, value));
    }
    keep_for_later(e, r, &frame);
}

/* ---- Passes ---- */

/* The lanes that the box before did not cover, where the last box along `axis` overlaps it. */
static LLVMValueRef fresh_lanes(tj_emitter *e, const row *r, const tj_axis *axis, LLVMValueRef step)
{
    int64_t positions[TJ_MAX_LANES];
    int lanes = tj_box_lanes(r->box), row_lanes = r->along * r->inner;
    for (int i = 0; i < lanes; i++)
        positions[i] = i % row_lanes / (row_lanes / axis->extent);
    LLVMValueRef overlap = v_binary(e, TJ_PRIM_SUB, v_times(e, step, axis->extent), axis->first);
    overlap = LLVMBuildTrunc(e->builder, overlap, v_type(e, TJ_INT32, 1), "");
    return v_binary(e, TJ_PRIM_LE, v_spread(e, overlap, lanes), v_ints(e, TJ_INT32, positions, lanes));
}

/* A loop for each reduced axis from `axis` on. */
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
    bool overlaps = axis->size % axis->extent != 0;
    bool last_apart = overlaps && e->hot; /* so that no other box pays for masking */
    LLVMValueRef start = v_times(e, r->position, steps);
    TJ_FOR(e, along, steps - last_apart) {
        axis->first = v_piece(e, along.index, axis->extent, last_apart ? steps * axis->extent : axis->size);
        r->position = v_plus(e, start, along.index);
        emit_row_loops(e, r, axis + 1,
                       overlaps && !last_apart ? fresh_lanes(e, r, axis, along.index) : fresh);
    }
    if (last_apart) {
        axis->first = v_index(e, axis->size - axis->extent);
        r->position = v_plus_k(e, start, steps - 1);
        emit_row_loops(e, r, axis + 1, fresh_lanes(e, r, axis, v_index(e, steps - 1)));
    }
}

/* Whether any lane has the doubt of a check that this pass makes along the row. null unless some such check
 * has one doubt for the whole row. */
static LLVMValueRef any_doubt(tj_emitter *e, row *r)
{
    for (size_t i = 0; i < e->kernel->check_count; i++) {
        const tj_check *check = &e->kernel->checks[i];
        if (check->doubt && !r->facts[check->doubt->id].varies && checks_now(r, check, ALONG_ROW))
            return v_any(e, tj_frame_value(e, &r->folded, check->doubt));
    }
    return nullptr;
}

/* Computes what is the same all along the row, and clears the totals. */
static void begin_pass(tj_emitter *e, row *r)
{
    int lanes = tj_box_lanes(r->box);
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        fact *f = &r->facts[node->id];
        if (!f->varies && f->pass == r->pass)
            tj_frame_value(e, &r->folded, node);
        if (folds_now(r, node) || (node->prim == TJ_PRIM_PREFIX && f->pass == r->pass))
            f->total = tj_var_new(e, identity(e, node, lanes), "total");
        if (folds_now(r, node) && node->prim == TJ_PRIM_FIRST_MAX)
            f->leader = tj_var_new(e, LLVMConstNull(v_type(e, leader_type(r, node), lanes)), "leader");
    }
}

/* Folds the lanes of each total, for the passes to come. */
static void end_pass(tj_emitter *e, row *r)
{
    for (size_t i = 0; i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        if (!folds_now(r, node))
            continue;
        LLVMValueRef totals = tj_var_get(e, r->facts[node->id].total);
        LLVMValueRef total = fold_lanes(e, r, prim_of(node), node->operands[0]->type, totals);
        r->folded.values[node->id] =
            node->prim == TJ_PRIM_FIRST_MAX ? first_position(e, r, node, totals, total) : total;
    }
}

static void emit_pass(tj_emitter *e, row *r)
{
    begin_pass(e, r);
    check_and_store(e, r, &r->folded, ONCE);
    r->position = v_index(e, 0);
    /* A pass whose one job is a check is skipped unless the row is in doubt. */
    int jobs = jobs_along_row(e->kernel, r);
    LLVMValueRef doubt = jobs == 1 ? any_doubt(e, r) : nullptr;
    if (doubt) {
        TJ_IF_RARELY(e, doubtful, doubt) {
            emit_row_loops(e, r, r->box->axes, nullptr);
        }
    } else if (jobs > 0) {
        emit_row_loops(e, r, r->box->axes, nullptr);
    }
    end_pass(e, r);
}

void tj_emit_reductions(tj_emitter *e, tj_box *box)
{
    const tj_kernel *kernel = e->kernel;
    row r = {.box = box, .outer = 1, .along = 1, .inner = 1, .boxes = 1, .folded_box = *box};
    for (int i = 0; i < box->rank; i++) {
        const tj_axis *axis = &box->axes[i];
        if (tj_is_reduced(kernel, axis)) {
            r.along *= (int)axis->extent;
            r.boxes *= tj_ceil_div(axis->size, axis->extent);
            r.folded_box.axes[i] = (tj_axis){axis->step, axis->size, .extent = 1, .first = v_index(e, 0)};
        } else if (axis->step < kernel->reduce_step) {
            r.inner *= (int)axis->extent;
        } else {
            r.outer *= (int)axis->extent;
        }
    }
    r.folded = tj_frame_new(e, &r.folded_box);
    r.facts = TJ_NEW(&e->arena, fact, kernel->node_count + 1);
    find_facts(kernel, r.facts);
    int last = 0;
    for (size_t id = 1; id <= kernel->node_count; id++)
        last = (int)tj_max(last, r.facts[id].pass);
    for (; r.pass <= last; r.pass++)
        emit_pass(e, &r);
}
