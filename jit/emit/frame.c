/* Emits a kernel's expression, checks and stores for one box. */
#include "jit/abi.h"
#include "jit/emit/box.h"

tj_frame tj_frame_new(tj_emitter *e, const tj_box *box)
{
    return (tj_frame){box, TJ_NEW(&e->arena, LLVMValueRef, e->kernel->node_count + 1)};
}

static LLVMValueRef lookup(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    LLVMValueRef offset = tj_frame_value(e, frame, node->operands[0]), found = nullptr;
    if (tj_is_byte_table(node))
        found = v_byte_table(e, v_address(e, node->buffer, node->layout->offset),
                             LLVMBuildTrunc(e->builder, offset, v_type_like(e, TJ_INT8, offset), ""));
    else
        found = v_word_pairs(e, node, offset);
    return found ? found : tj_box_load(e, frame->box, node, offset);
}

static LLVMValueRef arithmetic(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    LLVMValueRef operands[TJ_MAX_OPERANDS] = {};
    int count = tj_operand_count(node), lanes = 1;
    for (int i = 0; i < count; i++) {
        operands[i] = tj_frame_value(e, frame, node->operands[i]);
        lanes = (int)tj_max(lanes, v_lanes(operands[i]));
    }
    for (int i = 0; i < count; i++)
        operands[i] = v_spread(e, operands[i], lanes);
    return tj_emit_prim(e, node, operands);
}

static LLVMValueRef compute(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    switch (node->prim) {
        // clang-format off
    case TJ_PRIM_CONST: return v_const(e, node->type, node->value);
    case TJ_PRIM_LOAD: return tj_box_load(e, frame->box, node, nullptr);
    case TJ_PRIM_LOOKUP: return lookup(e, frame, node);
    case TJ_PRIM_INDEX: return tj_box_offsets(e, frame->box, node->layout);
    case TJ_PRIM_OVERSHOOT: return tj_box_overshoot(e, frame->box, node);
    default: return arithmetic(e, frame, node);
        // clang-format on
    }
}

LLVMValueRef tj_frame_value(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    LLVMValueRef *value = &frame->values[node->id];
    if (!*value && frame->supply)
        *value = frame->supply(e, frame, node);
    if (!*value)
        *value = tj_emit_idiom(e, frame, node);
    if (!*value)
        *value = compute(e, frame, node);
    return *value;
}

static LLVMValueRef lane_of(tj_emitter *e, LLVMValueRef value, LLVMValueRef lane)
{
    return v_lanes(value) == 1 ? value : LLVMBuildExtractElement(e->builder, value, lane, "");
}

static LLVMValueRef as_word(tj_emitter *e, LLVMValueRef value, tj_type type)
{
    if (!tj_is_real(type))
        return LLVMBuildIntCast2(e->builder, value, v_type(e, TJ_INT64, 1), type != TJ_BOOL, "");
    return v_recast(e, LLVMBuildFPCast(e->builder, value, v_type(e, TJ_FP64, 1), ""), TJ_INT64);
}

static LLVMValueRef worker_field(tj_emitter *e, size_t offset)
{
    return v_at_k(e, TJ_INT8, e->worker, (int64_t)offset);
}

/* Keeps a failure if it is the thread's lowest so far. */
static void record(tj_emitter *e, const tj_box *box, const tj_check *check, LLVMValueRef lane,
                   const LLVMValueRef *values)
{
    LLVMValueRef element =
        check->shape ? v_offset(e, check->element, tj_box_index(e, box, lane)) : v_index(e, 0);
    LLVMValueRef order = v_plus_k(e, element, (int64_t)check->rank << TJ_ELEMENT_BITS);
    LLVMValueRef least = v_load(e, TJ_INT64, 1, worker_field(e, offsetof(tj_worker, order)));
    TJ_IF(e, lowest, LLVMBuildICmp(e->builder, LLVMIntSLT, order, least, "")) {
        v_store(e, order, worker_field(e, offsetof(tj_worker, order)));
        v_store(e, v_index(e, check - e->kernel->checks), worker_field(e, offsetof(tj_worker, check)));
        for (size_t i = 0; i < TJ_COUNT(check->values); i++) {
            LLVMValueRef word = as_word(e, lane_of(e, values[i], lane), check->values[i]->type);
            v_store(e, word, worker_field(e, offsetof(tj_worker, values) + i * sizeof(int64_t)));
        }
    }
}

void tj_frame_check(tj_emitter *e, tj_frame *frame, const tj_check *check)
{
    LLVMValueRef fails = LLVMBuildNot(e->builder, tj_frame_value(e, frame, check->holds), check->rule);
    if (frame->fresh && v_lanes(fails) > 1)
        fails = v_binary(e, TJ_PRIM_AND, fails, frame->fresh);
    LLVMValueRef any = v_any(e, fails), values[TJ_COUNT(check->values)];
    for (size_t i = 0; i < TJ_COUNT(values); i++)
        values[i] = tj_frame_value(e, frame, check->values[i]);
    TJ_IF_RARELY(e, fault, any) {
        LLVMValueRef flags = LLVMBuildSExt(e->builder, fails, v_type_like(e, TJ_INT8, fails), "");
        TJ_FOR(e, lane, v_lanes(fails)) {
            TJ_IF(e, failed, v_compare(e, LLVMIntNE, lane_of(e, flags, lane.index), 0)) {
                record(e, frame->box, check, lane.index, values);
            }
        }
    }
}

void tj_frame_store(tj_emitter *e, tj_frame *frame, const tj_store *store)
{
    LLVMValueRef value = tj_frame_value(e, frame, store->value);
    tj_box_store(e, frame->box, store, value,
                 store->offset ? tj_frame_value(e, frame, store->offset) : nullptr);
}

/* Makes the checks from `first` on that share a doubt, and returns how many they are. */
static size_t check_if_in_doubt(tj_emitter *e, tj_frame *frame, size_t first)
{
    const tj_kernel *kernel = e->kernel;
    const tj_node *doubt = kernel->checks[first].doubt;
    size_t next = first;
    TJ_IF_RARELY(e, doubtful, v_any(e, tj_frame_value(e, frame, doubt))) {
        tj_frame own = *frame; /* what is computed here does not exist after the branch */
        own.values =
            tj_arena_copy(&e->arena, (void *)frame->values, (kernel->node_count + 1) * sizeof(LLVMValueRef));
        for (; next < kernel->check_count && kernel->checks[next].doubt == doubt; next++)
            tj_frame_check(e, &own, &kernel->checks[next]);
    }
    return next - first;
}

void tj_frame_finish(tj_emitter *e, tj_frame *frame)
{
    const tj_kernel *kernel = e->kernel;
    for (size_t i = 0; i < kernel->check_count;) {
        if (kernel->checks[i].doubt)
            i += check_if_in_doubt(e, frame, i);
        else
            tj_frame_check(e, frame, &kernel->checks[i++]);
    }
    for (size_t i = 0; i < kernel->store_count; i++)
        tj_frame_store(e, frame, &kernel->stores[i]);
}
