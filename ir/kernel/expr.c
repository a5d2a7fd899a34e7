/* Makes nodes and checks. Equal nodes are shared, and each is bounded and simplified as it is made. */
#include "ir/kernel/expr.h"
#include <assert.h>
#include <math.h>

/* The domain of a plain number. */
static const tj_layout one_element = {};

static bool has_few_values(const tj_node *node)
{
    return !tj_is_real(node->type) && !node->domain &&
           (uint64_t)node->range.high - (uint64_t)node->range.low < TJ_BYTE_VALUES;
}

/* The origin, or else the source, that all of a node's operands have, plain numbers aside; or null. */
static tj_node *shared_by_operands(const tj_node *node, bool origins)
{
    tj_node *shared = nullptr;
    for (int i = 0; i < tj_operand_count(node); i++) {
        const tj_node *operand = node->operands[i];
        if (operand->prim == TJ_PRIM_CONST)
            continue;
        tj_node *own = origins ? operand->origin : operand->source;
        if (!own || (shared && own != shared))
            return nullptr;
        shared = own;
    }
    return shared;
}

static tj_node *origin_of(tj_node *node)
{
    bool in_known_table = node->prim == TJ_PRIM_LOOKUP && node->buffer->data && !tj_is_real(node->type) &&
                          tj_layout_is_uniform(node->layout);
    tj_node *origin = tj_is_arithmetic(node) || in_known_table ? shared_by_operands(node, true) : nullptr;
    return !origin && has_few_values(node) && node->type != TJ_BOOL ? node : origin;
}

static tj_node *source_of(tj_node *node)
{
    tj_node *source = tj_is_arithmetic(node) ? shared_by_operands(node, false) : nullptr;
    /* A mask or a clamp is no straight line, and makes a better source than what it was applied to. */
    bool bends = node->prim == TJ_PRIM_AND || node->prim == TJ_PRIM_MIN || node->prim == TJ_PRIM_MAX;
    return has_few_values(node) && (bends || !source) ? node : source;
}

static tj_node *find_or_add(tj_expr *x, const tj_node *like)
{
    void **slot = tj_map_slot(&x->plan->arena, &x->kernel->known, like, offsetof(tj_node, range));
    if (!*slot) {
        tj_node *node = *slot = tj_arena_copy(&x->plan->arena, like, sizeof *like);
        node->source = source_of(node);
        node->origin = origin_of(node);
        x->kernel->size += like->prim != TJ_PRIM_CONST;
    }
    return *slot;
}

/* The domain that both share, plain numbers aside; null if there is none. */
static const tj_layout *join_domains(const tj_layout *a, const tj_layout *b)
{
    if (a == &one_element)
        return b;
    return b == &one_element || b == a ? a : nullptr;
}

static const tj_layout *common_domain(const tj_node *node)
{
    const tj_layout *domain = &one_element;
    for (int i = 0; i < tj_operand_count(node); i++)
        domain = join_domains(domain, node->operands[i]->domain);
    return domain;
}

/* ---- Simplifying. Each of these gives a simpler node, or null. ---- */

static tj_node *evaluate_now(tj_expr *x, const tj_node *node)
{
    const tj_scalar *values[TJ_MAX_OPERANDS] = {};
    for (int i = 0; i < tj_operand_count(node); i++)
        values[i] = &node->operands[i]->value;
    tj_scalar result;
    tj_evaluate(node, values, &result, 1);
    return x_const(x, node->type, result);
}

/* Whether `node` is something that varies at run time plus a constant. */
static bool adds_constant(const tj_node *node)
{
    return node->prim == TJ_PRIM_ADD && !node->domain && node->operands[1]->domain;
}

/* Whether that constant can be moved into the constant `other`, exactly and at no cost. */
static bool can_move_constant(const tj_node *sum, const tj_node *other)
{
    return adds_constant(sum) && join_domains(sum->operands[1]->domain, other->domain) &&
           tj_never_wraps(TJ_PRIM_ADD, sum->operands[0], sum->operands[1]);
}

