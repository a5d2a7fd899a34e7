/* LLVM's loop strength reduction tries every way to regroup the terms of each address in an innermost loop,
 * which can take half of all compile time. The terms that the outer loops contribute are best left as one
 * sum. Freezing that sum hides its parts, and costs no instruction. In a long loop, which would not notice
 * the saving of a multiply, the scaled indices are hidden too. */
#include "jit/module.h"

/* Constant offsets stay visible: they fold into addressing modes. */
static bool is_sum(LLVMValueRef value)
{
    LLVMOpcode code = LLVMGetInstructionOpcode(value);
    return (code == LLVMAdd || code == LLVMGetElementPtr) && v_lanes(value) == 1 &&
           !LLVMIsConstant(LLVMGetOperand(value, 1));
}

static bool is_scaled_index(LLVMValueRef value)
{
    return LLVMGetInstructionOpcode(value) == LLVMMul && v_lanes(value) == 1;
}

static void freeze_each(LLVMBuilderRef builder, LLVMBasicBlockRef block, bool (*is_wanted)(LLVMValueRef))
{
    for (LLVMValueRef value = LLVMGetFirstInstruction(block); value; value = LLVMGetNextInstruction(value)) {
        if (!is_wanted(value))
            continue;
        LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(value));
        LLVMValueRef frozen = LLVMBuildFreeze(builder, value, "");
        LLVMReplaceAllUsesWith(value, frozen);
        LLVMSetOperand(frozen, 0, value);
    }
}

/* A loop that accumulates is tight, and one that is short notices an instruction more. */
static bool gains_from_reduction(LLVMBasicBlockRef head)
{
    constexpr int SHORT = 40;
    int count = 0;
    for (LLVMValueRef value = LLVMGetFirstInstruction(head); value;
         value = LLVMGetNextInstruction(value), count++)
        if (LLVMIsAPHINode(value) && v_lanes(value) > 1)
            return true;
    return count < SHORT;
}

/* Blocks lie in the order of the source, so an innermost loop ends at the first branch that goes back. */
static void freeze_function(LLVMBuilderRef builder, LLVMValueRef function)
{
    tj_arena arena = {};
    tj_map seen = {}; /* since the last such loop */
    LLVMBasicBlockRef outer = LLVMGetFirstBasicBlock(function);
    for (LLVMBasicBlockRef block = outer; block; block = LLVMGetNextBasicBlock(block)) {
        *tj_map_slot(&arena, &seen, (void *)&block, sizeof block) = block;
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
        LLVMBasicBlockRef head = LLVMGetNumSuccessors(branch) ? LLVMGetSuccessor(branch, 0) : nullptr;
        if (!tj_map_get(&seen, (void *)&head, sizeof head))
            continue;
        for (; outer != head; outer = LLVMGetNextBasicBlock(outer))
            freeze_each(builder, outer, is_sum);
        if (!gains_from_reduction(head))
            freeze_each(builder, head, is_scaled_index);
        outer = LLVMGetNextBasicBlock(block);
        seen = (tj_map){};
    }
    tj_arena_free(&arena);
}

void tj_freeze_bases(tj_emitter *e)
{
    for (LLVMValueRef f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f))
        freeze_function(e->builder, f);
}
