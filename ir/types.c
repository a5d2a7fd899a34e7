#include "ir/types.h"
#include <math.h>
#include <stdckdint.h>
#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files and buffers share one byte order");

const tj_type_def tj_type_defs[TJ_TYPE_COUNT] = {
    [TJ_UNKNOWN] = {"unknown", 1, 8},
    [TJ_BOOL] = {"bool", 1, 1, .is_unsigned = true},
    [TJ_INT4] = {"int4", 1, 4},
    [TJ_INT8] = {"int8", 1, 8},
    [TJ_INT16] = {"int16", 2, 16},
    [TJ_INT32] = {"int32", 4, 32},
    [TJ_INT48] = {"int48", 8, 48},
    [TJ_INT64] = {"int64", 8, 64},
    [TJ_UINT8] = {"uint8", 1, 8, .is_unsigned = true},
    [TJ_UINT16] = {"uint16", 2, 16, .is_unsigned = true},
    [TJ_SHAPE] = {"shape", 8, 64},
    [TJ_FP16] = {"fp16", 2, 16, 5, 10},
    [TJ_BF16] = {"bf16", 2, 16, 8, 7},
    [TJ_FP32] = {"fp32", 4, 32, 8, 23},
    [TJ_FP64] = {"fp64", 8, 64, 11, 52},
    [TJ_FP8E4M3] = {"fp8e4m3", 1, 8, 4, 3, TJ_SPECIALS_ONE_NAN},
    [TJ_FP8E5M2] = {"fp8e5m2", 1, 8, 5, 2},
    [TJ_FP6E2M3] = {"fp6e2m3", 1, 6, 2, 3, TJ_SPECIALS_NONE},
    [TJ_FP6E3M2] = {"fp6e3m2", 1, 6, 3, 2, TJ_SPECIALS_NONE},
    [TJ_FP4E2M1] = {"fp4e2m1", 1, 4, 2, 1, TJ_SPECIALS_NONE},
    [TJ_FP8UE8M0] = {"fp8ue8m0", 1, 8, 8, 0, TJ_SPECIALS_ONE_NAN, true},
    [TJ_MXINT8] = {"mxint8", 1, 8, 0, 6, TJ_SPECIALS_NONE},
};

static const tj_type_def *def_of(tj_type type)
{
    return &tj_type_defs[(unsigned)type < TJ_TYPE_COUNT ? type : TJ_UNKNOWN];
}

const char *tj_type_name(tj_type type)
{
    return def_of(type)->name;
}

size_t tj_type_size(tj_type type)
{
    return (size_t)def_of(type)->size;
}

bool tj_type_is_float(tj_type type)
{
    return def_of(type)->exponent_bits + def_of(type)->fraction_bits > 0;
}

int64_t tj_type_max(tj_type type)
{
    return (int64_t)(UINT64_MAX >> (64 - def_of(type)->bits + !def_of(type)->is_unsigned));
}

int64_t tj_type_min(tj_type type)
{
    return def_of(type)->is_unsigned ? 0 : -tj_type_max(type) - 1;
}

int64_t tj_wrap(tj_type type, int64_t value)
{
    int spare = 64 - def_of(type)->bits;
    uint64_t top = (uint64_t)value << spare;
    return def_of(type)->is_unsigned ? (int64_t)(top >> spare) : (int64_t)top >> spare;
}

static int exponent_bias(const tj_type_def *def)
{
    return (1 << (def->exponent_bits - 1)) - 1;
}

/* The code of the greatest finite magnitude. */
static uint64_t greatest_code(const tj_type_def *def)
{
    uint64_t all_ones = (UINT64_C(1) << (def->exponent_bits + def->fraction_bits)) - 1;
    if (def->specials == TJ_SPECIALS_IEEE)
        return all_ones - (UINT64_C(1) << def->fraction_bits);
    return all_ones - (def->specials == TJ_SPECIALS_ONE_NAN);
}

static double decode_magnitude(const tj_type_def *def, uint64_t code)
{
    if (code > greatest_code(def))
        return def->specials == TJ_SPECIALS_IEEE && code == greatest_code(def) + 1 ? INFINITY : NAN;
    uint64_t one = UINT64_C(1) << def->fraction_bits, fraction = code & (one - 1);
    int exponent = (int)(code >> def->fraction_bits);
    bool subnormal = exponent == 0 && def->fraction_bits > 0;
    return ldexp((double)(subnormal ? 2 * fraction : one + fraction),
                 exponent - exponent_bias(def) - def->fraction_bits);
}

