/* FP32 functions as straight-line code. The polynomials are minimax fits on the intervals named beside them,
 * each within half a unit in the last place before rounding. A 16-bit result needs only a rough one. */
#include "ir/element/element.h"
#include <math.h>

static bool is_rough(const tj_expr *x)
{
    return x->op->outputs[0]->type != TJ_FP32;
}

static tj_node *bits_of(tj_expr *x, tj_node *a)
{
    return x_bitcast(x, a, TJ_INT32);
}

static tj_node *from_bits(tj_expr *x, tj_node *bits)
{
    return x_bitcast(x, bits, TJ_FP32);
}

/* a * factor + b */
static tj_node *scale_add(tj_expr *x, tj_node *a, double factor, tj_node *b)
{
    return x_mul_add(x, a, x_real(x, factor), b);
}

/* sign * n ln 2 + b, for a whole n. Without FMA, ln 2 is cut where its multiples are exact. */
static tj_node *add_octaves(tj_expr *x, tj_node *n, double sign, tj_node *b)
{
    constexpr double high = 0x1.62e4p-1;
    if (x->plan->machine.fma)
        return scale_add(x, n, sign * M_LN2, b);
    return scale_add(x, n, sign * (M_LN2 - high), scale_add(x, n, sign * high, b));
}

/* Coefficients run from the highest power down. */
static tj_node *horner(tj_expr *x, tj_node *a, const double *coefficients, size_t count)
{
    tj_node *sum = x_real(x, coefficients[0]);
    for (size_t i = 1; i < count; i++)
        sum = x_mul_add(x, sum, a, x_real(x, coefficients[i]));
    return sum;
}
#define POLYNOMIAL(x, a, coefficients) horner(x, a, coefficients, TJ_COUNT(coefficients))

/* Flips the sign of `a` where the INT32 `sign` is negative. */
static tj_node *flip(tj_expr *x, tj_node *a, tj_node *sign)
{
    return from_bits(x, x_xor(x, bits_of(x, a), x_and_k(x, sign, INT32_MIN)));
}

tj_node *tj_is_nan(tj_expr *x, tj_node *a)
{
    return x_not(x, x_eq(x, a, a));
}

tj_node *tj_abs(tj_expr *x, tj_node *a)
{
    return from_bits(x, x_and_k(x, bits_of(x, a), INT32_MAX));
}

tj_node *tj_negate(tj_expr *x, tj_node *a)
{
    return flip(x, a, x_int(x, TJ_INT32, -1));
}

tj_node *tj_limit(tj_expr *x, tj_node *a, double low, double high)
{
    if (low > -INFINITY)
        a = x_select(x, x_lt(x, a, x_real(x, low)), x_real(x, low), a);
    return high < INFINITY ? x_select(x, x_lt(x, x_real(x, high), a), x_real(x, high), a) : a;
}

tj_node *tj_round_even(tj_expr *x, tj_node *a)
{
    if (x->plan->machine.rounds)
        return x_unary(x, TJ_PRIM_ROUND, TJ_FP32, a);
    tj_node *size = tj_abs(x, a), *whole = x_real(x, 0x1p23);
    tj_node *rounded = flip(x, x_sub(x, x_add(x, size, whole), whole), bits_of(x, a));
    return x_select(x, x_lt(x, size, whole), rounded, a);
}

tj_node *tj_floor(tj_expr *x, tj_node *a)
{
    if (x->plan->machine.rounds)
        return x_unary(x, TJ_PRIM_FLOOR, TJ_FP32, a);
    tj_node *near = tj_round_even(x, a);
    return x_select(x, x_lt(x, a, near), x_sub_k(x, near, 1), near);
}

constexpr int BIAS = 127;

/* e^a = fraction * 2^n. The low bits of `biased` are n plus some bias. */
typedef struct power {
    tj_node *fraction, *n, *biased;
} power;

/* For |a| below a few hundred. */
static power split_exp(tj_expr *x, tj_node *a, int bias)
{
    static const double series[] = {
        0.00138152226, 0.00836874865, 0.0416683822, 0.166665204, 0.499999935, 1, 1};
    static const double rough[] = {0.0412776895, 0.167535275, 0.500051176, 1, 1};
    tj_node *rounder = x_real(x, TJ_ROUNDER + bias);
    tj_node *shifted = scale_add(x, a, M_LOG2E, rounder), *n = x_sub(x, shifted, rounder);
    tj_node *rest = add_octaves(x, n, -1, a); /* |rest| <= ln 2 / 2 */
    return (power){is_rough(x) ? POLYNOMIAL(x, rest, rough) : POLYNOMIAL(x, rest, series), n,
                   bits_of(x, shifted)};
}

/* 2^(low bits - BIAS); 0 if they are 0, and infinity if they are 255. */
static tj_node *two_to(tj_expr *x, tj_node *biased)
{
    return from_bits(x, x_shl_k(x, biased, 23));
}

