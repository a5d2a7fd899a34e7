/* Holding a result against another implementation's file. */
#ifndef COMMAND_COMPARE_H
#define COMMAND_COMPARE_H

#include "job.h"

/* Floats agree when |got - want| <= t * (|want| + floor) + the least normal, with t set by their type.
 * The floor allows for cancellation, and so depends on the graph's operators. */
typedef struct tolerance {
    bool sums;      /* the floor is the greatest finite |want| */
    bool near_zero; /* the floor is 0.01 */
} tolerance;

tolerance tolerance_of(const tj_graph *graph);

typedef struct expectation {
    const buffer *got;
    tj_value *want; /* release with free() */
    double greatest;
} expectation;

tj_status expectation_read(job *self, const char *path, const buffer *got, expectation *result);
/* Describes the first element that differs and counts the rest; null if all agree. `greatest` is that of
 * this expectation, or of all of a graph's. */
const char *first_difference(pool *memory, const expectation *pair, tolerance rule, double greatest);

#endif
