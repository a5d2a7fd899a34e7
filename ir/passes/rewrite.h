/* Replacing one operator by others. Each function appends to the block, if it has anything to add. */
#ifndef TJ_IR_PASSES_REWRITE_H
#define TJ_IR_PASSES_REWRITE_H

#include "ir/passes/passes.h"

typedef struct tj_rewriter {
    tj_graph *graph;
    tj_block *block;  /* being filled again */
    const tj_op *old; /* being replaced, and blamed for whatever its replacements do */
} tj_rewriter;

/* Appends an operator that is already made. */
void tj_keep(tj_rewriter *u, tj_op *op);

/* Appends output = code(inputs...) with no attributes, and returns the output. */
#define TJ_EMIT(u, code, output, ...) tj_emit_op(u, code, output, (tj_tensor *[]){__VA_ARGS__, nullptr})
tj_tensor *tj_emit_op(tj_rewriter *u, tj_opcode code, tj_tensor *output, tj_tensor *const *inputs);

/* A new tensor with the model's name and type. */
tj_tensor *tj_like(tj_rewriter *u, const tj_tensor *model, const tj_shape *shape);
tj_tensor *tj_shape_value(tj_rewriter *u, const tj_shape *shape);
tj_tensor *tj_zero(tj_rewriter *u, tj_type type);

tj_tensor *tj_reshape(tj_rewriter *u, tj_tensor *input, const tj_shape *shape);
/* Repeats the input along its axes of size 1. */
tj_tensor *tj_stretch(tj_rewriter *u, tj_tensor *input, const tj_shape *shape);
tj_tensor *tj_cast(tj_rewriter *u, tj_tensor *input, tj_type type);
/* Writes `output` from a tensor of as many elements, converting its type if need be. */
void tj_deliver(tj_rewriter *u, tj_tensor *value, tj_tensor *output);

/* Appends an operator of the 1.1 draft, in the terms of 1.0 where it has no lowering of its own. */
void tj_rewrite_draft_op(tj_rewriter *u, tj_op *op);

#endif
