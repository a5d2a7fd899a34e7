/* The matrices of Winograd's method, and the weights that it multiplies by. */
#ifndef TJ_IR_LOWER_PRODUCTS_TRANSFORMS_H
#define TJ_IR_LOWER_PRODUCTS_TRANSFORMS_H

#include "ir/kernel/winograd.h"
#include "ir/lower/products/products.h"
#include <assert.h>

/* Method 0 has one point; the others have 4, 5 and 6. */
constexpr int TJ_METHODS = 4;

/* The two axes that may be transformed. Any before them has one point. */
static inline const tj_slide_axis *tj_last_axes(const tj_window *window)
{
    assert(window->rank >= 2);
    return window->axes + window->rank - 2;
}

/* For c's operands and multiplier. False if the method does not suit the axis. */
bool tj_make_transforms(int method, const tj_slide_axis *axis, const tj_contraction *c, tj_transforms *t);
/* How many times larger a point makes inputs than weights, as a rule. */
double tj_input_lead(const tj_transforms *t, int point);
/* Whether any bytes stay within int16 once they are transformed, and paired if c says so. */
bool tj_transforms_fit(const tj_contraction *c);

/* Where tap (y, x) of element `k` of the depth lies in a column; -1 if its phase has no such tap. */
int64_t tj_place_in_column(const tj_window *window, const tj_transforms *t, int64_t k, int y, int x);
/* Needs: dense `weights` of fp32 or int8; `sizes` if it is scaled. Gives: c's weights. */
tj_view tj_transform_weights(tj_lowering *l, const tj_job *job, const tj_contraction *c, tj_view weights,
                             const float *sizes);

/* ---- Dense fp32 weights (rounding.c) ---- */

/* Whether they are small whole numbers, times a power of two. Tests use such weights to get exact sums. */
bool tj_has_whole_weights(const tj_lowering *l, const tj_job *job, tj_view weights);
/* The mean magnitude of each column; or null if they are too uneven to be paired. */
const float *tj_pairable_sizes(tj_lowering *l, const tj_job *job, const tj_contraction *c, tj_view weights);

#endif
