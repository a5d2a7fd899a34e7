/* Dot products of small integers, with the instruction that the target has for them. */
#include "jit/emit/emit.h"

static LLVMValueRef portable_dot(tj_emitter *e, tj_type operand, LLVMValueRef sum, LLVMValueRef a,
                                 LLVMValueRef b)
{
    tj_type element = tj_stored_type(operand);
    int lanes = v_lanes(sum), group = 4 / (int)tj_type_size(element);
    LLVMTypeRef wide = v_type(e, TJ_INT32, lanes * group);
    a = LLVMBuildIntCast2(e->builder, v_recast(e, a, element), wide, operand != TJ_UINT8, "");
    LLVMValueRef products =
        v_binary(e, TJ_PRIM_MUL, a, LLVMBuildSExt(e->builder, v_recast(e, b, element), wide, ""));
    for (; group > 1; group /= 2) {
        LLVMValueRef even = v_slice(e, products, 0, 2, lanes * group / 2);
        products = v_binary(e, TJ_PRIM_ADD, even, v_slice(e, products, 1, 2, lanes * group / 2));
    }
    return v_binary(e, TJ_PRIM_ADD, sum, products);
}

/* Two SMLALs. The operands are split once for all the sums that share them. */
static LLVMValueRef split_dot(tj_emitter *e, LLVMValueRef *in)
{
    LLVMValueRef sum = in[0], halves[2];
    LLVMTypeRef type = LLVMTypeOf(sum);
    for (int parity = 0; parity < 2; parity++) {
        for (int i = 0; i < 2; i++) {
            LLVMValueRef low = v_binary(e, TJ_PRIM_SHR_ZERO, in[1 + i], v_like(sum, 16 * parity));
            halves[i] = LLVMBuildTrunc(e->builder, low, v_type_like(e, TJ_INT16, sum), "");
        }
        sum = v_binary(e, TJ_PRIM_ADD, sum, v_call(e, "llvm.aarch64.neon.smull", &type, 1, halves, 2));
    }
    return sum;
}

/* For one whole register: sum, a, b. */
static LLVMValueRef register_dot(tj_emitter *e, LLVMValueRef *in, const void *context)
{
    tj_type operand = *(const tj_type *)context;
    int bits = 32 * v_lanes(in[0]);
    if (operand == TJ_INT8) {
        LLVMTypeRef types[] = {LLVMTypeOf(in[0]), v_type(e, TJ_INT8, bits / 8)};
        return v_call(e, "llvm.aarch64.neon.sdot", types, TJ_COUNT(types), in, 3);
    }
    if (e->machine->splits_words)
        return split_dot(e, in);
    if (e->machine->word_dot) {
        const char *name = tj_format(&e->arena, "llvm.x86.avx512.%s.%d",
                                     operand == TJ_UINT8 ? "vpdpbusd" : "vpdpwssd", bits);
        return v_call(e, name, nullptr, 0, in, 3);
    }
    const char *name = bits == 512   ? "llvm.x86.avx512.pmaddw.d.512"
                       : bits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                     : "llvm.x86.sse2.pmadd.wd";
    return v_binary(e, TJ_PRIM_ADD, in[0], v_call(e, name, nullptr, 0, in + 1, 2));
}

LLVMValueRef v_dot(tj_emitter *e, tj_type operand, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b)
{
    if (tj_is_real(operand))
        return v_mul_add(e, a, b, sum);
    int lanes = v_lanes(sum), width = (int)tj_clamp(tj_power_above(lanes), 4, tj_lanes(e->machine, TJ_INT32));
    if (lanes == 1 || e->target->architecture == TJ_OTHER_ARCHITECTURE)
        return portable_dot(e, operand, sum, a, b);
    return v_by_register(e, (LLVMValueRef[]){sum, a, b}, 3, width, register_dot, &operand);
}
