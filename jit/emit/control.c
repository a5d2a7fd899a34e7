/* Variables, loops and branches. */
#include "jit/emit/emit.h"

tj_var tj_var_new(tj_emitter *e, LLVMValueRef value, const char *name)
{
    LLVMTypeRef type = LLVMTypeOf(v_padded(e, value));
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder), entry = LLVMGetEntryBasicBlock(e->function);
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
    tj_var var = {LLVMBuildAlloca(e->builder, type, name), type, v_lanes(value)};
    LLVMPositionBuilderAtEnd(e->builder, here);
    tj_var_set(e, var, value);
    return var;
}

LLVMValueRef tj_var_get(tj_emitter *e, tj_var var)
{
    return v_slice(e, LLVMBuildLoad2(e->builder, var.type, var.slot, ""), 0, 1, var.lanes);
}

void tj_var_set(tj_emitter *e, tj_var var, LLVMValueRef value)
{
    LLVMBuildStore(e->builder, v_padded(e, value), var.slot);
}

static LLVMBasicBlockRef new_block(tj_emitter *e, const char *name, const char *suffix)
{
    return LLVMCreateBasicBlockInContext(e->context, tj_format(&e->arena, "%s.%s", name, suffix));
}

static void enter(tj_emitter *e, LLVMBasicBlockRef block)
{
    LLVMAppendExistingBasicBlock(e->function, block);
    LLVMPositionBuilderAtEnd(e->builder, block);
}

tj_loop tj_loop_begin(tj_emitter *e, const char *name, LLVMValueRef first, LLVMValueRef end)
{
    if (LLVMIsAConstantInt(first) && end == v_plus_k(e, first, 1))
        return (tj_loop){first, end, .open = true};
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder), head = new_block(e, name, "loop");
    LLVMBuildBr(e->builder, head);
    enter(e, head);
    LLVMValueRef index = LLVMBuildPhi(e->builder, LLVMTypeOf(first), name);
    LLVMAddIncoming(index, &first, &before, 1);
    return (tj_loop){index, end, head, name, true};
}

void tj_loop_end(tj_emitter *e, tj_loop *loop)
{
    loop->open = false;
    if (!loop->head)
        return;
    LLVMBasicBlockRef last = LLVMGetInsertBlock(e->builder), done = new_block(e, loop->name, "done");
    LLVMValueRef next = v_named(v_plus_k(e, loop->index, 1), tj_format(&e->arena, "%s.next", loop->name));
    LLVMAddIncoming(loop->index, &next, &last, 1);
    LLVMBuildCondBr(e->builder, LLVMBuildICmp(e->builder, LLVMIntNE, next, loop->end, ""), loop->head, done);
    enter(e, done);
}

static void mark_rare(tj_emitter *e, LLVMValueRef branch)
{
    static const char kind[] = "prof", tag[] = "branch_weights";
    LLVMMetadataRef parts[] = {LLVMMDStringInContext2(e->context, tag, sizeof tag - 1),
                               LLVMValueAsMetadata(v_const(e, TJ_INT32, (tj_scalar){.i = 1})),
                               LLVMValueAsMetadata(v_const(e, TJ_INT32, (tj_scalar){.i = 1 << 24}))};
    LLVMSetMetadata(
        branch, LLVMGetMDKindIDInContext(e->context, kind, sizeof kind - 1),
        LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, parts, TJ_COUNT(parts))));
}

LLVMBasicBlockRef tj_if_begin(tj_emitter *e, const char *name, LLVMValueRef condition, bool rare)
{
    LLVMBasicBlockRef then = new_block(e, name, "then"), after = new_block(e, name, "after");
    LLVMValueRef branch = LLVMBuildCondBr(e->builder, condition, then, after);
    if (rare)
        mark_rare(e, branch);
    enter(e, then);
    return after;
}

LLVMBasicBlockRef tj_if_end(tj_emitter *e, LLVMBasicBlockRef after)
{
    LLVMBuildBr(e->builder, after);
    enter(e, after);
    return nullptr;
}

LLVMValueRef v_compare(tj_emitter *e, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b)
{
    return LLVMBuildICmp(e->builder, predicate, a, v_like(a, b), "");
}

LLVMValueRef v_any(tj_emitter *e, LLVMValueRef lanes)
{
    LLVMTypeRef type = LLVMTypeOf(lanes);
    return v_lanes(lanes) == 1 ? lanes : v_call(e, "llvm.vector.reduce.or", &type, 1, &lanes, 1);
}

LLVMValueRef v_any_not_finite(tj_emitter *e, LLVMValueRef floats)
{
    LLVMValueRef zero = LLVMBuildFSub(e->builder, floats, floats, "");
    return v_any(e, LLVMBuildFCmp(e->builder, LLVMRealUNO, zero, zero, ""));
}
