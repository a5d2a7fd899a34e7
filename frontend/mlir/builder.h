/* What the files that turn the tree into a graph share. */
#ifndef TJ_FRONTEND_MLIR_BUILDER_H
#define TJ_FRONTEND_MLIR_BUILDER_H

#include "frontend/mlir/syntax.h"
#include "frontend/mlir/values.h"
#include "ir/build.h"

typedef struct tj_mlir_builder {
    tj_scanner *s;
    tj_graph *graph;
    tj_map opcodes, variables;
    int stated_version; /* or 0 */
    bool old_spelling;  /* some operator is written as it was before TOSA 1.0 */
} tj_mlir_builder;

/* Makes the main block, and those inside it, from a function with a body. */
tj_block *tj_mlir_build_function(tj_mlir_builder *b, const tj_mlir_op *function);
void tj_mlir_declare_variable(tj_mlir_builder *b, const tj_mlir_op *source);

/* The operator that the operation names. Fails if there is none. */
tj_opcode tj_mlir_opcode(tj_mlir_builder *b, const tj_mlir_op *source);
/* Gives an operator that has its operands and results the attributes, and the form of TOSA 1.x. */
void tj_mlir_finish_operator(tj_mlir_builder *b, tj_mlir_op *source, tj_op *op);
/* The attribute's value, which the operation must have. */
tj_span tj_mlir_require(tj_mlir_builder *b, const tj_mlir_op *source, const char *name);

/* MLIR need not say which TOSA it is. Chooses the version that the whole graph is checked under. */
void tj_mlir_settle_version(tj_mlir_builder *b);

#endif
