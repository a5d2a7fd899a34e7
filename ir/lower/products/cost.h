/* The cost model, which chooses tiles and methods. Whatever decides the order of a sum is chosen for one
 * thread, so that the number of threads changes no result. Cycles are for one batch. */
#ifndef TJ_IR_LOWER_PRODUCTS_COST_H
#define TJ_IR_LOWER_PRODUCTS_COST_H

#include "ir/kernel/winograd.h"
#include "ir/lower/products/products.h"

/* Such a job gets the direct method and a small tile, which are the quickest to prepare. */
bool tj_job_is_fleeting(const tj_lowering *l, const tj_job *job, const tj_contraction *c);

/* Estimates the direct method before anything is laid out for it. */
double tj_direct_cycles(const tj_lowering *l, const tj_job *job, tj_contraction c);
/* Needs: c's input, taps and depth. Sets its tile, ways and parts. */
void tj_plan_direct(const tj_lowering *l, const tj_job *job, tj_contraction *c);
/* Needs: c's depth and multiplier, and w's transforms. Sets the tile and the block; returns the cycles. */
double tj_plan_winograd(const tj_lowering *l, const tj_job *job, tj_contraction *c, tj_winograd *w,
                        int threads);

#endif
