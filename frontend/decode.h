/* Builds a graph from the tree that a reader walks, whatever the file's version and spelling. */
#ifndef TJ_FRONTEND_DECODE_H
#define TJ_FRONTEND_DECODE_H

#include "frontend/reader.h"
#include "ir/build.h"

[[nodiscard]] tj_status tj_decode_graph(tj_reader *r, const tj_node *root, tj_graph *graph);

/* Its parts. */
void tj_decode_tensor(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block);
void tj_decode_shape(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block);
void tj_decode_operator(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block);
/* Finds each of a list of names in the block. */
void tj_decode_names(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block,
                     tj_tensor ***tensors, size_t *count);

#endif
