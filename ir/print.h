/* A graph as text, for people. */
#ifndef TJ_IR_PRINT_H
#define TJ_IR_PRINT_H

#include "ir/graph.h"
#include <stdio.h>

/* One line an operator. The graph need not be valid. */
void tj_print_graph(FILE *out, const tj_graph *graph);

#endif
