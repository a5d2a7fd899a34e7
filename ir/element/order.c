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
    return tj_type_max(tj_stored_type(type));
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

tj_prim tj_rank_prim(tj_prim prim)
{
    return prim == TJ_PRIM_MAX || prim == TJ_PRIM_MAX_NUMBER ? TJ_PRIM_MAX : TJ_PRIM_MIN;
}

tj_node *tj_rank(tj_expr *x, tj_node *stored, tj_type type, tj_prim prim)
{
    return x_add_k(x, mirror(x, stored, type), rotation(type, prim));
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
    int64_t mask = magnitude_mask(type);
    tj_node *magnitude = x_and_k(x, stored, mask), *zero = x_int(x, stored->type, 0);
    tj_node *rank = x_select(x, x_lt(x, stored, zero), x_sub(x, zero, magnitude), magnitude);
    tj_node *nan = x_int(x, stored->type, nan_is_greatest(prim) ? mask : ~mask);
    return x_select(x, x_le_k(x, magnitude, last_number(type)), rank, nan);
}
