/* Sums of products: the choice of arithmetic, and the methods that a convolution or matrix product may take.
 *
 *   row      the inputs of one window; `depth` of them meet each column of weights
 *   group    neighbouring elements of the depth that one lane multiplies at once
 *   ways     lanes that share a column, each with a part of the group
 *   tile     rows by columns of sums, held in registers
 *   panel    the weights of one tile's columns
 *   patch    outputs that Winograd's method finds together, from a few `points` along each axis
 *   block    patches that a thread brings into its own memory together
 *   unit     the power of two that undoes the scaling of a patch or column of paired floats
 *   wild     said of a patch with an infinity or NaN, which must be summed again
 */
#ifndef TJ_IR_LOWER_PRODUCTS_PRODUCTS_H
#define TJ_IR_LOWER_PRODUCTS_PRODUCTS_H

#include "ir/lower/sliding.h"

/* How an operator's inputs and weights are multiplied. */
typedef struct tj_product {
    tj_type operand; /* as in tj_contraction */
    int64_t group;
    tj_form input, weights;
    tj_type sum_type;
    tj_range raw, sums; /* of the sums as computed, and as they should be */
    /* Bytes are multiplied with these left in; then a term for each column, and one for each row, make up for
     * it. */
    int64_t offset, weight_zp;
    tj_view correction, row_correction; /* either may have no buffer */
} tj_product;

/* When int8 may be multiplied as bytes instead of being widened. Simple: the correction is a constant. */
typedef enum tj_bytes { TJ_BYTES_NEVER, TJ_BYTES_IF_SIMPLE, TJ_BYTES_ALWAYS } tj_bytes;

/* For l->op, whose `weights` are given as columns of `depth` elements. */
tj_product tj_choose_product(tj_lowering *l, tj_view input, tj_view weights, int64_t depth, tj_bytes bytes);
/* Adds the kernels for the corrections that are not constants. `windows` are rows of `depth` prepared inputs.
 */
void tj_correct_bytes(tj_lowering *l, tj_product *p, tj_view windows, tj_view weights, int64_t depth);
/* Adds the bias to `sums`, which are in the output's order, and defines l->op's output. */
void tj_finish_sums(tj_lowering *l, tj_view sums);

/* Lowers l->op as a DEPTHWISE_CONV2D whose `weights` have the shape `kernel`. */
void tj_convolve_depthwise(tj_lowering *l, tj_view weights, const int64_t *kernel);

/* Sums over [batches, windows, columns]. `weights` are [batches, columns, taps, channels]. The batches
 * either all read the whole input, or are its images. */
typedef struct tj_job {
    tj_view input, weights;
    tj_window window;
    int64_t batches, columns;
    bool images_are_batches;
} tj_job;

tj_view tj_contract(tj_lowering *l, const tj_job *job);
/* Begins the kernel for `c`, and gives its sums, corrected. */
tj_view tj_begin_contraction(tj_lowering *l, const tj_job *job, const tj_contraction *c,
                             const tj_product *product);
/* Needs: c's taps, depth and tile. Sets its weights from [batches, columns, taps, run] (pack.c). */
void tj_pack_weights(tj_lowering *l, tj_contraction *c, tj_view weights, const tj_form *form, int64_t run);
/* If it pays, these set c->shortened: to leave bytes as they are, or to recode constant floats in 16 bits. */
tj_form tj_shortest_form(const tj_lowering *l, tj_contraction *c, tj_view weights, const tj_form *form);
tj_view tj_shortened(tj_lowering *l, tj_contraction *c, tj_view weights);
/* The sums of a job that has very few columns, if a map suits it; else no buffer. */
tj_view tj_thin_sums(tj_lowering *l, const tj_job *job);
/* The same sums by Winograd's method, if that is sound and should beat `direct_cycles`; else no buffer. */
tj_view tj_winograd_sums(tj_lowering *l, const tj_job *job, const tj_product *direct, double direct_cycles);

/* The same for int16 inputs, if two smaller products are faster (words.c). */
tj_view tj_word_sums(tj_lowering *l, const tj_job *job, const tj_product *whole, double direct_cycles);

#endif
