/* Computes a constant expression into a buffer of its own, a chunk of elements at a time. */
#include "ir/kernel/expr.h"
#include <assert.h>
#include <string.h>

/* So one chunk holds all that tj_tabulate_node gives. */
constexpr int CHUNK = TJ_BYTE_VALUES;

typedef struct term {
    const tj_node *node;
    const char *dense; /* a load's elements */
    const tj_scalar *operands[TJ_MAX_OPERANDS];
    tj_scalar values[CHUNK];
} term;

typedef struct folder {
    tj_arena arena;
    tj_map seen;
    term **terms; /* operands first */
    size_t count;
    const tj_node *source; /* to be given each of its values, or null */
    bool out_of_memory;
} folder;

static const char *dense_elements(folder *f, const tj_node *load)
{
    tj_layout distinct = tj_layout_squeeze(load->layout);
    size_t size = tj_type_size(load->type);
    if (tj_layout_is_dense(&distinct))
        return (const char *)load->buffer->data + distinct.offset * size;
    char *dense = tj_arena_try(&f->arena, (size_t)tj_layout_count(&distinct) * size);
    if (dense)
        tj_layout_gather(dense, load->buffer->data, &distinct, size);
    f->out_of_memory |= !dense;
    return dense;
}

static term *add_term(folder *f, const tj_node *node)
{
    node = node->domain && node->folded ? node->folded : node;
    void **slot = tj_map_slot(&f->arena, &f->seen, &node, sizeof node);
    if (*slot)
        return *slot;
    term *t = *slot = TJ_NEW(&f->arena, term, 1);
    t->node = node;
    if (node == f->source) {
        assert((uint64_t)node->range.high - (uint64_t)node->range.low < CHUNK);
        for (int i = 0; i < CHUNK; i++)
            t->values[i].i = node->range.low + tj_min(i, node->range.high - node->range.low);
        return t;
    }
    for (int i = 0; i < tj_operand_count(node); i++)
        t->operands[i] = add_term(f, node->operands[i])->values;
    if (node->prim == TJ_PRIM_LOAD)
        t->dense = dense_elements(f, node);
    for (int i = 0; node->prim == TJ_PRIM_CONST && i < CHUNK; i++)
        t->values[i] = node->value;
    TJ_PUSH(&f->arena, f->terms, f->count, t);
    return t;
}

static void look_up(term *t, size_t count)
{
    const tj_node *node = t->node;
    for (size_t i = 0; i < count; i++) {
        int64_t at = node->layout->offset + t->operands[0][i].i;
        tj_to_scalars(node->type, (const char *)node->buffer->data + at * tj_type_size(node->buffer->type),
                      &t->values[i], 1);
    }
}

static void compute_chunk(const folder *f, int64_t first, size_t count)
{
    for (size_t i = 0; i < f->count; i++) {
        term *t = f->terms[i];
        if (t->dense)
            tj_to_scalars(t->node->type, t->dense + first * tj_type_size(t->node->type), t->values, count);
        else if (t->node->prim == TJ_PRIM_LOOKUP)
            look_up(t, count);
        else if (t->node->prim != TJ_PRIM_CONST)
            tj_evaluate(t->node, t->operands, t->values, count);
    }
}

static void compute(const folder *f, const term *root, char *data, int64_t count)
{
    for (int64_t done = 0; done < count; done += CHUNK) {
        size_t n = (size_t)tj_min(count - done, CHUNK);
        compute_chunk(f, done, n);
        tj_from_scalars(root->node->type, data + done * tj_type_size(root->node->type), root->values, n);
    }
}

void tj_tabulate_node(const tj_node *node, const tj_node *source, tj_scalar *values)
{
    folder f = {.source = source};
    const term *root = add_term(&f, node);
    compute_chunk(&f, 0, CHUNK);
    memcpy(values, root->values, sizeof root->values);
    tj_arena_free(&f.arena);
}

/* A few bytes of graph could otherwise ask for minutes of this slow arithmetic, or for all the memory. */
static bool afford(const tj_expr *x, int64_t count, size_t steps, size_t size)
{
    if (count <= CHUNK || !x->may_defer)
        return true;
    double cost = (double)count * (double)(steps > size ? steps : size);
    if (cost > x->plan->folding_left)
        return false;
    x->plan->folding_left -= cost;
    return true;
}

static const char *evaluate(const tj_expr *x, const tj_node *node, int64_t count)
{
    folder f = {};
    size_t size = tj_type_size(node->type);
    const term *root = add_term(&f, node);
    char *data = nullptr;
    if (!f.out_of_memory && afford(x, count, f.count, size))
        data = tj_arena_try(&x->plan->arena, (size_t)count * size);
    if (data)
        compute(&f, root, data, count);
    tj_arena_free(&f.arena);
    return data;
}

/* null if it has to be left for run time. */
static tj_node *fold(tj_expr *x, const tj_node *node)
{
    tj_layout distinct = tj_layout_squeeze(node->domain);
    int64_t count = tj_layout_count(&distinct);
    const char *data = evaluate(x, node, count);
    if (!data && !x->may_defer)
        tj_arena_give_up(&x->plan->arena);
    if (!data)
        return nullptr;
    tj_buffer *buffer = tj_constant(x->plan, node->type, count, data, "folded");
    if (!tj_is_real(node->type))
        buffer->range = (tj_range){tj_max(buffer->range.low, node->range.low),
                                   tj_min(buffer->range.high, node->range.high)};
    return tj_load(x, buffer, node->domain);
}

tj_node *tj_fold(tj_expr *x, tj_node *node)
{
    if (!node->domain || node->prim == TJ_PRIM_CONST || node->prim == TJ_PRIM_LOAD)
        return node;
    if (!node->folded)
        node->folded = fold(x, node);
    return node->folded ? node->folded : node;
}
