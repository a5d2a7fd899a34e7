/* The primitives as LLVM instructions, at any width. None gives poison or traps, whatever its operands. */
#include "jit/emit/emit.h"

static bool is_real(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(v_lanes(value) > 1 ? LLVMGetElementType(type) : type) != LLVMIntegerTypeKind;
}

/* An intrinsic that is overloaded on its first argument. */
static LLVMValueRef intrinsic(tj_emitter *e, const char *name, LLVMValueRef *arguments, unsigned count)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return v_call(e, name, &type, 1, arguments, count);
}

/* The first select is one instruction on x86, and gives `b` if either is NaN; the second mends that. */
static LLVMValueRef real_extreme(tj_emitter *e, tj_prim prim, LLVMValueRef a, LLVMValueRef b)
{
    bool greatest = prim == TJ_PRIM_MAX || prim == TJ_PRIM_MAX_NUMBER;
    LLVMValueRef decides = prim == TJ_PRIM_MAX || prim == TJ_PRIM_MIN ? a : b;
    LLVMValueRef wins = LLVMBuildFCmp(e->builder, greatest ? LLVMRealOGT : LLVMRealOLT, a, b, "");
    LLVMValueRef ordinary = LLVMBuildSelect(e->builder, wins, a, b, "");
    return LLVMBuildSelect(e->builder, LLVMBuildFCmp(e->builder, LLVMRealUNO, decides, decides, ""), a,
                           ordinary, "");
}

static LLVMValueRef real_binary(tj_emitter *e, tj_prim prim, LLVMValueRef a, LLVMValueRef b)
{
    switch (prim) {
        // clang-format off
    case TJ_PRIM_ADD: return LLVMBuildFAdd(e->builder, a, b, "");
    case TJ_PRIM_SUB: return LLVMBuildFSub(e->builder, a, b, "");
    case TJ_PRIM_MUL: return LLVMBuildFMul(e->builder, a, b, "");
    case TJ_PRIM_DIV: return LLVMBuildFDiv(e->builder, a, b, "");
    case TJ_PRIM_EQ: return LLVMBuildFCmp(e->builder, LLVMRealOEQ, a, b, "");
    case TJ_PRIM_LT: return LLVMBuildFCmp(e->builder, LLVMRealOLT, a, b, "");
    case TJ_PRIM_LE: return LLVMBuildFCmp(e->builder, LLVMRealOLE, a, b, "");
    default: return real_extreme(e, prim, a, b);
        // clang-format on
    }
}

/* Dividing by 0 gives `a`, and dividing by -1 negates. */
static LLVMValueRef divide(tj_emitter *e, LLVMValueRef a, LLVMValueRef b)
{
    LLVMValueRef negates = v_compare(e, LLVMIntEQ, b, -1);
    LLVMValueRef special = LLVMBuildOr(e->builder, negates, v_compare(e, LLVMIntEQ, b, 0), "");
    LLVMValueRef quotient =
        LLVMBuildSDiv(e->builder, a, LLVMBuildSelect(e->builder, special, v_like(b, 1), b, ""), "");
    return LLVMBuildSelect(e->builder, negates, LLVMBuildNeg(e->builder, a, ""), quotient, "");
}

LLVMValueRef v_binary(tj_emitter *e, tj_prim prim, LLVMValueRef a, LLVMValueRef b)
{
    if (is_real(a))
        return real_binary(e, prim, a, b);
    switch (prim) {
        // clang-format off
    case TJ_PRIM_ADD: return LLVMBuildAdd(e->builder, a, b, "");
    case TJ_PRIM_SUB: return LLVMBuildSub(e->builder, a, b, "");
    case TJ_PRIM_MUL: return LLVMBuildMul(e->builder, a, b, "");
    case TJ_PRIM_DIV: return divide(e, a, b);
    case TJ_PRIM_MIN: return intrinsic(e, "llvm.smin", (LLVMValueRef[]){a, b}, 2);
    case TJ_PRIM_MAX: return intrinsic(e, "llvm.smax", (LLVMValueRef[]){a, b}, 2);
    case TJ_PRIM_AND: return LLVMBuildAnd(e->builder, a, b, "");
    case TJ_PRIM_OR: return LLVMBuildOr(e->builder, a, b, "");
    case TJ_PRIM_XOR: return LLVMBuildXor(e->builder, a, b, "");
    case TJ_PRIM_SHL: return LLVMBuildShl(e->builder, a, b, "");
    case TJ_PRIM_SHR: return LLVMBuildAShr(e->builder, a, b, "");
    case TJ_PRIM_SHR_ZERO: return LLVMBuildLShr(e->builder, a, b, "");
    case TJ_PRIM_EQ: return LLVMBuildICmp(e->builder, LLVMIntEQ, a, b, "");
    case TJ_PRIM_LT: return LLVMBuildICmp(e->builder, LLVMIntSLT, a, b, "");
    default: return LLVMBuildICmp(e->builder, LLVMIntSLE, a, b, "");
        // clang-format on
    }
}

