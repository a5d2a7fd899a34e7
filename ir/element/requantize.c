/* Cheaper ways to RESCALE into 8 or 16 bits. They use floats, yet are exact: those here by proof, and the
 * one in plane.c by exhaustion. Each splits the multiplier as high + low, for two FMAs. */
#include "ir/element/element.h"

constexpr int MAX_SHIFT = 45;
constexpr int NUDGE = 1 << 30;

/* Whether the scale is known now and has all its bits, and no result can pass 31 bits. */
static bool suits_floats(const tj_node *value, tj_scale s, int least_shift)
{
    if (!s.multiplier->domain || !s.shift->domain || s.multiplier->range.low < 1 << 30 ||
        !tj_range_within(s.shift->range, (tj_range){least_shift, MAX_SHIFT}))
        return false;
    int64_t room = s.shift->range.low >= 32 ? INT64_MAX : INT64_C(1) << (s.shift->range.low - 1);
    return tj_range_within(value->range, (tj_range){-room, room});
}

/* a * 2^-shift, as a float. */
static tj_node *shifted(tj_expr *x, tj_node *a, tj_scale s)
{
    tj_node *exponent = x_sub(x, x_int(x, TJ_INT32, 127), s.shift);
    return x_mul(x, x_convert(x, a, TJ_FP32), x_bitcast(x, x_shl_k(x, exponent, 23), TJ_FP32));
}

/* The INT64 `addend`, shifted. Double rounding first nudges it away from zero, which `value` has at `zero`.
 */
static tj_node *nudged(tj_expr *x, tj_node *addend, tj_node *value, tj_node *zero, tj_scale s)
{
    tj_node *twice = tj_fold(x, x_and_k(x, x_ge_k(x, s.shift, 32), s.double_round));
    tj_node *nudge = x_mul_k(x, x_convert(x, twice, TJ_INT64), NUDGE);
    tj_node *up = tj_fold(x, shifted(x, x_add(x, addend, nudge), s));
    if (!s.negatives_matter || tj_is_const(twice, 0))
        return up;
    return x_select(x, x_lt(x, value, zero), tj_fold(x, shifted(x, x_sub(x, addend, nudge), s)), up);
}

static tj_node *half_of(tj_expr *x, tj_scale s)
{
    return x_shl(x, x_int(x, TJ_INT64, 1), x_convert(x, x_sub_k(x, s.shift, 1), TJ_INT64));
}

/* ---- Rounding down ---- */

/* The result is floor(v * high + t) for t = v * low + 1/2. Rounding t down changes nothing while its last
 * place is no coarser than that of v * high, 2^(24 - shift). Wherever the result fits 9 bits, t is below 8
 * and v below 2^24, so shifts up to 45 are safe; beyond, every step is monotone and the result saturates as
 * it should. A v within 23 bits keeps t small enough for any result. */
static tj_node *scale_down(tj_expr *x, tj_node *value, tj_scale s)
{
    constexpr int LOW_BITS = 24;
    constexpr int LIMIT = (1 << 30) + 1;
    if (!suits_floats(value, s, 2))
        return nullptr;
    tj_node *low = x_and_k(x, s.multiplier, (1 << LOW_BITS) - 1), *high = x_sub(x, s.multiplier, low);
    tj_node *addend = nudged(x, half_of(x, s), value, x_int(x, TJ_INT32, 0), s);
    tj_node scaled = {TJ_PRIM_SCALE_DOWN,
                      TJ_INT32,
                      {x_convert(x, value, TJ_FP32), shifted(x, high, s), shifted(x, low, s), addend},
                      .range = {-LIMIT, LIMIT}};
    return x_add(x, tj_node_make(x, scaled), s.offset);
}

/* ---- Rounding to nearest ---- */

/* Whether no value's rounded product comes within 2^8 of a step between two results from `least` up. */
static bool clears_steps(uint32_t multiplier, int shift, int64_t least, bool double_round)
{
    constexpr uint32_t MARGIN = 1 << 8;
    int64_t unit = INT64_C(1) << shift, nudge = double_round && shift >= 32 ? NUDGE : 0;
    uint32_t stride = (uint32_t)(unit % multiplier);
    /* Above zero the steps count up from 1, and below it down from 0, as mirror images. */
    uint32_t distance = (uint32_t)((unit / 2 - nudge + MARGIN) % multiplier);
    for (int64_t steps = tj_max(least + UINT8_MAX, -least); steps > 0; steps--) {
        if (distance <= 2 * MARGIN)
            return false;
        distance += stride;
        distance -= distance >= multiplier ? multiplier : 0;
    }
    return true;
}

