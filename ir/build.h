/* Putting a graph together, for readers and passes. Nothing is checked here: a reader records what its
 * file says, right or wrong, and tj_graph_check finds the faults. Strings are not copied. */
#ifndef TJ_IR_BUILD_H
#define TJ_IR_BUILD_H

#include "ir/ops.h"

/* Stated limits. Blocks count once for each use, since they are inlined. */
constexpr int TJ_MAX_OPERATORS = 250000;
constexpr int TJ_MAX_TENSORS = 500000;
constexpr int TJ_MAX_BLOCKS = 100000;

/* A reader calls this after each thing that it adds, and stops at a failure. */
[[nodiscard]] tj_status tj_check_graph_limits(const tj_graph *graph, tj_diag *diag);
[[nodiscard]] tj_status tj_check_counts(size_t operators, size_t tensors, size_t blocks, tj_diag *diag);

/* The first block is the main one, unless the reader says otherwise. */
tj_block *tj_add_block(tj_graph *graph, const char *name);

/* A tensor that its name finds in that block from now on. */
tj_tensor *tj_declare_tensor(tj_graph *graph, tj_block *block, const char *name, tj_type type,
                             const tj_shape *shape);
/* The block's tensor of that name, or null. */
tj_tensor *tj_find_tensor(const tj_block *block, const char *name);
/* The same, or else a stand-in that the check will look for in the blocks around this one. */
tj_tensor *tj_use_tensor(tj_graph *graph, tj_block *block, const char *name);
/* Makes the tensor stand for the variable of its name, whose initial value is the first `data` given.
 * Any operator may then read or write it. */
void tj_declare_variable(tj_graph *graph, tj_tensor *tensor);

/* Its size is 0 while its shape is unknown. */
tj_tensor_info tj_tensor_describe(const tj_tensor *tensor);

/* Makes the tensor block-scaled, and returns its scales, which are named NAME_scale. */
tj_tensor *tj_add_scales(tj_graph *graph, tj_tensor *values, tj_type type);
/* The shape of the scales for values of that shape. */
tj_shape tj_scales_shape(const tj_shape *values);
/* Gives the tensor, and its scales, a shape. */
void tj_set_shape(tj_tensor *tensor, const tj_shape *shape);
/* Puts the scales of each block-scaled tensor after it in the list. */
void tj_list_scales(tj_graph *graph, tj_tensor ***tensors, size_t *count);

/* A synthetic tensor; `name` serves messages and dumps only. */
tj_tensor *tj_new_tensor(tj_graph *graph, const char *name, tj_type type, const tj_shape *shape);
/* A synthetic constant of shape [count], each value wrapped or rounded to the type. */
tj_tensor *tj_new_constant(tj_graph *graph, tj_type type, tj_ints values);

/* Appends an operator with no operands yet. */
tj_op *tj_add_op(tj_graph *graph, tj_block *block, tj_opcode code);
/* Appends a synthetic operator that messages will blame on `cause`. */
tj_op *tj_add_op_for(tj_graph *graph, tj_block *block, tj_opcode code, const tj_op *cause);
void tj_add_input(tj_graph *graph, tj_op *op, tj_tensor *tensor);
void tj_add_output(tj_graph *graph, tj_op *op, tj_tensor *tensor);

/* Append, as the input that it is in TOSA 1.x, what an older version held in an attribute. No value is
 * lost, so the checks see what the file said; the upgrade gives it the operand's type. */
void tj_add_attribute_ints(tj_graph *graph, tj_op *op, tj_ints values);
void tj_add_attribute_float(tj_graph *graph, tj_op *op, double value);
/* Fills in what TOSA 0.x left unsaid, once the operator has its operands: acc_type and the NaN mode. */
void tj_apply_old_defaults(const tj_graph *graph, tj_op *op);

/* Runs a reader, which is abandoned if the graph's arena, and any that shares its allowance, grow too large.
 */
[[nodiscard]] tj_status tj_build_within_memory(tj_graph *graph, void (*read)(void *context), void *context,
                                               tj_diag *diag);

#endif
