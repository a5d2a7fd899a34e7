/* LLVM carries a vector whose lanes are not a power of two from block to block as so many scalars, and builds
 * it again wherever it is used. Such a vector is padded for the journey, after hoisting has decided who
 * travels. */
#include "jit/module.h"

static bool is_odd_vector(LLVMValueRef value)
{
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind &&
           v_lanes(value) != tj_power_above(v_lanes(value));
}

/* Variables are padded already, so phis need nothing. */
static void pad_for_other_blocks(tj_emitter *e, LLVMValueRef value)
{
    LLVMValueRef padded = nullptr;
    for (LLVMUseRef use = LLVMGetFirstUse(value), next; use; use = next) {
        next = LLVMGetNextUse(use);
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMGetInstructionParent(user) == LLVMGetInstructionParent(value) || LLVMIsAPHINode(user))
            continue;
        if (!padded) {
            LLVMPositionBuilderBefore(e->builder,
                                      LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(value)));
            padded = v_padded(e, value);
        }
        LLVMPositionBuilderBefore(e->builder, user);
        int operand = 0;
        while (LLVMGetOperandUse(user, (unsigned)operand) != use)
            operand++;
        LLVMSetOperand(user, (unsigned)operand, v_slice(e, padded, 0, 1, v_lanes(value)));
    }
}

void tj_pad_odd_vectors(tj_emitter *e)
{
    for (LLVMValueRef f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(f); block; block = LLVMGetNextBasicBlock(block))
            for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
                if (is_odd_vector(i))
                    pad_for_other_blocks(e, i);
    tj_arena_free(&e->arena);
}