LLVMValueRef v_mul_add(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c)
{
    if (is_real(a) && e->machine->fma)
        return intrinsic(e, "llvm.fma", (LLVMValueRef[]){a, b, c}, 3);
    return v_binary(e, TJ_PRIM_ADD, v_binary(e, TJ_PRIM_MUL, a, b), c);
}

static LLVMValueRef convert(tj_emitter *e, LLVMValueRef a, tj_type from, tj_type to)
{
    LLVMTypeRef type = v_type_like(e, to, a);
    if (tj_is_real(from) && tj_is_real(to))
        return LLVMBuildFPCast(e->builder, a, type, "");
    if (tj_is_real(from))
        return LLVMBuildFreeze(e->builder, LLVMBuildFPToSI(e->builder, a, type, ""), "");
    if (tj_is_real(to))
        return from == TJ_BOOL ? LLVMBuildUIToFP(e->builder, a, type, "")
                               : LLVMBuildSIToFP(e->builder, a, type, "");
    return LLVMBuildIntCast2(e->builder, a, type, from != TJ_BOOL, "");
}

/* Lanes `parity`, parity + 2, ... widened to 64 bits where they stand, as x86 multiplies them. */
static LLVMValueRef every_other(tj_emitter *e, LLVMValueRef a, int parity)
{
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < v_lanes(a); i++)
        picks[i] = i | parity;
    LLVMValueRef pairs = v_recast(e, v_pick(e, a, picks, v_lanes(a)), TJ_INT64);
    return v_binary(e, TJ_PRIM_SHR, v_binary(e, TJ_PRIM_SHL, pairs, v_like(pairs, 32)), v_like(pairs, 32));
}

/* Were the operands widened by themselves, one might leave the loop, and NEON has no 64-bit multiply. */
static LLVMValueRef neon_multiply_high(tj_emitter *e, LLVMValueRef *in, const void *)
{
    LLVMTypeRef type = LLVMTypeOf(in[2]);
    LLVMValueRef sum = v_binary(e, TJ_PRIM_ADD, v_call(e, "llvm.aarch64.neon.smull", &type, 1, in, 2), in[2]);
    return v_binary(e, TJ_PRIM_SHR_ZERO, sum, v_like(sum, 32));
}

/* The even lanes and the odd ones are multiplied apart, and the high halves of both are interleaved. */
static LLVMValueRef x86_multiply_high(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c)
{
    int lanes = v_lanes(a);
    LLVMValueRef sums[2];
    for (int parity = 0; parity < 2; parity++) {
        LLVMValueRef left = every_other(e, a, parity);
        LLVMValueRef right = every_other(e, b, parity);
        sums[parity] = v_recast(e, v_mul_add(e, left, right, v_slice(e, c, parity, 2, lanes / 2)), TJ_INT32);
    }
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < lanes; i++)
        picks[i] = i % 2 * lanes + (i | 1);
    return LLVMBuildShuffleVector(e->builder, sums[0], sums[1], v_ints(e, TJ_INT32, picks, lanes), "");
}

