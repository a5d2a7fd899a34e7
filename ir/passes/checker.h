/* What operators' rules are written with. A rule runs once the operator's operands are known to match its
 * signature in number and rank. It tests the operator's ERROR_IFs, notes its limits, and infers its
 * outputs' shapes. Dimensions and attributes fit 32 bits, so a product of two cannot overflow. */
#ifndef TJ_IR_PASSES_CHECKER_H
#define TJ_IR_PASSES_CHECKER_H

#include "ir/passes/passes.h"

typedef struct tj_checker {
    tj_graph *graph;
    int version;
    tj_level level;
    tj_arena *arena;
    tj_faults *faults;
    tj_op *op;    /* being checked, or null */
    int *heights; /* for each block that has been checked, 1 + how deep others nest in it */
    bool *sized;  /* for each tensor, whether its size has been checked */
} tj_checker;

typedef enum tj_limit {
    TJ_LIMIT_RANK,
    TJ_LIMIT_KERNEL,
    TJ_LIMIT_STRIDE,
    TJ_LIMIT_SCALE,
    TJ_LIMIT_SIZE,
    TJ_LIMIT_NESTING,
    TJ_LIMIT_LIST,
    TJ_LIMIT_SHAPE_LENGTH
} tj_limit;

/* Records a fault of the current operator and returns `status`. */
TJ_PRINTF(4) tj_status tj_blame(tj_checker *c, tj_status status, const char *rule, const char *format, ...);

/* Each ends the rule if it fails. A REQUIRE must therefore follow the rule's ERROR_IFs. */
#define TJ_ERROR_IF(c, condition, rule, ...)                           \
    do {                                                               \
        if (condition)                                                 \
            return tj_blame(c, TJ_ERROR, rule, __VA_ARGS__), TJ_ERROR; \
    } while (0)
#define TJ_REQUIRE(c, condition, ...)                                                       \
    do {                                                                                    \
        if (!(condition))                                                                   \
            return tj_blame(c, TJ_UNPREDICTABLE, "REQUIRE", __VA_ARGS__), TJ_UNPREDICTABLE; \
    } while (0)

/* A LEVEL_CHECK. Returns whether the value is within the limit. */
bool tj_check_limit(tj_checker *c, tj_limit limit, const char *what, int64_t value);
/* The same for the few limits whose breach is an error. */
[[nodiscard]] tj_status tj_check_strict_limit(tj_checker *c, tj_limit limit, const char *rule,
                                              const char *what, int64_t value);

/* Compares a tensor's declared shape with the inferred one, and fills in what was unknown. */
[[nodiscard]] tj_status tj_infer_shape(tj_checker *c, tj_tensor *tensor, const tj_shape *shape,
                                       const char *rule);
/* The same for the operator's first output. */
[[nodiscard]] tj_status tj_infer(tj_checker *c, const tj_shape *shape, const char *rule);
/* Whether the tensor declares a size for that axis, and another than `size`. */
bool tj_declares_other(const tj_tensor *tensor, int axis, int64_t size);

/* The entries of the shape value that is input `index`. There must be `count`, or `rule` is broken. */
[[nodiscard]] tj_status tj_shape_input(tj_checker *c, size_t index, size_t count, const char *rule,
                                       tj_ints *values);
/* An attribute must have `count` entries, none below `least`. */
[[nodiscard]] tj_status tj_check_list(tj_checker *c, const char *name, tj_ints values, size_t count,
                                      int64_t least, const char *rule);
[[nodiscard]] tj_status tj_check_axis(tj_checker *c);
/* The one element of input `index`, which must be a constant. */
[[nodiscard]] tj_status tj_constant_input(tj_checker *c, size_t index, int64_t *value);

/* Matches the operands' types with the operator's rows, and tests constant zero points. */
void tj_check_types(tj_checker *c);
/* Returns how deep blocks nest in this one. */
int tj_check_block(tj_checker *c, tj_block *block);

static inline const tj_shape *tj_input_shape(const tj_checker *c, size_t index)
{
    return &c->op->inputs[index]->shape;
}

static inline bool tj_same_type(const tj_tensor *a, const tj_tensor *b)
{
    return a->type == b->type && !a->scales == !b->scales;
}

static inline const char *tj_text(const tj_checker *c, const tj_shape *shape)
{
    return tj_shape_text(c->arena, shape);
}

typedef tj_status tj_rule(tj_checker *c);

/* rules_tensor.c */
tj_rule tj_rule_conv, tj_rule_transpose_conv, tj_rule_fully_connected, tj_rule_matmul, tj_rule_pool,
    tj_rule_adaptive_pool, tj_rule_fft, tj_rule_resize;
/* For operators that have these inputs in other places. */
[[nodiscard]] tj_status tj_check_conv(tj_checker *c, size_t weight_index, size_t bias);
/* rules_elementwise.c */
tj_rule tj_rule_broadcast, tj_rule_clamp, tj_rule_mul, tj_rule_table, tj_rule_cast, tj_rule_rescale;
/* rules_layout.c */
tj_rule tj_rule_argmax, tj_rule_reduce, tj_rule_concat, tj_rule_pad, tj_rule_reshape, tj_rule_reverse,
    tj_rule_slice, tj_rule_tile, tj_rule_transpose, tj_rule_gather, tj_rule_row_gather, tj_rule_scatter;
[[nodiscard]] tj_status tj_check_row_gather(tj_checker *c, size_t indices);
/* rules_shape.c */
tj_rule tj_rule_dim, tj_rule_shape_map, tj_rule_concat_shape, tj_rule_slice_shape, tj_rule_assert_shape;
/* rules_scaled.c */
tj_rule tj_rule_quantize, tj_rule_dequantize, tj_rule_scaled_matmul, tj_rule_scaled_conv,
    tj_rule_list_reshape, tj_rule_list_gather;
[[nodiscard]] tj_status tj_check_block_scaled(tj_checker *c, const tj_tensor *tensor);
/* rules_graph.c */
tj_rule tj_rule_const, tj_rule_custom, tj_rule_cond_if, tj_rule_while_loop, tj_rule_variable;

#endif
