/* MLIR text in the TOSA dialect. It is read in two steps: syntax.h makes a tree, and the rest a graph. */
#ifndef TJ_FRONTEND_MLIR_MLIR_H
#define TJ_FRONTEND_MLIR_MLIR_H

#include "ir/graph.h"

/* Whether the text begins as an MLIR file does. */
bool tj_mlir_is_likely(const char *text, size_t size);
/* Fills an empty graph, which keeps no pointer into the text. */
[[nodiscard]] tj_status tj_mlir_read(const char *text, size_t size, tj_graph *graph, tj_diag *diag);

#endif
