/* A quantised ADD or SUB is a function of two bytes that is very nearly a plane. If some plane gives the
 * right result for every pair of them, two FMAs replace its three RESCALEs. */
#include "ir/element/element.h"
#include <math.h>

typedef struct plane {
    float slopes[2], height;
} plane;

typedef struct pair {
    int a, b; /* places in the sources' ranges */
} pair;

typedef struct fitting {
    const tj_node *sources[2];                /* the bytes */
    int sizes[2];                             /* how many values each has */
    tj_scalar terms[2][TJ_BYTE_VALUES];       /* what each of those adds to the sum */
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
    for (pair at = {}; at.a < f->sizes[0]; at.a++) {
        for (at.b = 0; at.b < f->sizes[1]; at.b++) {
            if (!is_right_at(f, p, at)) {
                f->misses[f->miss_count++] = at;
                return false;
            }
        }
    }
    return true;
}

/* The least-squares line through one term, in units of the result. Returns its slope, and adds to `height`.
 */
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
    double height = (double)f->offset + 0.5;
    double first = fit_term(f, 0, &height);
    double second = fit_term(f, 1, &height);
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

/* Whether `value` is the exact sum or difference of two functions, each of one byte. */
static bool combines_two_bytes(const tj_node *value)
{
    if (value->prim != TJ_PRIM_ADD && value->prim != TJ_PRIM_SUB)
        return false;
    for (int i = 0; i < 2; i++) {
        const tj_node *source = value->operands[i]->source;
        if (!source || !tj_range_within(source->range, tj_type_range(TJ_INT16)))
            return false;
    }
    return tj_never_wraps(value->prim, value->operands[0], value->operands[1]);
}

/* Whether it is the same for every element, known now, and legal. */
static bool is_plain(tj_scale s)
{
    return s.multiplier->prim == TJ_PRIM_CONST && s.shift->prim == TJ_PRIM_CONST &&
           s.offset->prim == TJ_PRIM_CONST && s.multiplier->value.i >= 0 &&
           tj_range_within(s.shift->range, (tj_range){2, 62});
}

tj_node *tj_scale_by_plane(tj_expr *x, tj_node *value, tj_scale scale, tj_type to)
{
    constexpr int WORTH_SEARCHING = 4096;
    if (!x->plan->machine.fma || !tj_pays_for_effort(x, WORTH_SEARCHING) || !is_plain(scale) ||
        !combines_two_bytes(value))
        return nullptr;
    tj_node *const *terms = value->operands;
    fitting f = {.multiplier = scale.multiplier->value.i,
                 .shift = scale.shift->value.i,
                 .nudge = scale.double_round && scale.shift->value.i > 31 ? 1 << 30 : 0,
                 .offset = scale.offset->value.i - tj_type_min(to)};
    for (int i = 0; i < 2; i++) {
        f.sources[i] = terms[i]->source;
        f.sizes[i] = (int)(f.sources[i]->range.high - f.sources[i]->range.low + 1);
        tj_tabulate_node(terms[i], f.sources[i], f.terms[i]);
    }
    for (int i = 0; value->prim == TJ_PRIM_SUB && i < f.sizes[1]; i++)
        f.terms[1][i].i = -f.terms[1][i].i;
    plane p = {};
    if (!find_plane(&f, &p))
        return nullptr;
    tj_node *result = x_real(x, p.height);
    for (int i = 1; i >= 0; i--)
        result = x_mul_add(x, x_convert(x, terms[i]->source, TJ_FP32), x_real(x, p.slopes[i]), result);
    /* The slopes and the sources have been bounded, which the primitives cannot tell of floats. */
    result = x_convert(x, result, TJ_INT32);
    tj_bound_node(result, (tj_range){-(1 << 27), 1 << 27});
    return x_add_k(x, result, tj_type_min(to));
}