/* (a + k) * b + c = a * b + (k * b + c): a bias costs nothing ahead of a rescale. */
static tj_node *simplify_mul_high(tj_expr *x, tj_node *sum, tj_node *b, tj_node *c)
{
    if (!can_move_constant(sum, b) || !can_move_constant(sum, c))
        return nullptr;
    tj_node *moved = x_mul(x, x_convert(x, sum->operands[1], TJ_INT64), x_convert(x, b, TJ_INT64));
    return x_mul_high(x, sum->operands[0], b, x_add(x, c, moved));
}

static tj_node *simplify_sum(tj_expr *x, tj_node *a, tj_node *b)
{
    if (tj_is_const(b, 0))
        return a;
    if (a->domain && !b->domain)
        return x_add(x, b, a);
    if (adds_constant(a) && join_domains(a->operands[1]->domain, b->domain))
        return x_add(x, a->operands[0], x_add(x, a->operands[1], b));
    return nullptr;
}

static tj_node *simplify_convert(tj_expr *x, tj_node *a, tj_type type)
{
    if (a->type == type)
        return a;
    tj_node *source = a->operands[0];
    bool lossless = a->prim == TJ_PRIM_CONVERT && !tj_is_real(a->type) && !tj_is_real(source->type) &&
                    tj_range_within(source->range, tj_type_range(a->type));
    return lossless ? x_convert(x, source, type) : nullptr;
}

/* For operands that are integers or bools. */
static tj_node *simplify_integer(tj_expr *x, const tj_node *node)
{
    tj_node *a = node->operands[0], *b = node->operands[1];
    int64_t ones = tj_wrap(a->type, -1);
    switch (node->prim) {
    case TJ_PRIM_ADD:
        return simplify_sum(x, a, b);
    case TJ_PRIM_SUB:
        if (b->domain && !a->domain && b->range.low > tj_type_min(b->type))
            return x_add(x, a, x_sub(x, x_int(x, b->type, 0), b));
        return tj_is_const(b, 0) ? a : nullptr;
    case TJ_PRIM_MUL:
        return tj_is_const(b, 1) ? a : nullptr;
    case TJ_PRIM_MIN:
        return a->range.high <= b->range.low ? a : b->range.high <= a->range.low ? b : nullptr;
    case TJ_PRIM_MAX:
        return a->range.low >= b->range.high ? a : b->range.low >= a->range.high ? b : nullptr;
    case TJ_PRIM_AND:
        return tj_is_const(b, ones) ? a : tj_is_const(a, ones) ? b : nullptr;
    case TJ_PRIM_OR:
        return tj_is_const(b, 0) || tj_is_const(a, ones)   ? a
               : tj_is_const(a, 0) || tj_is_const(b, ones) ? b
                                                           : nullptr;
    case TJ_PRIM_XOR:
    case TJ_PRIM_SHL:
    case TJ_PRIM_SHR:
    case TJ_PRIM_SHR_ZERO:
        return tj_is_const(b, 0) ? a : nullptr;
    case TJ_PRIM_MUL_HIGH:
        return simplify_mul_high(x, a, b, node->operands[2]);
    default:
        return nullptr;
    }
}

static tj_node *simplify(tj_expr *x, const tj_node *node)
{
    tj_node *a = node->operands[0], *b = node->operands[1], *c = node->operands[2];
    if (node->domain == &one_element)
        return evaluate_now(x, node);
    if (!tj_is_real(node->type) && node->range.low == node->range.high)
        return x_int(x, node->type, node->range.low);
    switch (node->prim) {
    case TJ_PRIM_SELECT:
        return tj_is_const(a, 1) || b == c ? b : tj_is_const(a, 0) ? c : nullptr;
    case TJ_PRIM_CONVERT:
        return simplify_convert(x, a, node->type);
    case TJ_PRIM_BITCAST:
        return a->prim == TJ_PRIM_BITCAST ? a->operands[0] : nullptr;
    default:
        return tj_is_real(a->type) ? nullptr : simplify_integer(x, node);
    }
}

/* ---- Nodes ---- */