static bool all_clear_steps(tj_expr *x, tj_scale s, int64_t least)
{
    tj_node *shift = x_shl_k(x, x_convert(x, s.shift, TJ_INT64), 32);
    const tj_node *both = tj_fold(x, x_or(x, shift, x_convert(x, s.multiplier, TJ_INT64)));
    if (both->prim != TJ_PRIM_CONST && both->prim != TJ_PRIM_LOAD)
        return false;
    const int64_t *scales = both->buffer ? both->buffer->data : &both->value.i;
    for (int64_t i = 0; i < (both->buffer ? both->buffer->count : 1); i++)
        if (!clears_steps((uint32_t)scales[i], (int)(scales[i] >> 32), least, s.double_round))
            return false;
    return true;
}

/* The value is first raised by a whole number, so that the 256 results lie from 256 to 511, where floats are
 * evenly spaced. To round to the nearest of them is to round down, once half a space has been subtracted.
 * What the raise leaves over is small, so t = v * low + that is wrong by less than 2^(8 - shift). */
static tj_node *scale_to_nearest(tj_expr *x, tj_node *value, tj_scale s, tj_type to)
{
    constexpr int LOW_BITS = 7;
    constexpr int SPACE_BITS = 15;
    constexpr int MOST_RAISE = 1 << 24;
    constexpr int LIMIT = (1 << 30) + (1 << 10);
    if (!x->plan->machine.fma || tj_is_fleeting(x->plan, (double)x->kernel->count) ||
        !suits_floats(value, s, SPACE_BITS + 1) || s.offset->prim != TJ_PRIM_CONST)
        return nullptr;
    int64_t least = tj_type_min(to) - s.offset->value.i;
    if (!all_clear_steps(x, s, least))
        return nullptr;
    tj_node *half = half_of(x, s), *multiplier = x_convert(x, s.multiplier, TJ_INT64);
    tj_node *total =
        x_sub(x, x_mul_k(x, half, 2 * (TJ_BYTE_VALUES - least) + 1), x_shr_k(x, half, SPACE_BITS));
    tj_node *raise = x_div(x, x_add(x, total, x_shr_k(x, multiplier, 1)), multiplier);
    tj_node *zero = tj_fold(x, x_convert(x, raise, TJ_INT32));
    tj_node *raised = x_add(x, x_min_k(x, value, INT32_MAX - MOST_RAISE), zero);
    tj_node *addend = nudged(x, x_sub(x, total, x_mul(x, raise, multiplier)), raised, zero, s);

    tj_node *low = x_and_k(x, s.multiplier, (1 << LOW_BITS) - 1), *high = x_sub(x, s.multiplier, low);
    tj_node *real = x_convert(x, raised, TJ_FP32);
    tj_node *sum = x_mul_add(x, real, shifted(x, high, s), x_mul_add(x, real, shifted(x, low, s), addend));
    tj_node *result = x_convert(x, sum, TJ_INT32);
    tj_bound_node(result, (tj_range){-LIMIT, LIMIT});
    return x_add_k(x, result, tj_type_min(to) - TJ_BYTE_VALUES);
}

tj_node *tj_requantize(tj_expr *x, tj_node *value, tj_scale scale, tj_type to)
{
    /* A whole factor needs one multiply. */
    bool is_whole = tj_range_within(scale.multiplier->range, (tj_range){1 << 30, 1 << 30}) &&
                    scale.shift->range.high <= 30;
    if (value->domain || is_whole)
        return nullptr;
    bool rounds_down = x->plan->machine.rounds_down;
    if (tj_type_size(to) == 1) {
        tj_node *result = tj_scale_by_plane(x, value, scale, to);
        return result        ? result
               : rounds_down ? scale_down(x, value, scale)
                             : scale_to_nearest(x, value, scale, to);
    }
    bool within_23_bits = tj_range_within(value->range, (tj_range){-(1 << 22), 1 << 22});
    return rounds_down && tj_type_size(to) == 2 && within_23_bits ? scale_down(x, value, scale) : nullptr;
}