double tj_float_decode(tj_type type, uint64_t bits)
{
    const tj_type_def *def = def_of(type);
    union {
        uint64_t bits;
        float single;
        double wide;
    } view = {bits};
    if (type == TJ_FP32 || type == TJ_FP64)
        return type == TJ_FP32 ? view.single : view.wide;
    if (type == TJ_MXINT8)
        return ldexp((double)tj_wrap(TJ_INT8, (int64_t)bits), -def->fraction_bits);
    uint64_t sign = UINT64_C(1) << (def->exponent_bits + def->fraction_bits);
    double magnitude = decode_magnitude(def, bits & (sign - 1));
    return !def->is_unsigned && (bits & sign) ? -magnitude : magnitude;
}

static uint64_t encode_magnitude(const tj_type_def *def, double magnitude)
{
    uint64_t overflow = greatest_code(def) + (def->specials != TJ_SPECIALS_NONE);
    if (isnan(magnitude) && def->specials == TJ_SPECIALS_IEEE)
        return overflow | UINT64_C(1) << (def->fraction_bits - 1);
    if (!isfinite(magnitude))
        return overflow;
    int least = (def->fraction_bits > 0) - exponent_bias(def);
    int exponent = magnitude == 0 ? least : (int)tj_max(ilogb(magnitude), least);
    /* A carry out of the fraction moves on to the next exponent by itself. */
    int64_t units = llrint(ldexp(magnitude, def->fraction_bits - exponent));
    int64_t code = (exponent + exponent_bias(def) - 1) * (INT64_C(1) << def->fraction_bits) + units;
    return (uint64_t)tj_clamp(code, 0, (int64_t)overflow);
}

uint64_t tj_float_encode(tj_type type, double value)
{
    const tj_type_def *def = def_of(type);
    union {
        double wide;
        float single;
        uint64_t bits;
    } view = {value};
    if (type == TJ_FP64)
        return view.bits;
    if (type == TJ_FP32) {
        view.single = (float)value;
        return (uint32_t)view.bits;
    }
    if (type == TJ_MXINT8)
        return (uint8_t)lrint(fmin(fmax(ldexp(value, def->fraction_bits), INT8_MIN), INT8_MAX));
    uint64_t sign = !def->is_unsigned && signbit(value);
    return sign << (def->exponent_bits + def->fraction_bits) | encode_magnitude(def, fabs(value));
}

static uint64_t element_bits(tj_type type, const void *buffer, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)buffer + index * tj_type_size(type), tj_type_size(type));
    return bits;
}

static void set_element_bits(tj_type type, void *buffer, size_t index, uint64_t bits)
{
    memcpy((char *)buffer + index * tj_type_size(type), &bits, tj_type_size(type));
}

int64_t tj_element_int(tj_type type, const void *buffer, size_t index)
{
    uint64_t bits = element_bits(type, buffer, index);
    return type == TJ_BOOL ? bits != 0 : tj_wrap(type, (int64_t)bits);
}

double tj_element_float(tj_type type, const void *buffer, size_t index)
{
    if (!tj_type_is_float(type))
        return (double)tj_element_int(type, buffer, index);
    return tj_float_decode(type, element_bits(type, buffer, index));
}

void tj_set_element_int(tj_type type, void *buffer, size_t index, int64_t value)
{
    set_element_bits(type, buffer, index, type == TJ_BOOL ? value != 0 : (uint64_t)tj_wrap(type, value));
}

void tj_set_element_float(tj_type type, void *buffer, size_t index, double value)
{
    if (tj_type_is_float(type))
        set_element_bits(type, buffer, index, tj_float_encode(type, value));
    else
        tj_set_element_int(type, buffer, index, llrint(value));
}

int64_t tj_shape_count(const tj_shape *shape)
{
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || ckd_mul(&count, count, shape->dims[i]))
            return -1;
    return count;
}

int64_t tj_shape_step(const tj_shape *shape, int axis)
{
    int64_t step = 1;
    for (int i = axis + 1; i < shape->rank; i++)
        step *= shape->dims[i];
    return step;
}

bool tj_shape_equal(const tj_shape *a, const tj_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, sizeof a->dims[0] * (size_t)a->rank) == 0;
}

const char *tj_shape_text(tj_arena *arena, const tj_shape *shape)
{
    const char *text = "";
    for (int i = 0; i < shape->rank; i++)
        text = tj_format(arena, "%s%s%lld", text, i ? ", " : "", (long long)shape->dims[i]);
    return tj_format(arena, "[%s]", text);
}