tj_node *tj_node_make(tj_expr *x, tj_node like)
{
    if (like.prim == TJ_PRIM_CONST)
        like.domain = &one_element;
    else if (tj_is_arithmetic(&like))
        like.domain = common_domain(&like);
    /* Folding waits until a constant meets something that is not, so only the last step is stored. */
    for (int i = 0; i < tj_operand_count(&like) && !like.domain; i++)
        like.operands[i] = tj_fold(x, like.operands[i]);
    if (!tj_is_arithmetic(&like))
        return find_or_add(x, &like);
    like.domain = common_domain(&like);
    like.range = tj_node_range(&like);
    tj_node *simpler = simplify(x, &like);
    assert(!simpler || simpler->type == like.type);
    return simpler ? simpler : find_or_add(x, &like);
}

tj_node *tj_load(tj_expr *x, tj_buffer *buffer, const tj_layout *layout)
{
    if (!tj_is_real(buffer->type) && buffer->range.low == buffer->range.high)
        return x_int(x, buffer->type, buffer->range.low);
    tj_node load = {TJ_PRIM_LOAD, buffer->type, .buffer = buffer, .range = buffer->range};
    load.layout = tj_intern(x->plan, layout);
    if (!buffer->data)
        return find_or_add(x, &load);
    if (tj_layout_is_uniform(layout)) {
        tj_scalar value;
        tj_to_scalars(buffer->type, (const char *)buffer->data + layout->offset * tj_type_size(buffer->type),
                      &value, 1);
        /* A number cannot keep the bits of a NaN, which data layout operators must. */
        if (!tj_is_real(buffer->type) || !isnan(value.f))
            return x_const(x, buffer->type, value);
    }
    /* A sliding window reads elements many times over; folding it would multiply them. */
    tj_layout distinct = tj_layout_squeeze(layout), domain = tj_layout_renumber(layout);
    if (tj_layout_count(&distinct) <= buffer->count)
        load.domain = tj_intern(x->plan, &domain);
    return find_or_add(x, &load);
}

tj_node *tj_lookup(tj_expr *x, tj_buffer *buffer, const tj_layout *layout, tj_type type, tj_node *offset)
{
    tj_range range = type == buffer->type ? buffer->range : tj_type_range(type);
    tj_node lookup = {TJ_PRIM_LOOKUP, type, {offset}, .buffer = buffer, .range = range};
    lookup.layout = tj_intern(x->plan, layout);
    return tj_node_make(x, lookup);
}

/* ---- Checks ---- */

static void add_check(tj_expr *x, tj_check check)
{
    tj_kernel *kernel = x->kernel;
    check.holds = tj_fold(x, check.holds);
    if (tj_is_const(check.holds, 1) || tj_holds_for_each_byte(check.holds))
        return;
    for (size_t i = 0; i < TJ_COUNT(check.values); i++)
        check.values[i] = check.values[i] ? tj_fold(x, check.values[i]) : x_int(x, TJ_INT64, 0);
    check.op = x->op;
    check.shape = x->shape;
    check.element = tj_intern(x->plan, &x->order);
    if (kernel->check_count) {
        const tj_check *last = &kernel->checks[kernel->check_count - 1];
        check.rank = last->rank + (last->op != x->op);
    }
    TJ_PUSH(&x->plan->arena, kernel->checks, kernel->check_count, check);
}

void tj_require(tj_expr *x, tj_node *holds, const char *rule, const char *text, tj_node *a, tj_node *b)
{
    add_check(x, (tj_check){holds, {a, b}, .status = TJ_UNPREDICTABLE, .rule = rule, .text = text});
}

void tj_insist(tj_expr *x, tj_node *holds, const char *rule, const char *text, tj_node *a)
{
    add_check(x, (tj_check){holds, {a}, .status = TJ_ERROR, .rule = rule, .text = text});
}

void tj_set_doubt(tj_expr *x, size_t first, tj_node *doubt)
{
    for (size_t i = first; doubt && !doubt->domain && i < x->kernel->check_count; i++)
        x->kernel->checks[i].doubt = doubt;
}
