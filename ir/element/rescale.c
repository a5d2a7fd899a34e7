/* RESCALE: (value * multiplier + half) >> shift, in the cheapest form that the ranges prove exact. */
#include "ir/element/element.h"

static tj_node *power_of_two(tj_expr *x, tj_node *exponent, tj_type type)
{
    return x_shl(x, x_int(x, type, 1), x_convert(x, exponent, type));
}

/* Whether the rounded product can be formed in 32 bits. */
static bool fits_32(const tj_node *value, tj_range multiplier, const tj_node *shift)
{
    return tj_range_within(shift->range, (tj_range){1, 30}) &&
           tj_range_within(tj_range_product(value->range, multiplier),
                           (tj_range){INT32_MIN, INT32_MAX - (INT64_C(1) << (shift->range.high - 1))});
}

static tj_node *rounded_product(tj_expr *x, tj_node *value, tj_node *multiplier, tj_node *shift, tj_type type)
{
    tj_node *product = x_mul(x, x_convert(x, value, type), x_convert(x, multiplier, type));
    tj_node *half = power_of_two(x, x_sub_k(x, shift, 1), type);
    return x_shr(x, x_add(x, product, half), x_convert(x, shift, type));
}

/* For a small value and a small shift, as ahead of a quantised ADD; else null. The multiplier's whole
 * part needs no rounding, and its fraction is short enough for 32 bits. */
static tj_node *scale_small(tj_expr *x, tj_node *value, tj_node *multiplier, tj_node *shift)
{
    if (!tj_range_within(shift->range, (tj_range){1, 30}))
        return nullptr;
    tj_node *fraction = tj_fold(x, x_and(x, multiplier, x_sub_k(x, power_of_two(x, shift, TJ_INT32), 1)));
    tj_node *whole = x_mul(x, value, x_shr(x, multiplier, shift));
    if (tj_is_const(fraction, 0))
        return whole;
    if (fraction->prim == TJ_PRIM_CONST && shift->prim == TJ_PRIM_CONST) {
        int zeros = __builtin_ctzll((uint64_t)fraction->value.i);
        fraction = x_shr_k(x, fraction, zeros);
        shift = x_sub_k(x, shift, zeros);
    }
    if (!fits_32(value, fraction->range, shift))
        return nullptr;
    return x_add(x, rounded_product(x, value, fraction, shift, TJ_INT32), whole);
}

/* A shift below 32 becomes one of 32 by moving the value up, for which the specification's limit on the
 * value leaves room. The result then lies in the product's high half. */
static tj_node *scale_wide(tj_expr *x, tj_node *value, tj_scale s)
{
    tj_node *shift = x_max_k(x, s.shift, 32);
    tj_node *raised = x_shl(x, value, x_sub(x, shift, s.shift));
    tj_node *twice = tj_fold(x, x_and_k(x, x_ge_k(x, s.shift, 32), s.double_round));
    tj_node *nudge = x_shl_k(x, x_convert(x, twice, TJ_INT64), 30);
    tj_node *addend = power_of_two(x, x_sub_k(x, shift, 1), TJ_INT64);
    if (s.offset->domain && shift->range.high <= 44) { /* the offset joins the addend, where that has room */
        addend = x_add(x, addend, x_shl(x, x_convert(x, s.offset, TJ_INT64), x_convert(x, shift, TJ_INT64)));
        s.offset = x_int(x, TJ_INT32, 0);
    }
    tj_node *high;
    if (tj_is_const(twice, 0) || !s.negatives_matter || value->range.low >= 0) {
        high = x_mul_high(x, raised, s.multiplier, x_add(x, addend, nudge));
    } else if (tj_range_within(raised->range, (tj_range){INT32_MIN / 4, INT32_MAX / 4})) {
        /* With everything doubled, nudging down instead of up takes exactly 1 from the high half. */
        high = x_mul_high(x, x_add(x, raised, raised), s.multiplier, x_shl_k(x, x_add(x, addend, nudge), 1));
        high = x_add(x, high, x_and(x, x_shr_k(x, value, 31), x_mul_k(x, x_convert(x, twice, TJ_INT32), -1)));
        shift = x_add_k(x, shift, 1);
    } else {
        tj_node *down = x_sub(x, addend, nudge), *up = x_add(x, addend, nudge);
        high = x_mul_high(x, raised, s.multiplier, x_select(x, x_lt_k(x, value, 0), down, up));
    }
    return x_add(x, x_shr(x, high, x_sub_k(x, shift, 32)), s.offset);
}

tj_node *tj_scale32(tj_expr *x, tj_node *value, tj_scale scale)
{
    tj_node *small = scale_small(x, value, scale.multiplier, scale.shift);
    return small ? x_add(x, small, scale.offset) : scale_wide(x, value, scale);
}