static LLVMValueRef multiply_high(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c)
{
    if (e->target->architecture == TJ_X86_64 && v_lanes(a) % 4 == 0)
        return x86_multiply_high(e, a, b, c);
    if (e->target->architecture == TJ_AARCH64 && v_lanes(a) > 1) {
        LLVMValueRef operands[] = {a, b, c};
        int width = tj_lanes(e->machine, TJ_INT64);
        LLVMValueRef high =
            v_by_register(e, operands, TJ_COUNT(operands), width, neon_multiply_high, nullptr);
        return convert(e, high, TJ_INT64, TJ_INT32);
    }
    a = convert(e, a, TJ_INT32, TJ_INT64);
    LLVMValueRef sum = v_mul_add(e, a, convert(e, b, TJ_INT32, TJ_INT64), c);
    return convert(e, v_binary(e, TJ_PRIM_SHR_ZERO, sum, v_like(sum, 32)), TJ_INT64, TJ_INT32);
}

/* Interleaves the parts. Spare places repeat the last, which goes into the shuffle only once. */
static LLVMValueRef group(tj_emitter *e, LLVMValueRef *parts, int count)
{
    int lanes = v_lanes(parts[0]), total = count * lanes, distinct = count;
    while (distinct > 1 && parts[distinct - 1] == parts[distinct - 2])
        distinct--;
    int64_t *picks = TJ_NEW(&e->arena, int64_t, total);
    for (int i = 0; i < total; i++)
        picks[i] = tj_min(i % count, distinct - 1) * lanes + i / count;
    return v_recast(e, v_pick(e, v_concat(e, parts, distinct), picks, total), TJ_INT32);
}

/* x86 shifts words but not bytes by counts of their own. Each byte is shifted where the other cannot reach
 * it. */
static LLVMValueRef shift_bytes(tj_emitter *e, tj_prim prim, LLVMValueRef a, LLVMValueRef count)
{
    a = v_recast(e, a, TJ_INT16);
    count = v_recast(e, count, TJ_INT16);
    LLVMValueRef eight = v_like(a, 8), low = v_like(a, UINT8_MAX), high = v_like(a, ~UINT8_MAX);
    LLVMValueRef even = v_binary(e, TJ_PRIM_SHL, a, eight);
    LLVMValueRef odd = v_binary(e, TJ_PRIM_AND, a, high);
    even = v_binary(e, prim, even, v_binary(e, TJ_PRIM_AND, count, low));
    odd = v_binary(e, prim, odd, v_binary(e, TJ_PRIM_SHR_ZERO, count, eight));
    even = v_binary(e, TJ_PRIM_SHR_ZERO, even, eight);
    return v_recast(e, v_binary(e, TJ_PRIM_OR, even, v_binary(e, TJ_PRIM_AND, odd, high)), TJ_INT8);
}

static LLVMValueRef shift(tj_emitter *e, const tj_node *node, LLVMValueRef a, LLVMValueRef count)
{
    int64_t most = tj_bits(node->type) - 1;
    if (!tj_range_within(node->operands[1]->range, (tj_range){0, most}))
        count = v_binary(e, TJ_PRIM_AND, count, v_like(count, most));
    if (node->type == TJ_INT8 && e->target->features & TJ_AVX512 && v_lanes(a) % 2 == 0 &&
        !LLVMIsConstant(count))
        return shift_bytes(e, node->prim, a, count);
    return v_binary(e, node->prim, a, count);
}

/* AVX-512's instructions on exponents. LLVM's own ldexp and frexp call the C library for each lane. */
static LLVMValueRef on_exponent(tj_emitter *e, LLVMValueRef *in, const void *context)
{
    constexpr int ALL_LANES = -1;
    constexpr int CURRENT_ROUNDING = 4;
    constexpr int FROM_THREE_QUARTERS = 3;
    constexpr int POSITIVE_OR_NAN = 3 << 2;
    tj_prim prim = ((const tj_node *)context)->prim;
    const char *name = "getexp";
    LLVMValueRef arguments[5] = {in[0]};
    unsigned count = 1;
    if (prim == TJ_PRIM_SCALE) {
        name = "scalef";
        arguments[count++] = in[1];
    } else if (prim == TJ_PRIM_MANTISSA) {
        name = "getmant";
        arguments[count++] = v_const(e, TJ_INT32, (tj_scalar){.i = FROM_THREE_QUARTERS | POSITIVE_OR_NAN});
    }
    arguments[count++] = in[0]; /* for lanes that are masked off */
    arguments[count++] = v_const(e, TJ_INT16, (tj_scalar){.i = ALL_LANES});
    arguments[count++] = v_const(e, TJ_INT32, (tj_scalar){.i = CURRENT_ROUNDING});
    return v_call(e, tj_format(&e->arena, "llvm.x86.avx512.mask.%s.ps.512", name), nullptr, 0, arguments,
                  count);
}

