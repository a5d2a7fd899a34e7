/* Winograd's two ways to save multiplies. Both first copy a block of inputs into a thread's own memory.
 *
 * Transforms: a patch of outputs = A' ((G weights G') * (B' inputs B)) A / divisor, where `*` multiplies
 * point by point and sums over the depth. Each axis has matrices of its own. B and A are whole numbers, and
 * so is G for integers, which therefore stay exact.
 *
 * Pairs: (x1 + w2)(x2 + w1) = x1 w1 + x2 w2 + x1 x2 + w1 w2. One multiply and two adds make two products, and
 * the two extra terms belong to a row alone and a column alone. Taking a third product in the ordinary way
 * keeps both kinds of unit busy, on CPUs whose adders are separate. Floats are first scaled by powers of two
 * to about the same size. Their error is then relative to a patch's greatest input, which TOSA allows unless
 * local_bound is set.
 */
#ifndef TJ_IR_KERNEL_WINOGRAD_H
#define TJ_IR_KERNEL_WINOGRAD_H

#include "ir/kernel/kernel.h"

constexpr int TJ_MAX_POINTS = 6;
/* Of a sum, and of a group of inputs or weights. */
constexpr int TJ_LANE_BYTES = 4;

/* F(outputs, taps) along one axis. Each of those taps stands for `phases` neighbouring ones, which join the
 * channels as the depth: that is how a stride is taken, and F(1, 1) takes the whole axis so. */
typedef struct tj_transforms {
    int outputs, taps, points;
    int64_t phases;
    int64_t spacing; /* of a patch's points and outputs: so many patches interleave, for a dilation */
    int divisor;
    int inputs[TJ_MAX_POINTS][TJ_MAX_POINTS];     /* B' */
    int sums[TJ_MAX_POINTS][TJ_MAX_POINTS];       /* A' */
    double weights[TJ_MAX_POINTS][TJ_MAX_POINTS]; /* G */
} tj_transforms;

/* With this, a contraction's input layout runs over patches, set by set, and its taps over a patch's points.
 * Its rows are still the outputs; its tile rows are patches. */
typedef struct tj_winograd {
    tj_transforms axes[2];
    int64_t height, width; /* of an output image */
    int64_t block;         /* patches that are brought in together */
    int64_t run;           /* a point's depth is made of runs of so many consecutive elements, */
    tj_layout runs;        /* which start here */

    tj_layout window;      /* where the inputs of one output lie */
    tj_view plain_weights; /* transformed floats: dense, to redo outputs that are left infinite or NaN */
} tj_winograd;

static inline int64_t tj_points(const tj_winograd *w)
{
    return w->axes[0].points * w->axes[1].points;
}

/* Along an axis of so many outputs: the sets of interleaved patches. */
static inline int64_t tj_sets_along(const tj_transforms *t, int64_t outputs)
{
    return tj_ceil_div(outputs, t->outputs * t->spacing);
}

/* The lanes that a run is taken in. A shorter run is read and written past its end. */
static inline int64_t tj_run_lanes(const tj_machine *machine, const tj_contraction *c)
{
    int64_t lanes = tj_lanes(machine, c->operand);
    while (lanes / 2 >= c->winograd->run)
        lanes /= 2;
    return lanes;
}

/* Each panel of the weights is made of rows of tile_columns groups. For each point it has a row for each
 * group of the depth, in the order of use. Pairs cut the depth into thirds a, b and c (see tj_third), of
 * which a and b are paired:
 *
 *     for each point:  column terms, a0, b0, c0, a1, b1, c1, ...
 *     if scaled:       column units
 *
 * Where c overlaps b, its weights are zero. */
static inline int64_t tj_rows_of_point(const tj_contraction *c)
{
    int64_t groups = c->depth / c->group;
    return c->multiplier == TJ_BY_PAIRS ? 1 + tj_round_up(groups, 3) : groups;
}

static inline bool tj_is_scaled(const tj_contraction *c)
{
    return c->multiplier == TJ_BY_PAIRS && c->operand == TJ_FP32;
}

static inline int64_t tj_rows_of_panel(const tj_contraction *c)
{
    return tj_points(c->winograd) * tj_rows_of_point(c) + tj_is_scaled(c);
}

#endif