tj_node *tj_exp(tj_expr *x, tj_node *a)
{
    /* Two factors reach from the subnormals to overflow. At the low limit both are 0, which spares
     * masked softmax rows the CPU's slow handling of underflow. */
    power p = split_exp(x, tj_limit(x, a, -176, 89), 2 * BIAS);
    if (x->plan->machine.scales)
        return x_binary(x, TJ_PRIM_SCALE, p.fraction, p.n);
    tj_node *half = x_shr_k(x, p.biased, 1);
    return x_mul(x, x_mul(x, p.fraction, two_to(x, half)), two_to(x, x_sub(x, p.biased, half)));
}

/* ln(mantissa * 2^n) */
static tj_node *log_of_parts(tj_expr *x, tj_node *mantissa, tj_node *n)
{
    /* For 1 + f from 3/4 to 3/2: (ln(1 + f) - f) / f^2; and the rough one is ln(1 + f) / f. */
    static const double series[] = {0.0541324944, -0.120673721, 0.149839186, -0.168228117,
                                    0.199770771,  -0.249934422, 0.333335486, -0.500000606};
    static const double rough[] = {-0.106547793, 0.20492932, -0.255881121, 0.333499907, -0.499889514, 1};
    tj_node *f = x_sub_k(x, mantissa, 1);
    tj_node *logarithm = is_rough(x) ? x_mul(x, f, POLYNOMIAL(x, f, rough))
                                     : x_mul_add(x, x_mul(x, f, f), POLYNOMIAL(x, f, series), f);
    return add_octaves(x, n, 1, logarithm);
}

tj_node *tj_log(tj_expr *x, tj_node *a)
{
    if (x->plan->machine.scales) {
        tj_node *mantissa = x_unary(x, TJ_PRIM_MANTISSA, TJ_FP32, a);
        tj_node *n = x_unary(x, TJ_PRIM_EXPONENT, TJ_FP32, a);
        return log_of_parts(x, mantissa, x_sub(x, n, x_unary(x, TJ_PRIM_EXPONENT, TJ_FP32, mantissa)));
    }
    tj_node *subnormal = x_lt(x, a, x_real(x, 0x1p-126));
    tj_node *bits = bits_of(x, x_select(x, subnormal, x_mul(x, a, x_real(x, 0x1p23)), a));
    tj_node *exponent = x_shr_k(x, x_sub(x, bits, bits_of(x, x_real(x, 0.75))), 23);
    tj_node *mantissa = from_bits(x, x_sub(x, bits, x_shl_k(x, exponent, 23)));
    tj_node *n = x_convert(x, x_select(x, subnormal, x_sub_k(x, exponent, 23), exponent), TJ_FP32);
    tj_node *result = x_select(x, x_lt(x, a, x_real(x, INFINITY)), log_of_parts(x, mantissa, n), a);
    tj_node *not_positive = x_select(x, x_eq_k(x, a, 0), x_real(x, -INFINITY), x_real(x, NAN));
    return x_select(x, x_le_k(x, a, 0), not_positive, result);
}

tj_node *tj_pow_any(tj_expr *x, tj_node *a, tj_node *b)
{
    tj_node *size = tj_abs(x, a), *half = x_mul(x, b, x_real(x, 0.5));
    tj_node *whole = x_eq(x, tj_round_even(x, b), b);
    tj_node *odd = x_and(x, whole, x_not(x, x_eq(x, tj_round_even(x, half), half)));
    tj_node *one = x_or(x, x_or(x, x_eq_k(x, b, 0), x_eq_k(x, a, 1)), x_and(x, whole, x_eq_k(x, size, 1)));
    tj_node *result = x_select(x, one, x_real(x, 1), tj_exp(x, x_mul(x, b, tj_log(x, size))));
    result = x_select(x, odd, flip(x, result, bits_of(x, a)), result);
    tj_node *negative = x_and(x, x_lt_k(x, a, 0), x_lt(x, size, x_real(x, INFINITY)));
    return x_select(x, x_and(x, negative, x_not(x, whole)), x_real(x, NAN), result);
}

tj_node *tj_sigmoid(tj_expr *x, tj_node *a)
{
    /* 1 / (1 + e^-a), with every term scaled down so that e^-a overflows only where the result is 0. */
    constexpr int ROOM = 32;
    power p = split_exp(x, tj_limit(x, tj_negate(x, a), -60, 111), BIAS - ROOM);
    tj_node *one = x_real(x, ldexp(1, -ROOM));
    return x_div(x, one, x_mul_add(x, p.fraction, two_to(x, p.biased), one));
}

