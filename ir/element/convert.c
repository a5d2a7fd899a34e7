/* Conversions between element types. Narrow floats are packed and unpacked with integer operations, so
 * generated code needs no library for them. */
#include "ir/element/element.h"
#include <math.h>

constexpr int FRACTION_BITS = 23;
constexpr int BIAS = 127;
constexpr int INFINITY_BITS = 0x7f800000;

/* How a narrow float's magnitude bits relate to those of an FP32. */
typedef struct format {
    int dropped;           /* fraction bits that it lacks */
    int64_t rebias;        /* the difference between the exponent fields, in place */
    int64_t sign, normal;  /* its sign bit, and the code of its least normal value */
    int64_t overflow, nan; /* the codes that infinity and NaN become; they may be the same */
} format;

static format format_of(tj_type type)
{
    const tj_type_def *def = &tj_type_defs[type];
    int bias = (1 << (def->exponent_bits - 1)) - 1;
    return (format){.dropped = FRACTION_BITS - def->fraction_bits,
                    .rebias = (int64_t)(BIAS - bias) << FRACTION_BITS,
                    .sign = INT64_C(1) << (def->exponent_bits + def->fraction_bits),
                    .normal = INT64_C(1) << def->fraction_bits,
                    .overflow = (int64_t)tj_float_encode(type, INFINITY),
                    .nan = (int64_t)tj_float_encode(type, NAN)};
}

tj_node *tj_zero_extend(tj_expr *x, tj_node *a, tj_type type)
{
    if (tj_bits(type) <= tj_bits(a->type))
        return x_convert(x, a, type);
    return x_and_k(x, x_convert(x, a, type), (INT64_C(1) << tj_bits(a->type)) - 1);
}

/* ---- To FP32 ---- */

static tj_node *unpack(tj_expr *x, tj_node *stored, tj_type type)
{
    format f = format_of(type);
    tj_node *bits = x_convert(x, stored, TJ_INT32), *code = x_and_k(x, bits, f.sign - 1);
    tj_node *moved = x_shl_k(x, code, f.dropped), *magnitude = x_add_k(x, moved, f.rebias);
    tj_node *subnormal = x_mul(x, x_convert(x, code, TJ_FP32), x_real(x, tj_float_decode(type, 1)));
    magnitude = x_select(x, x_lt_k(x, code, f.normal), x_bitcast(x, subnormal, TJ_INT32), magnitude);
    if (tj_type_defs[type].specials != TJ_SPECIALS_NONE)
        magnitude = x_select(x, x_lt_k(x, code, f.overflow), magnitude, x_or_k(x, moved, INFINITY_BITS));
    tj_node *sign = x_and_k(x, x_shl_k(x, bits, 32 - tj_bits(type)), INT32_MIN);
    return x_bitcast(x, x_or(x, magnitude, sign), TJ_FP32);
}

/* A scale is an FP32's exponent field. The top fraction bit makes 0 into 2^-127, and 255 into NaN. */
static tj_node *unpack_scale(tj_expr *x, tj_node *stored)
{
    tj_node *code = tj_zero_extend(x, stored, TJ_INT32), *bits = x_shl_k(x, code, FRACTION_BITS);
    tj_node *marked = x_or_k(x, bits, 1 << (FRACTION_BITS - 1));
    return x_bitcast(x, x_select(x, x_between(x, code, 1, UINT8_MAX - 1), bits, marked), TJ_FP32);
}

