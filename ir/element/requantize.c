/* Cheaper ways to RESCALE into 8 or 16 bits. They use floats, yet are exact: the one here by proof, and the
 * one in plane.c by exhaustion. */
#include "ir/element/element.h"

/* With the multiplier split as high + low, the result is floor(v * high + t) for t = v * low + 1/2. Rounding
 * t down changes nothing while its last place is no coarser than that of v * high, 2^(24 - shift). Wherever
 * the result fits 9 bits, t is below 8 and v below 2^24, so shifts up to 45 are safe; beyond, every step is
 * monotone and the result saturates as it should. A v within 23 bits keeps t small enough for any result. */
static tj_node *scale_down(tj_expr *x, tj_node *value, tj_scale s)
{
    constexpr int LOW_BITS = 24;
    constexpr int MAX_SHIFT = 45;
    constexpr int LIMIT = 1 << 30;
    if (!x->plan->machine.rounds_down || !s.multiplier->domain || !s.shift->domain ||
        s.multiplier->range.low < LIMIT || !tj_range_within(s.shift->range, (tj_range){2, MAX_SHIFT}))
        return nullptr;
    int64_t room = s.shift->range.low >= 32 ? INT64_MAX : INT64_C(1) << (s.shift->range.low - 1);
    if (!tj_range_within(value->range, (tj_range){-room, room}))
        return nullptr;
    tj_node *exponent = x_sub(x, x_int(x, TJ_INT32, 127), s.shift);
    tj_node *unit = x_bitcast(x, x_shl_k(x, exponent, 23), TJ_FP32); /* 2^-shift */
    tj_node *low_bits = x_and_k(x, s.multiplier, (1 << LOW_BITS) - 1);
    tj_node *high = x_mul(x, x_convert(x, x_sub(x, s.multiplier, low_bits), TJ_FP32), unit);
    tj_node *low = x_mul(x, x_convert(x, low_bits, TJ_FP32), unit);
    /* Double rounding first nudges the product away from zero. */
    tj_node *twice = x_and_k(x, x_ge_k(x, s.shift, 32), s.double_round);
    tj_node *nudge = x_select(x, twice, x_mul_k(x, unit, LIMIT), x_real(x, 0));
    tj_node *half = x_real(x, 0.5), *addend = x_add(x, half, nudge);
    if (s.negatives_matter)
        addend = x_select(x, x_lt_k(x, value, 0), tj_fold(x, x_sub(x, half, nudge)), tj_fold(x, addend));
    tj_node *real = x_convert(x, value, TJ_FP32);
    tj_node scaled = {
        TJ_PRIM_SCALE_DOWN, TJ_INT32, {real, high, low, addend}, .range = {-LIMIT - 1, LIMIT + 1}};
    return x_add(x, tj_node_make(x, scaled), s.offset);
}

tj_node *tj_requantize(tj_expr *x, tj_node *value, tj_scale scale, tj_type to)
{
    /* A whole factor needs one multiply. */
    bool is_whole = tj_range_within(scale.multiplier->range, (tj_range){1 << 30, 1 << 30}) &&
                    scale.shift->range.high <= 30;
    if (value->domain || is_whole)
        return nullptr;
    if (tj_type_size(to) == 1) {
        tj_node *result = tj_scale_by_plane(x, value, scale, to);
        return result ? result : scale_down(x, value, scale);
    }
    bool within_23_bits = tj_range_within(value->range, (tj_range){-(1 << 22), 1 << 22});
    return tj_type_size(to) == 2 && within_23_bits ? scale_down(x, value, scale) : nullptr;
}
