/* Judges whether float weights can bear the extra rounding of Winograd's methods. */
#include "ir/lower/products/transforms.h"
#include <float.h>
#include <math.h>
#include <string.h>

/* The greatest power of two that divides a finite value other than 0. */
static double grain_of(float value)
{
    int exponent;
    unsigned whole = (unsigned)ldexpf(frexpf(fabsf(value), &exponent), FLT_MANT_DIG);
    return ldexp(1, exponent - FLT_MANT_DIG + __builtin_ctz(whole));
}

/* Whether all the column's magnitudes can be added without rounding, in so many bits. */
static bool adds_exactly(const char *column, int64_t terms, int bits)
{
    double total = 0, grain = INFINITY;
    for (int64_t k = 0; k < terms; k++) {
        float weight;
        memcpy(&weight, column + k * sizeof weight, sizeof weight);
        if (!isfinite(weight))
            return false;
        total += fabsf(weight);
        grain = weight == 0 ? grain : fmin(grain, grain_of(weight));
    }
    return total < ldexp(grain, bits);
}

bool tj_has_whole_weights(const tj_lowering *l, const tj_job *job, tj_view weights)
{
    int bits = tj_type_defs[l->op->outputs[0]->type].fraction_bits + 1;
    int64_t terms = tj_window_terms(&job->window);
    const char *first = (const char *)weights.buffer->data + weights.layout.offset * sizeof(float);
    for (int64_t i = 0; i < job->columns; i++)
        if (!adds_exactly(first + i * terms * sizeof(float), terms, bits))
            return false;
    return true;
}

/* A point mixes all the taps of an element of the depth, so a column is judged by each element's total. */
static void total_elements(const tj_window *window, const tj_contraction *c, const float *column,
                           float *totals)
{
    const tj_transforms *t = c->winograd->axes;
    memset(totals, 0, (size_t)c->depth * sizeof *totals);
    for (int64_t k = 0; k < c->depth; k += window->channels) {
        for (int tap = 0; tap < t[0].taps * t[1].taps; tap++) {
            int64_t at = tj_place_in_column(window, t, k, tap / t[1].taps, tap % t[1].taps);
            for (int64_t i = 0; at >= 0 && i < window->channels; i++)
                totals[k + i] += fabsf(column[at + i]);
        }
    }
}

/* The most that the products of a column's pairs may average, in squares of its mean magnitude. Up to this,
 * data of any signs stays within the specification's limit on the variance of the error. */
constexpr double most_pair_growth = 5;

const float *tj_pairable_sizes(tj_lowering *l, const tj_job *job, const tj_contraction *c, tj_view weights)
{
    tj_layout own = tj_layout_line(tj_window_terms(&job->window), 1);
    int64_t terms = tj_layout_count(&own), third = tj_third(c);
    float *sizes = tj_plan_memory(l->plan, TJ_FP32, c->columns),
          *column = tj_plan_memory(l->plan, TJ_FP32, terms),
          *totals = tj_plan_memory(l->plan, TJ_FP32, c->depth);
    for (int64_t i = 0; i < c->columns; i++) {
        own.offset = weights.layout.offset + i * terms;
        tj_layout_gather(column, weights.buffer->data, &own, sizeof *column);
        total_elements(&job->window, c, column, totals);
        double total = 0, pairs = 0;
        for (int64_t k = 0; k < third; k++) {
            total += totals[k] + totals[third + k] + (2 * third + k < c->depth ? totals[2 * third + k] : 0);
            pairs += (double)totals[k] * totals[third + k];
        }
        double mean = total / (double)c->depth;
        if (total != 0 &&
            !(total > 0x1p-100 && total < 0x1p100 && pairs <= most_pair_growth * (double)third * mean * mean))
            return nullptr;
        sizes[i] = (float)(total / (double)terms);
    }
    return sizes;
}
