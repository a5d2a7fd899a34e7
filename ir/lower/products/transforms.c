/* Winograd's matrices: Toom and Cook's interpolation of polynomials at 0, 1, -1, 2, -2 and infinity. */
#include "ir/lower/products/transforms.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct basis {
    int points, divisor;
    int inputs[TJ_MAX_POINTS][TJ_MAX_POINTS];
    int factors[TJ_MAX_POINTS]; /* of each point: G's row and A's column share it */
    int in_sums[TJ_MAX_POINTS]; /* A's share for integers, which keeps G small */
} basis;

static const int places[TJ_MAX_POINTS] = {0, 1, -1, 2, -2};

// clang-format off
static const basis bases[TJ_METHODS - 1] = {
    {4, 2, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
     {2, 1, 1, 2}, {1, 1, 1, 1}},
    {5, 6, {{2, -1, -2, 1, 0}, {0, -2, -1, 1, 0}, {0, 2, -3, 1, 0}, {0, -1, 0, 1, 0}, {0, 2, -1, -2, 1}},
     {3, -3, -1, 1, 6}, {1, 1, 1, 1, 1}},
    {6, 24, {{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
             {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}},
     {6, -4, -4, 1, 1, 24}, {1, 2, 2, 1, 1, 4}},
};
// clang-format on

/* Term `power` of `count`, at a point. At infinity only the last is left. */
static int term_at(const basis *b, int point, int power, int count)
{
    return point == b->points - 1 ? power == count - 1 : (int)pow(places[point], power);
}

static void give_to_sums(tj_transforms *t, int point, int factor)
{
    for (int i = 0; i < TJ_MAX_POINTS; i++) {
        t->sums[i][point] *= factor;
        t->weights[point][i] /= factor;
    }
}

double tj_input_lead(const tj_transforms *t, int point)
{
    double inputs = 0, weights = 0;
    for (int i = 0; i < TJ_MAX_POINTS; i++) {
        inputs += t->inputs[point][i] * t->inputs[point][i];
        weights += t->weights[point][i] * t->weights[point][i];
    }
    return sqrt(inputs / weights);
}

/* Inputs are added to weights, so they should compare alike at every point. */
static void balance(tj_transforms *t)
{
    double most = 0;
    for (int i = 0; i < t->points; i++)
        most = fmax(most, tj_input_lead(t, i));
    for (int i = 0; i < t->points; i++)
        give_to_sums(t, i, 1 << lround(log2(most / tj_input_lead(t, i))));
}

bool tj_make_transforms(int method, const tj_slide_axis *axis, const tj_contraction *c, tj_transforms *t)
{
    constexpr int MOST_STRIDE = 2;
    if (method == 0) {
        *t = (tj_transforms){
            .outputs = 1, .taps = 1, .points = 1, .phases = axis->taps, .spacing = 1, .divisor = 1};
        t->inputs[0][0] = t->sums[0][0] = 1;
        t->weights[0][0] = 1;
        return true;
    }
    const basis *b = &bases[method - 1];
    int64_t taps = tj_ceil_div(axis->taps, axis->stride);
    if (taps < 2 || taps >= b->points || axis->stride > MOST_STRIDE)
        return false;
    if (axis->dilation > 1 && (axis->stride > 1 || axis->outputs < 2 * axis->dilation))
        return false;
    bool real = c->operand == TJ_FP32;
    *t = (tj_transforms){.outputs = b->points + 1 - (int)taps,
                         .taps = (int)taps,
                         .points = b->points,
                         .phases = axis->stride,
                         .spacing = axis->dilation,
                         .divisor = real ? 1 : b->divisor};
    memcpy(t->inputs, b->inputs, sizeof t->inputs);
    for (int point = 0; point < t->points; point++) {
        for (int i = 0; i < t->taps; i++)
            t->weights[point][i] =
                term_at(b, point, i, t->taps) * b->factors[point] / (real ? b->divisor : 1.0);
        for (int i = 0; i < t->outputs; i++)
            t->sums[i][point] = term_at(b, point, i, t->outputs);
        give_to_sums(t, point, real ? 1 : b->in_sums[point]);
    }
    if (tj_is_scaled(c))
        balance(t);
    return true;
}

bool tj_transforms_fit(const tj_contraction *c)
{
    const tj_transforms *axes = c->winograd->axes;
    for (int64_t point = 0; point < tj_points(c->winograd); point++) {
        /* An input has had its zero point taken off. */
        double input = UINT8_MAX, weight = -INT8_MIN;
        int64_t own[] = {point / axes[1].points, point % axes[1].points};
        for (int axis = 0; axis < 2; axis++) {
            double inputs = 0, weights = 0;
            for (int i = 0; i < TJ_MAX_POINTS; i++) {
                inputs += abs(axes[axis].inputs[own[axis]][i]);
                weights += fabs(axes[axis].weights[own[axis]][i]);
            }
            input *= inputs;
            weight *= weights;
        }
        if ((c->multiplier == TJ_BY_PAIRS ? input + weight : fmax(input, weight)) > INT16_MAX)
            return false;
    }
    return true;
}
