/* Cheaper ways to RESCALE into 8 or 16 bits. They use floats, yet are exact: one by proof, one by exhaustion.
 */
#include "ir/element/element.h"
#include <math.h>

/* With the multiplier split as high + low, the result is floor(v * high + t) for t = v * low + 1/2. Rounding
 * t down changes nothing while its last place is no coarser than that of v * high, 2^(24 - shift). Wherever
 * the result fits 9 bits, t is below 8 and v below 2^24, so shifts up to 45 are safe; beyond, every step is
 * monotone and the result saturates as it should. A v within 23 bits keeps t small enough for any result. */
static tj_node *scale_down(tj_expr *x, tj_node *value, tj_scale s)
{
    enum { LOW_BITS = 24, MAX_SHIFT = 45, LIMIT = 1 << 30 };
    if (!x->plan->machine.rounds_down || !s.multiplier->domain || !s.shift->domain ||
        s.multiplier->range.low < LIMIT || !tj_range_within(s.shift->range, (tj_range){2, MAX_SHIFT}))
        return NULL;
    int64_t room = s.shift->range.low >= 32 ? INT64_MAX : INT64_C(1) << (s.shift->range.low - 1);
    if (!tj_range_within(value->range, (tj_range){-room, room}))
        return NULL;
    tj_node *unit = x_bitcast(x, x_shl_k(x, x_sub(x, x_int(x, TJ_INT32, 127), s.shift), 23), TJ_FP32);
    tj_node *low = x_and_k(x, s.multiplier, (1 << LOW_BITS) - 1), *real = x_convert(x, value, TJ_FP32);
    tj_node *twice = x_and_k(x, x_ge_k(x, s.shift, 32), s.double_round), *half = x_real(x, 0.5);
    tj_node *nudge = x_select(x, twice, x_mul_k(x, unit, LIMIT), x_real(x, 0));
    tj_node *addend = x_add(x, half, nudge);
    if (s.negatives_matter)
        addend = x_select(x, x_lt_k(x, value, 0), tj_fold(x, x_sub(x, half, nudge)), tj_fold(x, addend));
    tj_node scaled = {TJ_PRIM_SCALE_DOWN,
                      TJ_INT32,
                      {real, x_mul(x, x_convert(x, x_sub(x, s.multiplier, low), TJ_FP32), unit),
                       x_mul(x, x_convert(x, low, TJ_FP32), unit), addend},
                      .range = {-LIMIT - 1, LIMIT + 1}};
    return x_add(x, tj_node_make(x, scaled), s.offset);
}

/* A quantised ADD or SUB is a function of two bytes that is very nearly a plane. */
typedef struct plane {
    float slopes[2], height;
} plane;

typedef struct pair {
    int a, b; /* places in the sources' ranges */
} pair;

typedef struct fitting {
    const tj_node *sources[2];
    tj_scalar terms[2][TJ_BYTE_VALUES];
    int sizes[2];
    int64_t multiplier, shift, nudge, offset; /* the offset makes the result unsigned */
    pair misses[64]; /* where earlier planes went wrong: later ones are tried there first */
    size_t miss_count;
} fitting;

static bool is_right_at(const fitting *f, const plane *p, pair at)
{
    int64_t sum = f->terms[0][at.a].i + f->terms[1][at.b].i;
    int64_t rounded = sum * f->multiplier + (INT64_C(1) << (f->shift - 1)) + (sum < 0 ? -f->nudge : f->nudge);
    float a = (float)(f->sources[0]->range.low + at.a), b = (float)(f->sources[1]->range.low + at.b);
    float got = fmaf(a, p->slopes[0], fmaf(b, p->slopes[1], p->height));
    return tj_clamp((int64_t)got, 0, UINT8_MAX) == tj_clamp((rounded >> f->shift) + f->offset, 0, UINT8_MAX);
}

static bool is_right(fitting *f, const plane *p)
{
    for (size_t i = 0; i < f->miss_count; i++)
        if (!is_right_at(f, p, f->misses[i]))
            return false;
    for (pair at = {0}; at.a < f->sizes[0]; at.a++) {
        for (at.b = 0; at.b < f->sizes[1]; at.b++) {
            if (!is_right_at(f, p, at)) {
                f->misses[f->miss_count++] = at;
                return false;
            }
        }
    }
    return true;
}

