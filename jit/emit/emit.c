/* Types, constants, index arithmetic and memory. */
#include "jit/emit/emit.h"
#include "jit/abi.h"
#include <assert.h>

static LLVMTypeRef scalar_type(tj_emitter *e, tj_type type)
{
    switch (type) {
        // clang-format off
    case TJ_FP16: return LLVMHalfTypeInContext(e->context);
    case TJ_FP32: return LLVMFloatTypeInContext(e->context);
    case TJ_FP64: return LLVMDoubleTypeInContext(e->context);
    default: return LLVMIntTypeInContext(e->context, (unsigned)tj_bits(type));
        // clang-format on
    }
}

LLVMTypeRef v_type(tj_emitter *e, tj_type type, int lanes)
{
    return lanes == 1 ? scalar_type(e, type) : LLVMVectorType(scalar_type(e, type), (unsigned)lanes);
}

LLVMTypeRef v_type_like(tj_emitter *e, tj_type type, LLVMValueRef like)
{
    return v_type(e, type, v_lanes(like));
}

int v_lanes(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMValueRef v_const(tj_emitter *e, tj_type type, tj_scalar value)
{
    LLVMTypeRef scalar = scalar_type(e, type);
    return tj_is_real(type) ? LLVMConstReal(scalar, value.f)
                            : LLVMConstInt(scalar, (uint64_t)value.i, type != TJ_BOOL);
}

LLVMValueRef v_index(tj_emitter *e, int64_t value)
{
    return v_const(e, TJ_INT64, (tj_scalar){.i = value});
}

LLVMValueRef v_like(LLVMValueRef like, int64_t value)
{
    LLVMValueRef lanes[TJ_MAX_LANES];
    int count = v_lanes(like);
    if (count == 1)
        return LLVMConstInt(LLVMTypeOf(like), (uint64_t)value, true);
    lanes[0] = LLVMConstInt(LLVMGetElementType(LLVMTypeOf(like)), (uint64_t)value, true);
    for (int i = 1; i < count; i++)
        lanes[i] = lanes[0];
    return LLVMConstVector(lanes, (unsigned)count);
}

LLVMValueRef v_ints(tj_emitter *e, tj_type type, const int64_t *values, int lanes)
{
    LLVMValueRef *constants = TJ_NEW(&e->arena, LLVMValueRef, lanes);
    for (int i = 0; i < lanes; i++)
        constants[i] = v_const(e, type, (tj_scalar){.i = values[i]});
    return lanes == 1 ? constants[0] : LLVMConstVector(constants, (unsigned)lanes);
}

LLVMValueRef v_plus(tj_emitter *e, LLVMValueRef a, LLVMValueRef b)
{
    int lanes = (int)tj_max(v_lanes(a), v_lanes(b));
    a = v_spread(e, a, lanes);
    b = v_spread(e, b, lanes);
    return LLVMIsNull(a) ? b : LLVMIsNull(b) ? a : LLVMBuildNSWAdd(e->builder, a, b, "");
}

LLVMValueRef v_plus_k(tj_emitter *e, LLVMValueRef a, int64_t b)
{
    return v_plus(e, a, v_like(a, b));
}

LLVMValueRef v_times(tj_emitter *e, LLVMValueRef a, int64_t b)
{
    return b == 0 ? v_like(a, 0) : b == 1 ? a : LLVMBuildNSWMul(e->builder, a, v_like(a, b), "");
}

LLVMValueRef v_quotient(tj_emitter *e, LLVMValueRef a, int64_t b)
{
    return b == 1 ? a : LLVMBuildUDiv(e->builder, a, v_like(a, b), "");
}

LLVMValueRef v_remainder(tj_emitter *e, LLVMValueRef a, int64_t b)
{
    return b == 1 ? v_like(a, 0) : LLVMBuildURem(e->builder, a, v_like(a, b), "");
}

LLVMValueRef v_at_most(tj_emitter *e, LLVMValueRef a, int64_t b)
{
    return v_binary(e, TJ_PRIM_MIN, a, v_like(a, b));
}

LLVMValueRef v_digit(tj_emitter *e, LLVMValueRef *index, int64_t size)
{
    LLVMValueRef digit = v_remainder(e, *index, size);
    *index = v_quotient(e, *index, size);
    return digit;
}

LLVMValueRef v_piece(tj_emitter *e, LLVMValueRef piece, int64_t extent, int64_t size)
{
    LLVMValueRef first = v_times(e, piece, extent);
    return size % extent ? v_at_most(e, first, size - extent) : first;
}

LLVMValueRef v_offset(tj_emitter *e, const tj_layout *layout, LLVMValueRef index)
{
    LLVMValueRef offset = v_like(index, 0);
    int64_t step = 1;
    for (int64_t i = layout->rank - 1; i >= 0; step *= layout->modes[i--].size) {
        if (!layout->modes[i].stride)
            continue;
        LLVMValueRef digit = v_quotient(e, index, step);
        digit = i > 0 ? v_remainder(e, digit, layout->modes[i].size) : digit;
        offset = v_plus(e, offset, v_times(e, digit, layout->modes[i].stride));
    }
    return offset;
}

/* A bool takes a byte in memory. */
static tj_type in_memory(tj_type type)
{
    return type == TJ_BOOL ? TJ_INT8 : type;
}

LLVMValueRef v_at(tj_emitter *e, tj_type type, LLVMValueRef pointer, LLVMValueRef offset)
{
    if (LLVMIsNull(offset) && v_lanes(offset) == 1)
        return pointer;
    return LLVMBuildGEP2(e->builder, v_type(e, in_memory(type), 1), pointer, &offset, 1, "");
}

LLVMValueRef v_at_k(tj_emitter *e, tj_type type, LLVMValueRef pointer, int64_t offset)
{
    return v_at(e, type, pointer, v_index(e, offset));
}

LLVMValueRef v_address(tj_emitter *e, const tj_buffer *buffer, int64_t offset)
{
    size_t i = tj_argument_index(e->step, buffer);
    assert(i < e->step->argument_count);
    return v_at_k(e, buffer->type, e->pointers[i], offset - e->step->arguments[i].offset);
}

LLVMValueRef v_load(tj_emitter *e, tj_type type, int lanes, LLVMValueRef pointer)
{
    LLVMValueRef load = LLVMBuildLoad2(e->builder, v_type(e, in_memory(type), lanes), pointer, "");
    LLVMSetAlignment(load, 1);
    return load;
}

LLVMValueRef v_read(tj_emitter *e, tj_type type, int lanes, LLVMValueRef pointer)
{
    static const char kind[] = "invariant.load";
    LLVMValueRef load = v_load(e, type, lanes, pointer);
    LLVMSetMetadata(load, LLVMGetMDKindIDInContext(e->context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, nullptr, 0)));
    return load;
}