/* Put in fp16's fields, the bits are a fixed fraction of their value, subnormals included. */
static tj_node *through_half(tj_expr *x, tj_node *stored, tj_type type)
{
    constexpr int EXPONENT_BITS = 5;
    constexpr int TOP_EXPONENT_BIT = 1 << 14;
    int spare = EXPONENT_BITS - tj_type_defs[type].exponent_bits;
    int unit = 16 - tj_bits(type) - spare; /* where the lowest bit goes */
    int64_t magnitude = (format_of(type).sign - 1) << unit;
    /* A whole byte has had its sign extended already; a shorter type's is extended by shifting it back. */
    int back = tj_bits(type) == 8 ? 0 : spare;
    tj_node *half = x_shr_k(x, x_shl_k(x, x_convert(x, stored, TJ_INT16), unit + back), back);
    half = x_and_k(x, half, INT16_MIN | magnitude);
    /* Only NaN's magnitude carries into the top bit of the exponent, which makes it a NaN of fp16. */
    if (type == TJ_FP8E4M3) {
        tj_node *carried = x_add_k(x, x_and_k(x, half, magnitude), 1 << unit);
        half = x_or(x, half, x_and_k(x, carried, TOP_EXPONENT_BIT));
    }
    double factor = tj_float_decode(type, 1) / tj_float_decode(TJ_FP16, 1U << unit);
    return x_mul(x, x_unary(x, TJ_PRIM_FROM_HALF, TJ_FP32, half), x_real(x, factor));
}

tj_node *tj_decode(tj_expr *x, tj_node *stored, tj_type type)
{
    if (type == TJ_BOOL) {
        bool just_encoded = stored->prim == TJ_PRIM_CONVERT && stored->operands[0]->type == TJ_BOOL;
        return just_encoded ? stored->operands[0] : x_not(x, x_eq_k(x, stored, 0));
    }
    if (!tj_type_is_float(type) || tj_is_real(type))
        return stored;
    if (type == TJ_FP8UE8M0)
        return unpack_scale(x, stored);
    if (type == TJ_MXINT8)
        return x_mul(x, x_convert(x, x_convert(x, stored, TJ_INT32), TJ_FP32),
                     x_real(x, tj_float_decode(type, 1)));
    if (type == TJ_BF16)
        return x_bitcast(x, x_shl_k(x, x_convert(x, stored, TJ_INT32), 16), TJ_FP32);
    if (x->plan->machine.half && (type == TJ_FP16 || type == TJ_FP8E5M2)) {
        tj_node *half = x_shl_k(x, x_convert(x, stored, TJ_INT16), 16 - tj_bits(type));
        return x_unary(x, TJ_PRIM_FROM_HALF, TJ_FP32, half);
    }
    return x->plan->machine.half ? through_half(x, stored, type) : unpack(x, stored, type);
}

/* ---- From FP32 ---- */

/* Adds what makes dropping the low `count` bits round to nearest even. */
static tj_node *before_dropping(tj_expr *x, tj_node *bits, int count)
{
    tj_node *even = x_eq_k(x, x_and_k(x, bits, INT64_C(1) << count), 0);
    int64_t half = INT64_C(1) << (count - 1);
    return x_select(x, even, x_add_k(x, bits, half - 1), x_add_k(x, bits, half));
}

static tj_node *pack(tj_expr *x, tj_node *value, tj_type type)
{
    format f = format_of(type);
    tj_node *bits = x_bitcast(x, value, TJ_INT32), *magnitude = x_and_k(x, bits, INT32_MAX);
    tj_node *limited = x_min_k(x, magnitude, (f.overflow << f.dropped) + f.rebias);
    tj_node *binade = x_max_k(x, x_and_k(x, limited, INFINITY_BITS), f.rebias + (1 << FRACTION_BITS));
    /* Adding a number whose last place is the type's does the rounding, and leaves the significand in the low
     * bits. The number's own low bits make up for the difference between the exponent fields. */
    int64_t adjustment = -((f.rebias >> f.dropped) + f.normal) & UINT16_MAX;
    tj_node *factor =
        x_real(x, ldexp((double)((1 << FRACTION_BITS) + adjustment), f.dropped - FRACTION_BITS));
    tj_node *sum = x_mul_add(x, x_bitcast(x, binade, TJ_FP32), factor, x_bitcast(x, limited, TJ_FP32));
    tj_node *code = x_add(x, x_bitcast(x, sum, TJ_INT32), x_shr_k(x, binade, f.dropped));
    if (f.nan != f.overflow)
        code = x_select(x, x_le_k(x, magnitude, INFINITY_BITS), code, x_int(x, TJ_INT32, f.nan));
    tj_node *sign = x_and_k(x, x_shr_k(x, bits, 32 - tj_bits(type)), f.sign);
    return x_convert(x, x_or(x, code, sign), tj_stored_type(type));
}

