/* From a graph as it was read to one that can be lowered, in the order that the passes run. */
#ifndef TJ_IR_PASSES_PASSES_H
#define TJ_IR_PASSES_PASSES_H

#include "ir/build.h"

/* Gives: only VARIABLE_READ and VARIABLE_WRITE touch variables, and they name them by attribute.
 * It stops once the graph has passed the limit on operators. */
void tj_pass_isolate_variables(tj_graph *graph);

/* Gives: each input has one source, and each block's operators are in an order that can be run. What is
 * wrong goes in the graph's structure_faults and marks its operator broken. Returns false if the graph is
 * too tangled (a cycle, recursion, a limit) for any other pass to walk. */
bool tj_pass_link(tj_graph *graph);

/* Needs: a linked graph whose inputs have known shapes.
 * Gives: on success, types and shapes that are valid and known, shape values that are constants, and the
 * graph's usage. Adds all that is wrong to `faults`, whose text is in `arena`. */
void tj_pass_check(tj_graph *graph, tj_level level, tj_arena *arena, tj_faults *faults);

/* Needs: a graph that passed its check. Gives: what ir/graph.h promises. */
void tj_pass_upgrade(tj_graph *graph);

/* Runs those of the passes that the graph still needs, and reports its faults, errors first. */
[[nodiscard]] tj_status tj_check_and_upgrade(tj_graph *graph, tj_level level, tj_diag *diag);

/* Past the first thousand of a status, a fault gets no text. */
void tj_add_fault(tj_arena *arena, tj_faults *faults, tj_fault fault, const char *format, va_list arguments);

/* Whether the tensor's rank and dimensions are all known. */
bool tj_shape_is_known(const tj_tensor *tensor);

#endif
