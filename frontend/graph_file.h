/* Reading a graph in any format. */
#ifndef TJ_FRONTEND_GRAPH_FILE_H
#define TJ_FRONTEND_GRAPH_FILE_H

#include "ir/graph.h"

/* Whether the graph read from these bytes will point into them, so that they must outlive it. */
bool tj_graph_borrows(const char *bytes, size_t size);

/* Fills an empty graph, finding the format from the content. `path` serves messages, and may be null. */
[[nodiscard]] tj_status tj_read_graph(const char *bytes, size_t size, const char *path, tj_graph *graph,
                                      tj_diag *diag);

#endif