static tj_node *pack_fixed_point(tj_expr *x, tj_node *value)
{
    tj_node *units = x_mul(x, value, x_real(x, 1 / tj_float_decode(TJ_MXINT8, 1)));
    units = x_select(x, tj_is_nan(x, value), x_real(x, 0), tj_limit(x, units, INT8_MIN, INT8_MAX));
    return x_convert(x, x_bitcast(x, x_add(x, units, x_real(x, TJ_ROUNDER)), TJ_INT32), TJ_INT8);
}

tj_node *tj_encode(tj_expr *x, tj_node *value, tj_type type)
{
    if (!tj_type_is_float(type) || tj_is_real(type))
        return x_convert(x, value, tj_stored_type(type));
    if (type == TJ_MXINT8)
        return pack_fixed_point(x, value);
    if (type == TJ_BF16) {
        tj_node *rounded = before_dropping(x, x_bitcast(x, value, TJ_INT32), 16);
        rounded = x_select(x, tj_is_nan(x, value), x_int(x, TJ_INT32, format_of(type).nan << 16), rounded);
        return x_convert(x, x_shr_k(x, rounded, 16), TJ_INT16);
    }
    if (x->plan->machine.half && type == TJ_FP16)
        return x_unary(x, TJ_PRIM_TO_HALF, TJ_INT16, value);
    return pack(x, value, type);
}

tj_node *tj_encode_exact(tj_expr *x, tj_node *value, tj_type type)
{
    if (type != TJ_BF16)
        return tj_encode(x, value, type);
    return x_convert(x, x_shr_k(x, x_bitcast(x, value, TJ_INT32), 16), TJ_INT16);
}

tj_node *tj_block_scale(tj_expr *x, tj_node *greatest, tj_type values)
{
    /* From half a unit past the type's greatest value, rounding overflows. fp8e4m3 rounds that tie down. */
    bool saturates = tj_type_defs[values].specials == TJ_SPECIALS_NONE;
    double top = tj_float_decode(values, tj_float_encode(values, INFINITY) - (saturates ? 0 : 1));
    double limit = top + ldexp(0.5, ilogb(top) - tj_type_defs[values].fraction_bits);
    int64_t first_too_large = (int64_t)tj_float_encode(TJ_FP32, limit) + (values == TJ_FP8E4M3);
    /* The difference of two floats' bits has the exponent of their quotient. */
    tj_node *bits = x_and_k(x, x_bitcast(x, greatest, TJ_INT32), INT32_MAX);
    tj_node *exponent = x_shr_k(x, x_sub_k(x, bits, first_too_large), FRACTION_BITS);
    tj_node *code = x_clamp(x, x_add_k(x, exponent, BIAS + 1), 0, UINT8_MAX - 1);
    return x_convert(x, x_select(x, x_lt_k(x, bits, INFINITY_BITS), code, x_int(x, TJ_INT32, UINT8_MAX)),
                     TJ_INT8);
}

/* ---- CAST ---- */

/* From fp16 or bf16 to fp8, mostly in 16-bit lanes. fp8e5m2 is the high byte of fp16. */
static tj_node *word_to_byte(tj_expr *x, tj_node *word, tj_type from, tj_type to)
{
    format source = format_of(from), f = format_of(to);
    int dropped = f.dropped - source.dropped;
    int64_t rebias = (f.rebias - source.rebias) >> source.dropped;
    tj_node *code = x_shr_k(x, before_dropping(x, word, dropped), dropped);
    if (rebias) {
        tj_node *magnitude = x_and_k(x, word, INT16_MAX);
        tj_node *limited = x_min_k(x, magnitude, (f.overflow << dropped) + rebias);
        code = x_shr_k(x, before_dropping(x, x_sub_k(x, limited, rebias), dropped), dropped);
        /* Adding a number whose last place is the least subnormal does the rounding for those. */
        tj_node *unit = x_real(x, ldexp(tj_float_decode(to, 1), FRACTION_BITS));
        tj_node *units = x_bitcast(x, x_add(x, tj_decode(x, magnitude, from), unit), TJ_INT32);
        code = x_select(x, x_lt_k(x, magnitude, rebias + source.normal), x_convert(x, units, TJ_INT16), code);
        code = x_or(x, code, x_and_k(x, x_shr_k(x, word, 8), f.sign));
    }
    if (f.nan != f.overflow)
        code = x_select(x, tj_is_number(x, word, from), code, x_int(x, TJ_INT16, f.nan));
    return x_convert(x, code, TJ_INT8);
}

