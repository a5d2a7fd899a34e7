/* Moving lanes about. */
#include "jit/emit/emit.h"

/* Picks among the lanes of `a` and then `b`, which may be null. */
static LLVMValueRef shuffle(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, const int64_t *picks, int lanes)
{
    return LLVMBuildShuffleVector(e->builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  v_ints(e, TJ_INT32, picks, lanes), "");
}

/* The first `lanes` of `a` followed by `b`. */
static LLVMValueRef join(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, int lanes)
{
    int64_t *picks = TJ_NEW(&e->arena, int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i;
    return shuffle(e, a, b, picks, lanes);
}

LLVMValueRef v_spread(tj_emitter *e, LLVMValueRef value, int lanes)
{
    if (v_lanes(value) == lanes)
        return value;
    LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), (unsigned)lanes));
    LLVMValueRef first = LLVMBuildInsertElement(e->builder, empty, value, v_index(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, empty, LLVMConstNull(v_type(e, TJ_INT32, lanes)), "");
}

LLVMValueRef v_permute_by(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef indices)
{
    static const char *const kinds[] = {[1] = "qi", [2] = "hi", [4] = "d", [8] = "q"};
    const char *name = tj_format(&e->arena, "llvm.x86.avx512.vpermi2var.%s.512", kinds[v_lane_bytes(a)]);
    return LLVMBuildBitCast(e->builder, v_call(e, name, nullptr, 0, (LLVMValueRef[]){a, indices, b}, 3),
                            LLVMTypeOf(a), "");
}

LLVMValueRef v_permute(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, const int64_t *picks)
{
    static const tj_type types[] = {[1] = TJ_INT8, [2] = TJ_INT16, [4] = TJ_INT32, [8] = TJ_INT64};
    int size = v_lane_bytes(a);
    if (!(e->target->features & (size == 1 ? TJ_AVX512_VBMI : TJ_AVX512)))
        return shuffle(e, a, b, picks, v_lanes(a));
    return v_permute_by(e, a, b, v_ints(e, types[size], picks, v_lanes(a)));
}

/* The number of rows if `picks` transposes a matrix whose sides are powers of two; else 0. */
static int transposed_rows(const int64_t *picks, int lanes)
{
    int64_t columns = picks[1];
    if (columns < 2 || lanes % columns || (lanes & (lanes - 1)))
        return 0;
    int rows = (int)(lanes / columns);
    for (int i = 0; i < lanes; i++)
        if (picks[i] != i % rows * columns + i / rows)
            return 0;
    return rows;
}

/* LLVM would fetch each register of the result from every register of the source. Interleaving the halves
 * log2(rows) times does the same with two sources each time. */
