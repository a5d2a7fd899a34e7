/* The primitives on intervals. Bounds are exact; a result that might wrap gets its whole type. */
#include "ir/kernel/node.h"
#include <assert.h>

typedef _BitInt(128) wide;

typedef struct exact {
    wide low, high;
} exact;

static const exact unbounded = {(wide)INT64_MIN - 1, (wide)INT64_MAX + 1};

tj_range tj_type_range(tj_type type)
{
    return (tj_range){tj_type_min(type), tj_type_max(type)};
}

bool tj_range_within(tj_range range, tj_range bounds)
{
    return range.low >= bounds.low && range.high <= bounds.high;
}

void tj_bound_node(tj_node *node, tj_range bounds)
{
    node->range = (tj_range){tj_max(node->range.low, bounds.low), tj_min(node->range.high, bounds.high)};
}

tj_range tj_range_union(tj_range a, tj_range b)
{
    return (tj_range){tj_min(a.low, b.low), tj_max(a.high, b.high)};
}

static bool fits(exact range, tj_type type)
{
    return range.low >= tj_type_min(type) && range.high <= tj_type_max(type);
}

static tj_range narrow(exact range, tj_type type)
{
    return fits(range, type) ? (tj_range){(int64_t)range.low, (int64_t)range.high} : tj_type_range(type);
}

static exact product(tj_range a, tj_range b)
{
    wide corners[] = {(wide)a.low * b.low, (wide)a.low * b.high, (wide)a.high * b.low, (wide)a.high * b.high};
    exact result = {corners[0], corners[0]};
    for (size_t i = 1; i < TJ_COUNT(corners); i++) {
        result.low = corners[i] < result.low ? corners[i] : result.low;
        result.high = corners[i] > result.high ? corners[i] : result.high;
    }
    return result;
}

tj_range tj_range_product(tj_range a, tj_range b)
{
    return narrow(product(a, b), TJ_INT64);
}

tj_range tj_range_sum(tj_range range, int64_t count)
{
    return tj_range_product(range, (tj_range){0, count});
}

static exact arithmetic(tj_prim prim, tj_range a, tj_range b)
{
    if (prim == TJ_PRIM_ADD)
        return (exact){(wide)a.low + b.low, (wide)a.high + b.high};
    return prim == TJ_PRIM_SUB ? (exact){(wide)a.low - b.high, (wide)a.high - b.low} : product(a, b);
}

bool tj_never_wraps(tj_prim prim, const tj_node *a, const tj_node *b)
{
    return fits(arithmetic(prim, a->range, b->range), a->type);
}

static exact shift(tj_prim prim, tj_range a, tj_range count, int bits)
{
    assert(bits > 0);
    if (!tj_range_within(count, (tj_range){0, bits - 1}))
        count = (tj_range){0, bits - 1};
    if (prim == TJ_PRIM_SHL)
        return count.high > 62 ? unbounded
                               : product(a, (tj_range){INT64_C(1) << count.low, INT64_C(1) << count.high});
    if (prim == TJ_PRIM_SHR_ZERO && a.low < 0)
        return (exact){0, (((wide)1 << bits) - 1) >> count.low};
    return (exact){tj_min(a.low >> count.low, a.low >> count.high),
                   tj_max(a.high >> count.low, a.high >> count.high)};
}

static exact bitwise(tj_prim prim, tj_range a, tj_range b)
{
    if (prim == TJ_PRIM_AND && (a.low >= 0 || b.low >= 0))
        return (exact){0, tj_min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
    if (a.low < 0 || b.low < 0)
        return unbounded;
    int64_t ones = 0;
    while (ones < (a.high | b.high))
        ones = 2 * ones + 1;
    return (exact){0, ones};
}

/* From whether it always holds to whether it ever does. */
static exact comparison(tj_prim prim, tj_range a, tj_range b)
{
    if (prim == TJ_PRIM_LT)
        return (exact){a.high < b.low, a.low < b.high};
    if (prim == TJ_PRIM_LE)
        return (exact){a.high <= b.low, a.low <= b.high};
    return (exact){a.high <= b.low && b.high <= a.low, a.low <= b.high && b.low <= a.high};
}

static bool is_maximum_of(const tj_node *fold, const tj_node *term)
{
    return fold->prim == TJ_PRIM_REDUCE && fold->value.i == TJ_PRIM_MAX && fold->operands[0] == term;
}

static exact exact_range(const tj_node *node)
{
    tj_range in[TJ_MAX_OPERANDS] = {};
    for (int i = 0; i < tj_operand_count(node); i++) {
        if (tj_is_real(node->operands[i]->type))
            return unbounded;
        in[i] = node->operands[i]->range;
    }
    tj_range a = in[0], b = in[1], c = in[2];
    switch (node->prim) {
    case TJ_PRIM_SUB:
        if (is_maximum_of(node->operands[1], node->operands[0])) /* as in softmax */
            return (exact){(wide)a.low - b.high, 0};
        return arithmetic(node->prim, a, b);
    case TJ_PRIM_ADD:
    case TJ_PRIM_MUL:
        return arithmetic(node->prim, a, b);
    case TJ_PRIM_MIN:
        return (exact){tj_min(a.low, b.low), tj_min(a.high, b.high)};
    case TJ_PRIM_MAX:
        return (exact){tj_max(a.low, b.low), tj_max(a.high, b.high)};
    case TJ_PRIM_AND:
    case TJ_PRIM_OR:
    case TJ_PRIM_XOR:
        return bitwise(node->prim, a, b);
    case TJ_PRIM_SHL:
    case TJ_PRIM_SHR:
    case TJ_PRIM_SHR_ZERO:
        return shift(node->prim, a, b, tj_bits(node->type));
    case TJ_PRIM_CLZ:
        return (exact){0, tj_bits(node->type)};
    case TJ_PRIM_EQ:
    case TJ_PRIM_LT:
    case TJ_PRIM_LE:
        return comparison(node->prim, a, b);
    case TJ_PRIM_SELECT:
        return (exact){tj_min(b.low, c.low), tj_max(b.high, c.high)};
    case TJ_PRIM_CONVERT:
        return (exact){a.low, a.high};
    case TJ_PRIM_MUL_HIGH:
        return (exact){(product(a, b).low + c.low) >> 32, (product(a, b).high + c.high) >> 32};
    default:
        return unbounded;
    }
}

tj_range tj_node_range(const tj_node *node)
{
    return narrow(exact_range(node), node->type);
}
