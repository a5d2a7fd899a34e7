/* The x86 sequences that scale, narrow and widen values, which LLVM does not find by itself. */
#include "jit/emit/box.h"

static LLVMValueRef scale_register(tj_emitter *e, LLVMValueRef *in, const void *)
{
    constexpr int ALL_LANES = -1;
    constexpr int ROUND_DOWN = 9; /* towards minus infinity, and without exceptions */
    LLVMValueRef mode = v_const(e, TJ_INT32, (tj_scalar){.i = ROUND_DOWN}), sum = in[3];
    for (int i = 2; i > 0; i--) {
        LLVMValueRef arguments[] = {in[0], in[i], sum, mode};
        sum = v_call(e, "llvm.x86.avx512.vfmadd.ps.512", nullptr, 0, arguments, TJ_COUNT(arguments));
    }
    LLVMValueRef arguments[] = {sum, LLVMConstNull(v_type_like(e, TJ_INT32, sum)),
                                v_const(e, TJ_INT16, (tj_scalar){.i = ALL_LANES}), mode};
    return v_call(e, "llvm.x86.avx512.mask.cvtps2dq.512", nullptr, 0, arguments, TJ_COUNT(arguments));
}

LLVMValueRef v_scale_down(tj_emitter *e, LLVMValueRef *operands)
{
    return v_by_register(e, operands, 4, tj_lanes(e->machine, TJ_FP32), scale_register, nullptr);
}

/* The other operand, if `node` is `prim` with the number `value`; else null. */
static const tj_node *operand_beside(const tj_node *node, tj_prim prim, int64_t value)
{
    bool matches = node && node->prim == prim && node->operands[1]->prim == TJ_PRIM_CONST &&
                   node->operands[1]->value.i == value;
    return matches ? node->operands[0] : nullptr;
}

/* Narrows two registers into one, saturating, within each 16 bytes. */
static LLVMValueRef pack(tj_emitter *e, const char *instruction, LLVMValueRef a, LLVMValueRef b)
{
    const char *name =
        tj_format(&e->arena, e->machine->vector_bytes == 64 ? "llvm.x86.avx512.%s.512" : "llvm.x86.avx2.%s",
                  instruction);
    return v_call(e, name, nullptr, 0, (LLVMValueRef[]){a, b}, 2);
}

typedef struct packing {
    int64_t offset; /* to add before saturating */
    int lanes;      /* that matter, rounded up to a power of two */
} packing;

/* After packing, each 16 bytes hold a `piece` from each register. This puts the pieces in order. */
static LLVMValueRef unshuffle(tj_emitter *e, LLVMValueRef packed, tj_type piece)
{
    int count = tj_lanes(e->machine, piece), parts = e->machine->vector_bytes / 16;
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < count; i++)
        picks[i] = i % parts * (count / parts) + i / parts;
    return LLVMBuildBitCast(e->builder, v_pick(e, v_recast(e, packed, piece), picks, count),
                            LLVMTypeOf(packed), "");
}

/* Up to four registers of int32 as one of int8. For an offset of -128 they are saturated as unsigned. */
static LLVMValueRef pack_bytes(tj_emitter *e, LLVMValueRef *in, const void *context)
{
    const packing *p = context;
    bool as_unsigned = p->offset == INT8_MIN;
    int lanes = tj_lanes(e->machine, TJ_INT32);
    LLVMValueRef words[2];
    for (int i = 0; i < 2; i++) {
        int first = 2 * i * lanes % p->lanes;
        LLVMValueRef low = v_slice(e, *in, first, 1, lanes);
        words[i] = pack(e, "packssdw", low, v_slice(e, *in, first + lanes, 1, lanes));
        if (p->offset && !as_unsigned) {
            LLVMTypeRef type = LLVMTypeOf(words[i]);
            LLVMValueRef terms[] = {words[i], v_like(words[i], p->offset)};
            words[i] = v_call(e, "llvm.sadd.sat", &type, 1, terms, TJ_COUNT(terms));
        }
    }
    LLVMValueRef bytes = pack(e, as_unsigned ? "packuswb" : "packsswb", words[0], words[1]);
    bytes = unshuffle(e, bytes, TJ_INT32);
    return as_unsigned ? v_binary(e, TJ_PRIM_XOR, bytes, v_like(bytes, INT8_MIN)) : bytes;
}

/* Two registers of int32 as one of int16, within the range of int8. The offset is at most -128, so they can
 * be saturated as unsigned; the last add then cancels a ReLU's zero point. */
static LLVMValueRef pack_words(tj_emitter *e, LLVMValueRef *in, const void *context)
{
    const packing *p = context;
    int lanes = tj_lanes(e->machine, TJ_INT32);
    LLVMValueRef words = pack(e, "packusdw", v_slice(e, *in, 0, 1, lanes), v_slice(e, *in, lanes, 1, lanes));
    LLVMTypeRef type = LLVMTypeOf(words);
    words =
        v_call(e, "llvm.usub.sat", &type, 1, (LLVMValueRef[]){words, v_like(words, INT8_MIN - p->offset)}, 2);
    words = v_call(e, "llvm.umin", &type, 1, (LLVMValueRef[]){words, v_like(words, UINT8_MAX)}, 2);
    return v_binary(e, TJ_PRIM_ADD, unshuffle(e, words, TJ_INT64), v_like(words, INT8_MIN));
}