tj_node *tj_tanh(tj_expr *x, tj_node *a)
{
    /* tanh(a) / a as a ratio of polynomials in a^2, up to 9; beyond that it rounds to 1. */
    static const double above[] = {1.34200038e-08, 2.06613926e-05, 0.00349900393, 0.133839869, 1};
    static const double below[] = {7.80480343e-07, 0.000329105125, 0.0258902362, 0.467173084, 1};
    tj_node *size = tj_abs(x, a), *square = x_mul(x, a, a);
    tj_node *ratio = x_div(x, x_mul(x, size, POLYNOMIAL(x, square, above)), POLYNOMIAL(x, square, below));
    tj_node *result = x_select(x, x_ge_k(x, size, 9), x_real(x, 1), tj_limit(x, ratio, -INFINITY, 1));
    return flip(x, result, bits_of(x, a));
}

tj_node *tj_erf(tj_expr *x, tj_node *a)
{
    /* erf(a) / a - 1 in a^2, up to 0.93; then log2(1 - erf(a)), up to 4; and 2^f for |f| <= 1/2. */
    static const double near[] = {-0.000595376569, 0.00498594645, -0.0267617251,
                                  0.112816827,     -0.376124811,  0.128379148};
    static const double far[] = {0.000231793414, -0.00391794217, 0.0302868882,   -0.146456645,
                                 -0.923005451,   -1.62479385,    -0.000761458862};
    static const double two_to_f[] = {0.00132651715, 0.00967152639, 0.0555073282,
                                      0.240222419,   0.693146978,   1};
    tj_node *size = tj_limit(x, tj_abs(x, a), -INFINITY, 4);
    tj_node *small = x_mul_add(x, size, POLYNOMIAL(x, x_mul(x, size, size), near), size);
    tj_node *log2 = POLYNOMIAL(x, size, far), *shifted = x_add(x, log2, x_real(x, TJ_ROUNDER));
    tj_node *fraction = POLYNOMIAL(x, x_sub(x, log2, x_sub(x, shifted, x_real(x, TJ_ROUNDER))), two_to_f);
    tj_node *rest = from_bits(x, x_add(x, bits_of(x, fraction), x_shl_k(x, bits_of(x, shifted), 23)));
    tj_node *large = x_sub(x, x_real(x, 1), rest);
    return flip(x, x_select(x, x_lt(x, x_real(x, 0.925), size), large, small), bits_of(x, a));
}

/* a - turns * pi. Without FMA, pi is cut into parts whose multiples are exact. */
static tj_node *take_turns(tj_expr *x, tj_node *a, tj_node *turns)
{
    constexpr double high = 0x1.92p1;
    constexpr double middle = 0x1.fb4p-11;
    if (x->plan->machine.fma)
        return scale_add(x, turns, (float)M_PI - M_PI, scale_add(x, turns, -M_PI, a));
    return scale_add(x, turns, high + middle - M_PI,
                     scale_add(x, turns, -middle, scale_add(x, turns, -high, a)));
}

tj_node *tj_sine(tj_expr *x, tj_node *a, bool cosine)
{
    /* (sin(r) - r) / r^3 in r^2, up to a little past pi / 2, where it errs upwards so that cos(0) is 1. */
    static const double series[] = {2.6061e-06, -0.000198088474, 0.00833305655, -0.166666592};
    static const double rough[] = {0.00764863163, -0.166116242};
    /* cos(a) = -(-1)^n sin(|a| - (n + 1/2) pi), and sin(|a|) = (-1)^n sin(|a| - n pi). */
    tj_node *size = tj_abs(x, a), *rounder = x_real(x, TJ_ROUNDER);
    tj_node *shifted = cosine ? x_add(x, scale_add(x, size, M_1_PI, x_real(x, -0.5)), rounder)
                              : scale_add(x, size, M_1_PI, rounder);
    tj_node *turns = x_sub(x, shifted, rounder);
    tj_node *rest = take_turns(x, size, cosine ? x_add(x, turns, x_real(x, 0.5)) : turns);
    /* Huge inputs leave nonsense, which the specification allows so long as it is a number. */
    if (x->op->outputs[0]->type != TJ_FP16)
        rest = x_select(x, x_lt(x, size, x_real(x, 0x1p23)), tj_limit(x, rest, -1.58, 1.58), x_sub(x, a, a));
    tj_node *square = x_mul(x, rest, rest), *cube = x_mul(x, rest, square);
    tj_node *result = is_rough(x)
                          ? x_mul_add(x, cube, POLYNOMIAL(x, square, rough), rest)
                          : tj_limit(x, x_mul_add(x, cube, POLYNOMIAL(x, square, series), rest), -1, 1);
    tj_node *odd = x_shl_k(x, bits_of(x, shifted), 31); /* negative if n is odd */
    return flip(x, result, x_xor(x, odd, cosine ? x_int(x, TJ_INT32, -1) : bits_of(x, a)));
}