static LLVMValueRef transpose(tj_emitter *e, LLVMValueRef value, int rows)
{
    int width = e->machine->vector_bytes / v_lane_bytes(value), count = v_lanes(value) / width;
    int64_t zips[2][TJ_MAX_LANES];
    for (int i = 0; i < 2 * width; i++)
        zips[i / width][i % width] = i / 2 + i % 2 * width;
    LLVMValueRef *parts = TJ_NEW(&e->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        parts[i] = v_slice(e, value, i * width, 1, width);
    for (; rows > 1; rows /= 2) {
        LLVMValueRef *zipped = TJ_NEW(&e->arena, LLVMValueRef, count);
        for (int i = 0; i < count; i++)
            zipped[i] = v_permute(e, parts[i / 2], parts[(i + count) / 2], zips[i % 2]);
        parts = zipped;
    }
    return v_concat(e, parts, count);
}

static bool keeps_order(const int64_t *picks, int lanes)
{
    for (int i = 0; i < lanes; i++)
        if (picks[i] != i)
            return false;
    return true;
}

LLVMValueRef v_pick(tj_emitter *e, LLVMValueRef value, const int64_t *picks, int lanes)
{
    /* Transposes that are left to LLVM. */
    constexpr int FEW_COLUMNS = 4;
    constexpr int FEW_REGISTERS = 4;
    if (v_lanes(value) == 1)
        return v_spread(e, value, lanes);
    if (lanes == 1)
        return LLVMBuildExtractElement(e->builder, value, v_index(e, picks[0]), "");
    if (lanes != v_lanes(value))
        return shuffle(e, value, nullptr, picks, lanes);
    int rows = transposed_rows(picks, lanes), bytes = lanes * v_lane_bytes(value);
    if (rows && lanes / rows > FEW_COLUMNS && bytes > FEW_REGISTERS * e->machine->vector_bytes)
        return transpose(e, value, rows);
    return keeps_order(picks, lanes) ? value : shuffle(e, value, nullptr, picks, lanes);
}

LLVMValueRef v_slice(tj_emitter *e, LLVMValueRef value, int first, int step, int lanes)
{
    int64_t *picks = TJ_NEW(&e->arena, int64_t, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = tj_min(first + i * step, v_lanes(value) - 1);
    return v_pick(e, value, picks, lanes);
}

LLVMValueRef v_padded(tj_emitter *e, LLVMValueRef value)
{
    int lanes = tj_power_above(v_lanes(value));
    return lanes == v_lanes(value) ? value : join(e, value, nullptr, lanes);
}

LLVMValueRef v_concat(tj_emitter *e, LLVMValueRef *parts, int count)
{
    if (count == 1)
        return parts[0];
    int lanes = count * v_lanes(parts[0]);
    if (lanes == count) {
        LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(parts[0]), (unsigned)count));
        for (int i = 0; i < count; i++)
            vector = LLVMBuildInsertElement(e->builder, vector, parts[i], v_index(e, i), "");
        return vector;
    }
    int half = tj_power_above(count) / 2;
    LLVMValueRef low = v_concat(e, parts, half);
    LLVMValueRef high = v_concat(e, parts + half, count - half);
    return join(e, low, v_slice(e, high, 0, 1, v_lanes(low)), lanes);
}

/* Lanes from `first` on. It costs nothing to fill those past the end with whatever the register holds. */
static LLVMValueRef any_past_the_end(tj_emitter *e, LLVMValueRef value, int first, int lanes)
{
    if (first + lanes <= v_lanes(value) || v_lanes(value) == 1)
        return v_slice(e, value, first, 1, lanes);
    int64_t picks[TJ_MAX_LANES];
    for (int i = 0; i < lanes; i++)
        picks[i] = tj_min(first + i, v_lanes(value));
    return shuffle(e, value, LLVMGetUndef(LLVMTypeOf(value)), picks, lanes);
}

LLVMValueRef v_by_register(tj_emitter *e, LLVMValueRef *operands, int count, int width,
                           tj_register_function *apply, const void *context)
{
    int lanes = v_lanes(operands[0]), registers = (int)tj_ceil_div(lanes, width);
    LLVMValueRef *results = TJ_NEW(&e->arena, LLVMValueRef, registers);
    for (int i = 0; i < registers; i++) {
        LLVMValueRef parts[TJ_MAX_OPERANDS];
        for (int j = 0; j < count; j++)
            parts[j] = any_past_the_end(e, operands[j], i * width, width);
        results[i] = apply(e, parts, context);
    }
    return v_slice(e, v_concat(e, results, registers), 0, 1, lanes);
}

int v_lane_bytes(LLVMValueRef value)
{
    LLVMTypeRef type = v_lanes(value) > 1 ? LLVMGetElementType(LLVMTypeOf(value)) : LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMIntegerTypeKind)
        return (int)LLVMGetIntTypeWidth(type) / 8;
    return kind == LLVMFloatTypeKind ? 4 : 8;
}

LLVMValueRef v_recast(tj_emitter *e, LLVMValueRef value, tj_type type)
{
    int lanes = v_lanes(value) * v_lane_bytes(value) / (int)tj_type_size(type);
    return LLVMBuildBitCast(e->builder, value, v_type(e, type, lanes), "");
}
