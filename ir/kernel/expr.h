/* Building expressions. Each x_ function returns a node that is already simplified, with its range known
 * and its constant parts folded. A name that ends in _k takes its last operand as a number. */
#ifndef TJ_IR_KERNEL_EXPR_H
#define TJ_IR_KERNEL_EXPR_H

#include "ir/kernel/kernel.h"

/* A place in a kernel, where one operator is being written. */
typedef struct tj_expr {
    tj_plan *plan;
    tj_kernel *kernel;
    const tj_op *op;
    const tj_shape *shape; /* the elements that the operator is going through */
    tj_layout order;       /* the kernel's index -> theirs */
    const tj_op *reader;   /* the only one of an elementwise operator's result, or null */
    bool may_defer;        /* costly constants may be left for run time */
} tj_expr;

/* Finds or adds a node like `like`. Arithmetic is simplified; for any other, `like` supplies the range. */
tj_node *tj_node_make(tj_expr *x, tj_node like);
/* `node`, or if it can be computed now, a constant or a load of one. */
tj_node *tj_fold(tj_expr *x, tj_node *node);
/* The value of `node`, a function of `source` alone, for each of the source's from the least up; there are
 * TJ_BYTE_VALUES of them at most. */
void tj_tabulate_node(const tj_node *node, const tj_node *source, tj_scalar *values);
/* `node`; or if it is a long function of one byte, the same by way of a table. */
tj_node *tj_by_table(tj_expr *x, tj_node *node);
/* Whether a condition is a function of one byte, and true whatever that is. */
bool tj_holds_for_each_byte(const tj_node *condition);
/* `layout` is over the kernel's index. */
tj_node *tj_load(tj_expr *x, tj_buffer *buffer, const tj_layout *layout);
/* Loads a `type` from `offset` elements further on, which the caller has kept in bounds. */
tj_node *tj_lookup(tj_expr *x, tj_buffer *buffer, const tj_layout *layout, tj_type type, tj_node *offset);

/* The result is unpredictable unless `holds`. `text` says why, with {0} and {1} for the values. */
void tj_require(tj_expr *x, tj_node *holds, const char *rule, const char *text, tj_node *a, tj_node *b);
/* The same for an ERROR_IF. */
void tj_insist(tj_expr *x, tj_node *holds, const char *rule, const char *text, tj_node *a);
/* Gives the kernel's checks from number `first` on a doubt (see tj_check). */
void tj_set_doubt(tj_expr *x, size_t first, tj_node *doubt);

/* Whether the kernel has the `elements` that make some optimisation worth its compile time. */
static inline bool tj_pays_for_effort(const tj_expr *x, int64_t elements)
{
    return x->kernel->count >= elements || x->plan->options.full_effort;
}

static inline bool tj_is_const(const tj_node *node, int64_t value)
{
    return node->prim == TJ_PRIM_CONST && !tj_is_real(node->type) && node->value.i == value;
}

static inline tj_node *x_const(tj_expr *x, tj_type type, tj_scalar value)
{
    if (type == TJ_FP32)
        value.f = (float)value.f;
    else if (type != TJ_FP64)
        value.i = tj_wrap(type, value.i);
    tj_range range = tj_is_real(type) ? tj_type_range(type) : (tj_range){value.i, value.i};
    return tj_node_make(x, (tj_node){TJ_PRIM_CONST, type, .value = value, .range = range});
}

static inline tj_node *x_int(tj_expr *x, tj_type type, int64_t value)
{
    return x_const(x, type, tj_is_real(type) ? (tj_scalar){.f = (double)value} : (tj_scalar){.i = value});
}

static inline tj_node *x_real(tj_expr *x, double value)
{
    return x_const(x, TJ_FP32, (tj_scalar){.f = value});
}

static inline tj_node *x_unary(tj_expr *x, tj_prim prim, tj_type type, tj_node *a)
{
    return tj_node_make(x, (tj_node){prim, type, {a}});
}

static inline tj_node *x_binary(tj_expr *x, tj_prim prim, tj_node *a, tj_node *b)
{
    bool compares = prim == TJ_PRIM_EQ || prim == TJ_PRIM_LT || prim == TJ_PRIM_LE;
    return tj_node_make(x, (tj_node){prim, compares ? TJ_BOOL : a->type, {a, b}});
}

#define TJ_BINARY(name, prim)                                              \
    static inline tj_node *x_##name(tj_expr *x, tj_node *a, tj_node *b)    \
    {                                                                      \
        return x_binary(x, TJ_PRIM_##prim, a, b);                          \
    }                                                                      \
    static inline tj_node *x_##name##_k(tj_expr *x, tj_node *a, int64_t b) \
    {                                                                      \
        return x_binary(x, TJ_PRIM_##prim, a, x_int(x, a->type, b));       \
    }
TJ_BINARY(add, ADD)
TJ_BINARY(sub, SUB)
TJ_BINARY(mul, MUL)
TJ_BINARY(div, DIV)
TJ_BINARY(min, MIN)
TJ_BINARY(max, MAX)
TJ_BINARY(and, AND)
TJ_BINARY(or, OR)
TJ_BINARY(xor, XOR)
TJ_BINARY(shl, SHL)
TJ_BINARY(shr, SHR)
TJ_BINARY(shr_zero, SHR_ZERO)
TJ_BINARY(eq, EQ)
TJ_BINARY(lt, LT)
TJ_BINARY(le, LE)
#undef TJ_BINARY

static inline tj_node *x_not(tj_expr *x, tj_node *a)
{
    return x_xor_k(x, a, -1);
}

static inline tj_node *x_ge_k(tj_expr *x, tj_node *a, int64_t b)
{
    return x_le(x, x_int(x, a->type, b), a);
}

static inline tj_node *x_between(tj_expr *x, tj_node *a, int64_t low, int64_t high)
{
    return x_and(x, x_ge_k(x, a, low), x_le_k(x, a, high));
}

static inline tj_node *x_clamp(tj_expr *x, tj_node *a, int64_t low, int64_t high)
{
    return x_min_k(x, x_max_k(x, a, low), high);
}

static inline tj_node *x_select(tj_expr *x, tj_node *condition, tj_node *a, tj_node *b)
{
    return tj_node_make(x, (tj_node){TJ_PRIM_SELECT, a->type, {condition, a, b}});
}

static inline tj_node *x_convert(tj_expr *x, tj_node *a, tj_type type)
{
    return x_unary(x, TJ_PRIM_CONVERT, type, a);
}

static inline tj_node *x_bitcast(tj_expr *x, tj_node *a, tj_type type)
{
    return x_unary(x, TJ_PRIM_BITCAST, type, a);
}

/* a * b + c, fused where the CPU can. */
static inline tj_node *x_mul_add(tj_expr *x, tj_node *a, tj_node *b, tj_node *c)
{
    if (!tj_is_real(a->type) || !x->plan->machine.fma)
        return x_add(x, x_mul(x, a, b), c);
    return tj_node_make(x, (tj_node){TJ_PRIM_FMA, a->type, {a, b, c}});
}

static inline tj_node *x_mul_high(tj_expr *x, tj_node *a, tj_node *b, tj_node *c)
{
    return tj_node_make(x, (tj_node){TJ_PRIM_MUL_HIGH, TJ_INT32, {a, b, c}});
}

#endif
