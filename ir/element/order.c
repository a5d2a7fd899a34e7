/* Narrow floats compared as integers of their own width, which needs no decoding and fills a vector. */
#include "ir/element/element.h"
#include <math.h>

bool tj_is_ranked(tj_type type)
{
    return tj_type_is_float(type) && !tj_is_real(type) && tj_type_defs[type].specials != TJ_SPECIALS_NONE &&
           type != TJ_FP8UE8M0;
}

static int64_t magnitude_mask(tj_type type)
{
    return (INT64_C(1) << (tj_bits(type) - 1)) - 1;
}

/* The greatest magnitude that is not a NaN's. */
static int64_t last_number(tj_type type)
{
    bool has_infinity = tj_type_defs[type].specials == TJ_SPECIALS_IEEE;
    return has_infinity ? (int64_t)tj_float_encode(type, INFINITY) : magnitude_mask(type) - 1;
}

static bool nan_is_greatest(tj_prim prim)
{
    return prim == TJ_PRIM_MAX || prim == TJ_PRIM_MIN_NUMBER;
}

/* In plain order NaNs lie at both ends. Adding this wraps those of one end round to the other. */
static int64_t rotation(tj_type type, tj_prim prim)
{
    int64_t nans = magnitude_mask(type) - last_number(type);
    return nan_is_greatest(prim) ? -nans : nans;
}

/* Reverses the order of negative numbers. It is its own inverse. */
static tj_node *mirror(tj_expr *x, tj_node *bits, tj_type type)
{
    return x_select(x, x_lt_k(x, bits, 0), x_xor_k(x, bits, magnitude_mask(type)), bits);
}

tj_node *tj_is_number(tj_expr *x, tj_node *stored, tj_type type)
{
    return x_le_k(x, x_and_k(x, stored, magnitude_mask(type)), last_number(type));
}

tj_prim tj_rank_prim(tj_prim prim)
{
    return prim == TJ_PRIM_MAX || prim == TJ_PRIM_MAX_NUMBER ? TJ_PRIM_MAX : TJ_PRIM_MIN;
}

tj_node *tj_rank(tj_expr *x, tj_node *stored, tj_type type, tj_prim prim)
{
    /* The mirror and the rotation in one step for each sign. */
    int64_t turn = rotation(type, prim);
    tj_node *negative = x_sub(x, x_int(x, stored->type, magnitude_mask(type) + turn), stored);
    return x_select(x, x_lt_k(x, stored, 0), negative, x_add_k(x, stored, turn));
}

tj_node *tj_unrank(tj_expr *x, tj_node *rank, tj_type type, tj_prim prim)
{
    return mirror(x, x_sub_k(x, rank, rotation(type, prim)), type);
}

int64_t tj_least_ranked(tj_type type, tj_prim prim)
{
    return tj_wrap(tj_stored_type(type),
                   nan_is_greatest(prim) ? ~magnitude_mask(type) | last_number(type) : last_number(type) + 1);
}

tj_node *tj_tied_rank(tj_expr *x, tj_node *stored, tj_type type, tj_prim prim)
{
    tj_node *bits = tj_is_real(type) ? x_bitcast(x, stored, TJ_INT32) : stored;
    int64_t sign = ~magnitude_mask(type), last = last_number(type);
    tj_node *magnitude = x_min_k(x, x_and_k(x, bits, ~sign), last + 1);
    tj_node *negated = x_sub(x, x_int(x, bits->type, 0), magnitude);
    /* One comparison finds the numbers of one sign, and NaNs go the way of the other. */
    tj_node *apart = x_le_k(x, x_xor_k(x, bits, nan_is_greatest(prim) ? 0 : sign), sign + last);
    bool nan_wins = prim == TJ_PRIM_MAX || prim == TJ_PRIM_MIN;
    return nan_wins ? x_select(x, apart, negated, magnitude) : x_select(x, apart, magnitude, negated);
}
