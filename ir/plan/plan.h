/* From a graph to a plan that is ready for code generation. */
#ifndef TJ_IR_PLAN_PLAN_H
#define TJ_IR_PLAN_PLAN_H

#include "ir/kernel/kernel.h"
#include <stdio.h>

/* With options.guard_pages, buffers lie this far apart: a whole number of pages on every system. */
constexpr int TJ_GUARD_BYTES = 64 * 1024;

/* Needs: a checked graph, which must outlive the plan; a plan with only its machine and options set.
 * Whatever the result, release the plan's arena afterwards. */
[[nodiscard]] tj_status tj_plan_graph(const tj_graph *graph, tj_plan *plan, tj_diag *diag);

/* Drops the stores that nothing reads and the kernels left idle; lists each kernel's nodes and arguments. */
void tj_plan_finish(tj_plan *plan);
/* Needs: a finished plan. Gives each buffer in use its place. */
void tj_plan_places(tj_plan *plan);

/* Such as "CONV2D RESCALE CLAMP"; "copy" for a kernel that belongs to no operator. */
const char *tj_kernel_operators(tj_arena *arena, const tj_kernel *kernel);
/* Such as "contraction 1x196x64x576 in tiles of 6x64". */
const char *tj_kernel_method(tj_arena *arena, const tj_kernel *kernel);
void tj_print_plan(FILE *stream, const tj_plan *plan);
void tj_print_dot(FILE *stream, const tj_graph *graph, const tj_plan *plan);

#endif