static tj_node *float_to_integer(tj_expr *x, tj_node *stored, tj_type from, tj_type to)
{
    tj_node *a = tj_decode(x, stored, from);
    tj_node *is_number = tj_is_ranked(from) ? tj_is_number(x, stored, from) : x_not(x, tj_is_nan(x, a));
    tj_require(x, is_number, "CastNaN", "{0} has no integer value", a, nullptr);
    double top = (double)tj_type_max(to);
    tj_node *limited = tj_limit(x, a, -top - 1, top);
    if (to != TJ_INT32)
        return x_convert(x, x_bitcast(x, x_add(x, limited, x_real(x, TJ_ROUNDER)), TJ_INT32), to);
    tj_node *whole = x_convert(x, tj_round_even(x, limited), TJ_INT32);
    /* INT32_MAX is no float: the limit above was 2^31. */
    return x_select(x, x_lt(x, a, x_real(x, top)), whole, x_int(x, to, INT32_MAX));
}

static tj_node *integer_to_float(tj_expr *x, tj_node *a, tj_type to)
{
    if (to == TJ_BF16 && tj_bits(a->type) >= 32) {
        /* Rounding to FP32 and again to bf16 could break a tie wrongly. Folding the low byte into one
         * sticky bit makes the first step exact. */
        tj_node *sticky = x_and_k(x, x_or(x, a, x_add_k(x, x_and_k(x, a, 0xff), 0xff)), ~0xff);
        a = x_select(x, x_between(x, a, -(1 << 24), 1 << 24), a, sticky);
    }
    /* Only AVX-512 and NEON convert vectors of int64. Both halves of a uint32 are exact, so their sum rounds
     * once. */
    if (a->type == TJ_INT64 && tj_range_within(a->range, (tj_range){0, UINT32_MAX})) {
        tj_node *bits = x_convert(x, a, TJ_INT32);
        tj_node *high = x_convert(x, x_shr_zero_k(x, bits, 16), TJ_FP32);
        tj_node *low = x_convert(x, x_and_k(x, bits, UINT16_MAX), TJ_FP32);
        return tj_encode(x, x_mul_add(x, high, x_real(x, 0x1p16), low), to);
    }
    return tj_encode(x, x_convert(x, a, TJ_FP32), to);
}

tj_node *tj_cast_element(tj_expr *x, tj_node *stored, tj_type from, tj_type to)
{
    /* fp16 holds every bf16 that does not round to zero or infinity in the end. */
    if (from == TJ_BF16 && to == TJ_FP8E5M2 && x->plan->machine.half)
        return word_to_byte(x, tj_encode(x, tj_decode(x, stored, from), TJ_FP16), TJ_FP16, to);
    if ((from == TJ_FP16 || from == TJ_BF16) && (to == TJ_FP8E4M3 || to == TJ_FP8E5M2))
        return word_to_byte(x, stored, from, to);
    if (from == TJ_FP8E5M2 && to == TJ_FP16)
        return x_shl_k(x, x_convert(x, stored, TJ_INT16), 8);
    tj_node *a = tj_decode(x, stored, from);
    if (x->op->attrs.input_unsigned)
        a = tj_zero_extend(x, a, tj_bits(from) < 32 ? TJ_INT32 : TJ_INT64);
    if (to == TJ_BF16 && tj_type_size(from) == 1)
        return tj_encode_exact(x, x_convert(x, a, TJ_FP32), to);
    if (to == TJ_BOOL)
        return tj_encode(x, x_not(x, x_eq_k(x, a, 0)), to);
    if (tj_type_is_float(from) == tj_type_is_float(to))
        return tj_encode(x, a, to);
    return tj_type_is_float(from) ? float_to_integer(x, stored, from, to) : integer_to_float(x, a, to);
}