/* No CPU divides vectors of int64, but while they are small a quotient of doubles truncates to the same. */
static LLVMValueRef divide_long(tj_emitter *e, LLVMValueRef a, LLVMValueRef b)
{
    const int64_t small = INT64_C(1) << 52;
    if (v_lanes(a) == 1 || !(e->target->features & TJ_AVX512))
        return divide(e, a, b);
    LLVMValueRef dividend = convert(e, a, TJ_INT64, TJ_FP64);
    LLVMValueRef ratio = real_binary(e, TJ_PRIM_DIV, dividend, convert(e, b, TJ_INT64, TJ_FP64));
    tj_var quotient = tj_var_new(e, convert(e, ratio, TJ_FP64, TJ_INT64), "quotient");
    LLVMValueRef large = v_compare(e, LLVMIntUGT, v_binary(e, TJ_PRIM_ADD, a, v_like(a, small)), 2 * small);
    TJ_IF_RARELY(e, inexact, v_any(e, v_binary(e, TJ_PRIM_OR, large, v_compare(e, LLVMIntEQ, b, 0)))) {
        tj_var_set(e, quotient, divide(e, a, b));
    }
    return tj_var_get(e, quotient);
}

LLVMValueRef tj_emit_prim(tj_emitter *e, const tj_node *node, LLVMValueRef *operands)
{
    LLVMValueRef a = operands[0], b = operands[1], c = operands[2];
    LLVMTypeRef type = v_type_like(e, node->type, a), half = v_type_like(e, TJ_FP16, a);
    switch (node->prim) {
        // clang-format off
    case TJ_PRIM_SHL: case TJ_PRIM_SHR: case TJ_PRIM_SHR_ZERO: return shift(e, node, a, b);
    case TJ_PRIM_DIV: return node->type == TJ_INT64 ? divide_long(e, a, b) : v_binary(e, node->prim, a, b);
    case TJ_PRIM_FMA: return v_mul_add(e, a, b, c);
    case TJ_PRIM_CLZ: return intrinsic(e, "llvm.ctlz", (LLVMValueRef[]){a, v_const(e, TJ_BOOL, (tj_scalar){})}, 2);
    case TJ_PRIM_SQRT: return intrinsic(e, "llvm.sqrt", &a, 1);
    case TJ_PRIM_ROUND: return intrinsic(e, "llvm.roundeven", &a, 1);
    case TJ_PRIM_FLOOR: return intrinsic(e, "llvm.floor", &a, 1);
    case TJ_PRIM_SCALE: case TJ_PRIM_EXPONENT: case TJ_PRIM_MANTISSA:
        return v_by_register(e, operands, tj_operand_count(node), tj_lanes(e->machine, TJ_FP32), on_exponent, node);
    case TJ_PRIM_SELECT: return LLVMBuildSelect(e->builder, a, b, c, "");
    case TJ_PRIM_CONVERT: return convert(e, a, node->operands[0]->type, node->type);
    case TJ_PRIM_BITCAST: return LLVMBuildBitCast(e->builder, a, type, "");
    case TJ_PRIM_FROM_HALF: return LLVMBuildFPExt(e->builder, LLVMBuildBitCast(e->builder, a, half, ""), type, "");
    case TJ_PRIM_TO_HALF: return LLVMBuildBitCast(e->builder, LLVMBuildFPTrunc(e->builder, a, half, ""), type, "");
    case TJ_PRIM_MUL_HIGH: return multiply_high(e, a, b, c);
    case TJ_PRIM_SCALE_DOWN: return v_scale_down(e, operands);
    case TJ_PRIM_GROUP: return group(e, operands, tj_operand_count(node));
    case TJ_PRIM_DOT: return v_dot(e, (tj_type)node->value.i, a, b, c);
    default: return v_binary(e, node->prim, a, b);
        // clang-format on
    }
}