/* A clamp from int32 to the range of int8, by packing into bytes or words. */
static LLVMValueRef saturation(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    constexpr int MOST_OFFSET = 1 << 14;
    if (node->prim != TJ_PRIM_CONVERT || (node->type != TJ_INT8 && node->type != TJ_INT16) ||
        !(e->target->features & TJ_AVX2))
        return nullptr;
    const tj_node *wide =
        operand_beside(operand_beside(node->operands[0], TJ_PRIM_MIN, INT8_MAX), TJ_PRIM_MAX, INT8_MIN);
    int lanes = tj_box_lanes(frame->box);
    if (!wide || wide->type != TJ_INT32 || lanes < 2 * tj_lanes(e->machine, TJ_INT32))
        return nullptr;
    /* The zero point is cheaper to add once the lanes are narrower. */
    packing p = {.lanes = tj_power_above(lanes)};
    if (wide->prim == TJ_PRIM_ADD && wide->operands[1]->prim == TJ_PRIM_CONST &&
        tj_never_wraps(TJ_PRIM_ADD, wide->operands[0], wide->operands[1]) &&
        tj_range_within(wide->operands[1]->range, (tj_range){-MOST_OFFSET, MOST_OFFSET})) {
        p.offset = wide->operands[1]->value.i;
        wide = wide->operands[0];
    }
    if (node->type == TJ_INT16 && p.offset > INT8_MIN)
        return nullptr;
    LLVMValueRef value = v_spread(e, tj_frame_value(e, frame, wide), lanes);
    return v_by_register(e, &value, 1, tj_lanes(e->machine, node->type),
                         node->type == TJ_INT8 ? pack_bytes : pack_words, &p);
}

/* The low or high half of each lane. */
static LLVMValueRef halve(tj_emitter *e, LLVMValueRef value, int high)
{
    value = v_recast(e, value, v_lane_bytes(value) == 4 ? TJ_INT16 : TJ_INT8);
    int width = e->machine->vector_bytes / v_lane_bytes(value), count = v_lanes(value) / width / 2;
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < width; i++)
        picks[i] = 2 * i + high;
    LLVMValueRef *parts = TJ_NEW(&e->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        LLVMValueRef first = v_slice(e, value, 2 * i * width, 1, width);
        parts[i] = v_permute(e, first, v_slice(e, value, (2 * i + 1) * width, 1, width), picks);
    }
    return v_concat(e, parts, count);
}

/* Dropping the high bits of an int32 or int16, or its low half as well. */
static LLVMValueRef truncation(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    if (node->prim != TJ_PRIM_CONVERT || !(e->target->features & TJ_AVX512_VBMI))
        return nullptr;
    const tj_node *wide = node->operands[0];
    int lanes = tj_box_lanes(frame->box);
    bool narrows = (wide->type == TJ_INT32 || wide->type == TJ_INT16) &&
                   (node->type == TJ_INT16 || node->type == TJ_INT8);
    if (!narrows || lanes % tj_lanes(e->machine, node->type))
        return nullptr;
    const tj_node *unshifted = operand_beside(wide, TJ_PRIM_SHR, tj_bits(wide->type) / 2);
    LLVMValueRef value = tj_frame_value(e, frame, unshifted ? unshifted : wide);
    if (v_lanes(value) != lanes)
        return nullptr;
    value = halve(e, value, unshifted != nullptr);
    return v_lane_bytes(value) > (int)tj_type_size(node->type) ? halve(e, value, 0) : value;
}

LLVMValueRef v_raised(tj_emitter *e, LLVMValueRef words)
{
    int lanes = v_lanes(words), width = tj_lanes(e->machine, TJ_INT16), half = width / 2;
    if (!(e->target->features & TJ_AVX512) || (lanes != half && lanes % width)) {
        words = LLVMBuildZExt(e->builder, words, v_type_like(e, TJ_INT32, words), "");
        return v_binary(e, TJ_PRIM_SHL, words, v_like(words, 16));
    }
    if (lanes == half)
        words = v_concat(e, (LLVMValueRef[]){words, LLVMGetUndef(LLVMTypeOf(words))}, 2);
    LLVMValueRef *parts = TJ_NEW(&e->arena, LLVMValueRef, lanes / half);
    for (int i = 0; i < lanes / half; i++) {
        int64_t picks[TJ_MAX_LANES]; /* a zero from the second register, then a word, and so on */
        for (int j = 0; j < width; j++)
            picks[j] = j % 2 ? i % 2 * half + j / 2 : width;
        LLVMValueRef part = v_slice(e, words, i / 2 * width, 1, width);
        parts[i] = v_recast(e, v_permute(e, part, v_like(part, 0), picks), TJ_INT32);
    }
    return v_concat(e, parts, lanes / half);
}

/* An int16 moved to the high half of an int32, as in decoding bf16. */
static LLVMValueRef raising(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    const tj_node *wide = operand_beside(node, TJ_PRIM_SHL, 16);
    if (!wide || wide->prim != TJ_PRIM_CONVERT || wide->type != TJ_INT32 ||
        wide->operands[0]->type != TJ_INT16)
        return nullptr;
    return v_raised(e, tj_frame_value(e, frame, wide->operands[0]));
}

LLVMValueRef tj_emit_idiom(tj_emitter *e, tj_frame *frame, const tj_node *node)
{
    LLVMValueRef value = saturation(e, frame, node);
    value = value ? value : truncation(e, frame, node);
    return value ? value : raising(e, frame, node);
}