static tj_node *scale16(tj_expr *x, tj_node *value, tj_scale s)
{
    tj_type type = fits_32(value, s.multiplier->range, s.shift) ? TJ_INT32 : TJ_INT64;
    tj_node *scaled = tj_narrow(x, rounded_product(x, value, s.multiplier, s.shift, type), TJ_INT32);
    return tj_checked(x, TJ_PRIM_ADD, scaled, s.offset);
}

static void require_room(tj_expr *x, tj_node *value, tj_node *shift)
{
    /* In range exactly if all that is left after dropping shift - 1 bits is the sign. */
    tj_node *rest = x_shr(x, value, x_min_k(x, x_sub_k(x, shift, 1), 31));
    tj_require(x, x_between(x, rest, -1, 0), "RescaleValueOutOfRange",
               "value {0} is outside -2^(shift - 1) to 2^(shift - 1) - 1 for shift {1}", value, shift);
}

static tj_node *zero_point(tj_expr *x, tj_node *stored, const tj_tensor *tensor, bool is_unsigned)
{
    if (!is_unsigned || tj_type_size(tensor->type) > 2)
        return tj_zero_point(x, stored, tensor);
    tj_node *value = tj_zero_extend(x, stored, TJ_INT32);
    if (stored->type == TJ_INT16)
        tj_insist(x, x_eq_k(x, x_and_k(x, value, INT16_MAX), 0), "U16ZeroPointNotValid",
                  "zero point is {0}, but uint16 allows only 0 or 32768", value);
    return value;
}

static tj_type unsigned_type(tj_type type)
{
    return tj_type_size(type) == 1 ? TJ_UINT8 : tj_type_size(type) == 2 ? TJ_UINT16 : type;
}

/* Lower results become this one: by saturating, or in the CLAMP that stands for a ReLU. */
static int64_t least_kept(const tj_expr *x, tj_type to)
{
    bool clamped = x->reader && x->reader->code == TJ_OP_CLAMP && !x->op->attrs.output_unsigned;
    return clamped ? x->reader->attrs.min.i : tj_type_min(to);
}

static tj_node *saturated(tj_expr *x, tj_node *value, tj_scale s, tj_type to)
{
    if (value->origin && !x->op->attrs.per_channel) {
        tj_node *plain = tj_saturate(x, tj_scale32(x, value, s), to);
        tj_node *table = tj_by_table(x, plain);
        if (table != plain)
            return table;
    }
    tj_node *cheap = tj_requantize(x, value, s, to);
    return tj_saturate(x, cheap ? cheap : tj_scale32(x, value, s), to);
}

enum { INPUT, MULTIPLIER, SHIFT, INPUT_ZP, OUTPUT_ZP };

static void require_legal(tj_expr *x, tj_scale s)
{
    tj_require(x, x_ge_k(x, s.multiplier, 0), "RescaleMultiplierNegative", "multiplier {0} is negative",
               s.multiplier, nullptr);
    tj_require(x, x_between(x, s.shift, 2, 62), "RescaleShiftOutOfRange", "shift is {0}, expected 2 to 62",
               s.shift, nullptr);
}

tj_node *tj_rescale(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    const tj_attrs *attrs = &op->attrs;
    tj_node *input = inputs[INPUT];
    tj_node *input_zp = zero_point(x, inputs[INPUT_ZP], op->inputs[INPUT_ZP], attrs->input_unsigned);
    tj_scale s = {.multiplier = x_convert(x, inputs[MULTIPLIER], TJ_INT32),
                  .shift = x_convert(x, inputs[SHIFT], TJ_INT32),
                  .offset = zero_point(x, inputs[OUTPUT_ZP], op->inputs[OUTPUT_ZP], attrs->output_unsigned),
                  .double_round = attrs->rounding == TJ_ROUND_DOUBLE};
    require_legal(x, s);

    tj_type stored = tj_stored_type(op->outputs[0]->type);
    tj_type to = attrs->output_unsigned ? unsigned_type(stored) : stored;
    /* Saturating to a signed type is one instruction, so a uint16 about 32768 is made as an int16. */
    bool recentred = attrs->scale32 && to == TJ_UINT16 && tj_is_const(s.offset, -INT16_MIN);
    if (recentred) {
        s.offset = x_int(x, TJ_INT32, 0);
        to = TJ_INT16;
    }
    s.negatives_matter = s.offset->range.high > least_kept(x, to);

    tj_type wide = input->type == TJ_INT64 ? TJ_INT64 : TJ_INT32;
    tj_node *value = attrs->input_unsigned ? tj_zero_extend(x, input, wide) : x_convert(x, input, wide);
    value = x_sub(x, value, x_convert(x, input_zp, wide));
    if (!attrs->scale32)
        return tj_saturate(x, scale16(x, value, s), to);
    require_room(x, value, s.shift);
    tj_node *result = saturated(x, value, s, to);
    return recentred ? x_xor_k(x, result, INT16_MIN) : result;
}