void v_store(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointer)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, pointer), 1);
}

static LLVMValueRef all_lanes(tj_emitter *e, LLVMValueRef like)
{
    return LLVMConstAllOnes(v_type_like(e, TJ_BOOL, like));
}

LLVMValueRef v_gather(tj_emitter *e, tj_type type, LLVMValueRef pointers)
{
    LLVMTypeRef types[] = {v_type_like(e, in_memory(type), pointers), LLVMTypeOf(pointers)};
    LLVMValueRef arguments[] = {pointers, all_lanes(e, pointers), LLVMGetPoison(types[0])};
    return v_call(e, "llvm.masked.gather", types, TJ_COUNT(types), arguments, TJ_COUNT(arguments));
}

void v_store_some(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointer, LLVMValueRef mask)
{
    LLVMTypeRef types[] = {LLVMTypeOf(value), LLVMTypeOf(pointer)};
    LLVMValueRef arguments[] = {value, pointer, mask};
    v_call(e, v_lanes(pointer) > 1 ? "llvm.masked.scatter" : "llvm.masked.store", types, TJ_COUNT(types),
           arguments, TJ_COUNT(arguments));
}

void v_scatter(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointers)
{
    v_store_some(e, value, pointers, all_lanes(e, pointers));
}

LLVMValueRef v_scratch(tj_emitter *e, int64_t bytes, const char *name)
{
    LLVMValueRef start = v_at_k(e, TJ_INT8, e->worker, (int64_t)sizeof(tj_worker) + e->scratch_bytes);
    e->scratch_bytes += tj_round_up(bytes, sizeof(tj_worker));
    return v_named(start, name);
}

LLVMValueRef v_call(tj_emitter *e, const char *name, LLVMTypeRef *overloads, size_t overload_count,
                    LLVMValueRef *arguments, unsigned count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id);
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(e->module, id, overloads, overload_count);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = LLVMBuildBitCast(e->builder, arguments[i], LLVMTypeOf(LLVMGetParam(callee, i)), "");
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
}

LLVMValueRef v_named(LLVMValueRef value, const char *name)
{
    constexpr int LONGEST = 64;
    size_t length = 0;
    LLVMGetValueName2(value, &length);
    if (LLVMIsAInstruction(value) && length == 0)
        LLVMSetValueName2(value, name, strnlen(name, LONGEST));
    return value;
}
