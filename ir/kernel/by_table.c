/* A function of one byte has only 256 results, and looking them up may beat computing them. */
#include "ir/kernel/expr.h"

/* In operations on a register of bytes; and the elements that pay for making a table. */
enum { LOOKUP_COST = 8, WORTH_A_TABLE = 4096 };

typedef struct search {
    tj_arena arena;
    tj_map seen;
    tj_node *byte;
    int64_t cost;
} search;

static bool is_function_of_byte(search *s, tj_node *node)
{
    void **seen = tj_map_slot(&s->arena, &s->seen, (void *)&node, sizeof node);
    if (*seen || node->prim == TJ_PRIM_CONST)
        return true;
    *seen = node;
    if (node->prim == TJ_PRIM_LOAD && node->type == TJ_INT8 && !s->byte) {
        s->byte = node;
        return true;
    }
    s->cost += node->prim == TJ_PRIM_BITCAST ? 0 : (int64_t)tj_type_size(node->type);
    bool is_function = tj_is_arithmetic(node);
    for (int i = 0; is_function && i < tj_operand_count(node); i++)
        is_function = is_function_of_byte(s, node->operands[i]);
    return is_function;
}

/* Byte `part` of each result. */
static tj_node *look_up(tj_expr *x, tj_node *byte, const tj_scalar *results, int part)
{
    uint8_t *entries = tj_plan_memory(x->plan, TJ_INT8, TJ_BYTE_VALUES);
    for (int64_t value = byte->range.low; value <= byte->range.high; value++)
        entries[(uint8_t)value] = (uint8_t)(results[value - byte->range.low].i >> (8 * part));
    tj_buffer *table = tj_constant(x->plan, TJ_INT8, TJ_BYTE_VALUES, entries, "table");
    tj_layout start = tj_layout_line(x->kernel->count, 0);
    return tj_lookup(x, table, &start, TJ_INT8, x_and_k(x, x_convert(x, byte, TJ_INT16), UINT8_MAX));
}

tj_node *tj_by_table(tj_expr *x, tj_node *node)
{
    int64_t bytes = (int64_t)tj_type_size(node->type);
    if (!x->plan->machine.byte_tables || bytes > 2 || x->kernel->contraction ||
        !tj_pays_for_effort(x, WORTH_A_TABLE))
        return node;
    search s = {0};
    bool pays = is_function_of_byte(&s, node) && s.byte && s.cost > bytes * LOOKUP_COST;
    tj_arena_free(&s.arena);
    if (!pays)
        return node;
    tj_scalar results[TJ_BYTE_VALUES];
    tj_tabulate_node(node, s.byte, results);
    tj_node *low = x_convert(x, look_up(x, s.byte, results, 0), node->type);
    if (bytes == 1)
        return low;
    tj_node *high = x_convert(x, look_up(x, s.byte, results, 1), node->type);
    return x_or(x, x_shl_k(x, high, 8), x_and_k(x, low, UINT8_MAX));
}
