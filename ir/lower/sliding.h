/* The sliding windows of convolutions, pools and matrix products. */
#ifndef TJ_IR_LOWER_SLIDING_H
#define TJ_IR_LOWER_SLIDING_H

#include "ir/lower/lower.h"

/* Output o with tap k reads position o * stride + k * dilation - before. */
typedef struct tj_slide_axis {
    int64_t inputs, outputs, taps, stride, dilation, before;
} tj_slide_axis;

/* The positions from the first tap of the first window to the last of the last. */
static inline int64_t tj_axis_reach(const tj_slide_axis *axis)
{
    return (axis->outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

/* A window over a tensor of [images, axes..., channels]. */
typedef struct tj_window {
    int64_t images, channels;
    int rank;
    tj_slide_axis axes[3];
    bool unordered; /* taps are all alike, as in a pool, so those on padding may be left out */
} tj_window;

/* The input, padded so that every tap of every window is in it. Its channels are consecutive. */
typedef struct tj_windows {
    tj_view corners; /* the first tap of each window, over images and outputs */
    tj_layout taps;
} tj_windows;

/* The window of an operator that has NHWC-like tensors, given its size along each axis. */
tj_window tj_window_of(const tj_op *op, const int64_t *taps);
int64_t tj_window_taps(const tj_window *window);
static inline int64_t tj_window_terms(const tj_window *window)
{
    return tj_window_taps(window) * window->channels;
}
/* The windows in all of its images. */
int64_t tj_window_count(const tj_window *window);
tj_windows tj_slide(tj_lowering *l, tj_view input, const tj_window *given, const tj_form *form);

#endif
