/* Winograd's method for 3x3 convolutions: outputs = A' ((G weights G') * (B' inputs B)) A / divisor, where
 * `*` multiplies point by point and sums over channels. All three matrices are whole numbers, so integer
 * convolutions stay exact. */
#ifndef TJ_IR_KERNEL_WINOGRAD_H
#define TJ_IR_KERNEL_WINOGRAD_H

#include "ir/kernel/kernel.h"

enum { TJ_MAX_POINTS = 6 };

typedef struct tj_transforms {
    int outputs, points;                      /* along each side of a patch */
    int inputs[TJ_MAX_POINTS][TJ_MAX_POINTS]; /* B' */
    int weights[TJ_MAX_POINTS][3];            /* G */
    int sums[TJ_MAX_POINTS][TJ_MAX_POINTS];   /* A' */
    int divisor;
} tj_transforms;

/* With this, a contraction's input layout runs over patches, its taps over a patch's points, and its weights
 * over panels, points and groups. Its rows are still the outputs; its tile rows are patches. */
typedef struct tj_winograd {
    const tj_transforms *transforms;
    int64_t height, width; /* of an output image */
    int64_t block;         /* patches that are transformed together: a multiple of the tile's rows */
    tj_view plain_weights; /* floats: dense, to redo outputs that the transforms left infinite or NaN */
} tj_winograd;

#endif