/* The least-squares line through one term, in units of the result. Returns its slope. */
static double fit_term(const fitting *f, int which, double *height)
{
    double count = f->sizes[which], middle = (count - 1) / 2, mean = 0, moment = 0;
    for (int i = 0; i < f->sizes[which]; i++) {
        double value = ldexp((double)(f->terms[which][i].i * f->multiplier), (int)-f->shift);
        mean += value / count;
        moment += value * (i - middle);
    }
    double slope = moment * 12 / (count * (count * count - 1));
    *height += mean - slope * (middle + (double)f->sources[which]->range.low);
    return slope;
}

static float nudged(double value, int places)
{
    return (float)(value * (1 + places * 0x1p-24));
}

/* Tries the planes nearest to the best fit until one gives every result. */
static bool find_plane(fitting *f, plane *p)
{
    static const int steps[] = {0, 1, -1, 2, -2, 3, -3, 5, -5};
    const size_t n = TJ_COUNT(steps);
    double height = (double)f->offset + 0.5, first = fit_term(f, 0, &height),
           second = fit_term(f, 1, &height);
    if (fabs(first) + fabs(second) + fabs(height) / TJ_BYTE_VALUES > 1 << 10)
        return false;
    for (size_t i = 0; i < n * n * n && f->miss_count < TJ_COUNT(f->misses); i++) {
        *p = (plane){{nudged(first, steps[i / n % n]), nudged(second, steps[i / n / n])},
                     (float)(height + steps[i % n] * 0x1p-17)};
        if (is_right(f, p))
            return true;
    }
    return false;
}

static tj_node *scale_pair(tj_expr *x, tj_node *value, tj_scale s, tj_type to)
{
    enum { WORTH_SEARCHING = 4096 };
    tj_node *const *terms = value->operands;
    bool numbers = s.multiplier->prim == TJ_PRIM_CONST && s.shift->prim == TJ_PRIM_CONST &&
                   s.offset->prim == TJ_PRIM_CONST;
    if (!numbers || !x->plan->machine.fma || (value->prim != TJ_PRIM_ADD && value->prim != TJ_PRIM_SUB) ||
        !terms[0]->source || !terms[1]->source || !tj_never_wraps(value->prim, terms[0], terms[1]) ||
        s.multiplier->value.i < 0 || !tj_range_within(s.shift->range, (tj_range){2, 62}) ||
        (x->kernel->count < WORTH_SEARCHING && !x->plan->options.full_effort))
        return NULL;
    fitting f = {.multiplier = s.multiplier->value.i,
                 s.shift->value.i,
                 s.double_round && s.shift->value.i > 31 ? 1 << 30 : 0,
                 s.offset->value.i - tj_type_min(to)};
    for (int i = 0; i < 2; i++) {
        f.sources[i] = terms[i]->source;
        if (!tj_range_within(f.sources[i]->range, tj_type_range(TJ_INT16)))
            return NULL;
        f.sizes[i] = (int)(f.sources[i]->range.high - f.sources[i]->range.low + 1);
        tj_tabulate_node(terms[i], f.sources[i], f.terms[i]);
    }
    for (int i = 0; value->prim == TJ_PRIM_SUB && i < f.sizes[1]; i++)
        f.terms[1][i].i = -f.terms[1][i].i;
    plane p = {0};
    if (!find_plane(&f, &p))
        return NULL;
    tj_node *result = x_real(x, p.height);
    for (int i = 1; i >= 0; i--)
        result = x_mul_add(x, x_convert(x, terms[i]->source, TJ_FP32), x_real(x, p.slopes[i]), result);
    /* The slopes and the sources are bounded above, which the primitives cannot tell of floats. */
    result = x_convert(x, result, TJ_INT32);
    result->range = (tj_range){-(1 << 27), 1 << 27};
    return x_add_k(x, result, tj_type_min(to));
}

tj_node *tj_requantize(tj_expr *x, tj_node *value, tj_scale scale, tj_type to)
{
    bool is_byte = tj_type_size(to) == 1;
    if (value->domain || (!is_byte && !(tj_type_size(to) == 2 &&
                                        tj_range_within(value->range, (tj_range){-(1 << 22), 1 << 22}))))
        return NULL;
    tj_node *result = is_byte ? scale_pair(x, value, scale, to) : NULL;
    return result ? result : scale_down(x, value, scale);
}
