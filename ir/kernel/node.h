/* Expressions: what a kernel computes for one element, as a graph of a few primitives.
 *
 * A node's type is BOOL, INT8, INT16, INT32, INT64, FP32 or FP64; other floats travel as their bits.
 * Integers wrap, and every primitive gives some value for any operands: nothing traps. */
#ifndef TJ_IR_KERNEL_NODE_H
#define TJ_IR_KERNEL_NODE_H

#include "ir/kernel/layout.h"

// clang-format off
#define TJ_PRIMS(X) \
    X(CONST)      /* `value` */ \
    X(LOAD)       /* buffer[layout] */ \
    X(LOOKUP)     /* what lies at buffer[layout + a]; the caller keeps `a` in bounds */ \
    X(INDEX)      /* the offset that `layout` gives */ \
    X(OVERSHOOT)  /* how far that is past `value`; or if it is negative, itself; otherwise 0 */ \
    X(SUM)        /* the dot product that a contraction has just finished */ \
    X(REDUCE)     /* `a`, folded along the kernel's reduced digits with the primitive in `value` */ \
    X(FIRST_MAX)  /* the first position along them at which the integer `a` is greatest */ \
    X(PREFIX)     /* the sum of `a` along them, up to and including this element; not until `b` is known */ \
    X(SCALE_DOWN) /* floor(a * b + (a * c + d)) of floats as an int32, each step rounding down */ \
    X(ADD) X(SUB) X(MUL) X(DIV) \
    X(FMA)        /* a * b + c, rounded once */ \
    X(MIN) X(MAX) /* NaN if either is */ \
    X(MIN_NUMBER) X(MAX_NUMBER) /* NaN if both are */ \
    X(AND) X(OR) X(XOR) \
    X(SHL) X(SHR) X(SHR_ZERO) /* by b modulo the width; SHR fills with the sign */ \
    X(CLZ) X(SQRT) \
    X(ROUND) X(FLOOR) /* to a whole number; ROUND breaks ties to even */ \
    X(SCALE)      /* a * 2^b, for a whole FP32 b */ \
    X(EXPONENT)   /* floor(log2 |a|), as an FP32 */ \
    X(MANTISSA)   /* a * 2^n from 3/4 up to 3/2; 1 for zero and infinity, NaN below zero */ \
    X(EQ) X(LT) X(LE) \
    X(SELECT) \
    X(CONVERT)    /* as C converts, bools giving 0 or 1 */ \
    X(BITCAST) \
    X(FROM_HALF) X(TO_HALF) \
    X(MUL_HIGH)   /* (a * b + c) >> 32, for int32 a and b and an int64 c */ \
    X(GROUP)      /* four bytes or two words, side by side in an int32 */ \
    X(DOT)        /* a + the dot product of the groups b and c, whose elements have the type in `value`; \
                     for UINT8, c's are signed */
// clang-format on

typedef enum tj_prim {
#define TJ_PRIM(name) TJ_PRIM_##name,
    TJ_PRIMS(TJ_PRIM)
#undef TJ_PRIM
} tj_prim;

/* Bounds on an integer or bool. They hold for any input, valid or not, so safety may rest on them. */
typedef struct tj_range {
    int64_t low, high;
} tj_range;

constexpr int TJ_MAX_OPERANDS = 4;
constexpr int TJ_BYTE_VALUES = 256;

typedef struct tj_node {
    tj_prim prim;
    tj_type type;
    struct tj_node *operands[TJ_MAX_OPERANDS]; /* a, b, c, ...; then null */
    tj_scalar value;
    struct tj_buffer *buffer;
    const tj_layout *layout; /* over the kernel's index */
    /* Nodes that agree in all of the above are one node. */

    tj_range range;
    /* If it can be computed at compile time: the layout of the constant buffer that would hold it. */
    const tj_layout *domain;
    struct tj_node *folded; /* the load of that buffer, or its lookup in a table, once that exists */
    /* The latest and the earliest node of at most 256 values, itself perhaps, that it is a function of; or
     * null. */
    struct tj_node *source, *origin;
    int id; /* 1 + its place in a finished kernel's list */
} tj_node;

static inline int tj_operand_count(const tj_node *node)
{
    int count = 0;
    while (count < TJ_MAX_OPERANDS && node->operands[count])
        count++;
    return count;
}

/* Whether its value follows from those of its operands in the same element. */
static inline bool tj_is_arithmetic(const tj_node *node)
{
    return node->prim >= TJ_PRIM_ADD;
}

static inline int tj_bits(tj_type type)
{
    return tj_type_defs[type].bits;
}

static inline bool tj_is_real(tj_type node_type)
{
    return node_type == TJ_FP32 || node_type == TJ_FP64;
}

/* ---- On values (evaluate.c) ---- */

/* Applies an arithmetic primitive to `count` elements; values[i] holds those of operand i. */
void tj_evaluate(const tj_node *node, const tj_scalar *const *values, tj_scalar *result, size_t count);
void tj_to_scalars(tj_type type, const void *elements, tj_scalar *scalars, size_t count);
void tj_from_scalars(tj_type type, void *elements, const tj_scalar *scalars, size_t count);

/* ---- On intervals (range.c) ---- */

tj_range tj_type_range(tj_type type);
bool tj_range_within(tj_range range, tj_range bounds);
tj_range tj_range_union(tj_range a, tj_range b);
/* Adds what the primitives cannot work out to what they have. A range never widens, since origins rest on it.
 */
void tj_bound_node(tj_node *node, tj_range bounds);
/* Bounds on any sum of up to `count` terms in `range`; all of int64 if they overflow it. */
tj_range tj_range_sum(tj_range range, int64_t count);
tj_range tj_range_product(tj_range a, tj_range b);
/* The range of an arithmetic primitive, from those of its operands. */
tj_range tj_node_range(const tj_node *node);
/* Whether `a` and `b` can be added, subtracted or multiplied without wrapping. */
bool tj_never_wraps(tj_prim prim, const tj_node *a, const tj_node *b);

#endif
