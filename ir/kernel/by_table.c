/* A function of one byte has only 256 results, and looking them up may beat computing them. */
#include "ir/kernel/expr.h"

/* The elements that pay for making a table. */
constexpr int WORTH_A_TABLE = 4096;

/* In operations on a register. */
constexpr int MUL_HIGH_STEPS = 6;
constexpr int WIDE_LOOKUP_COST = 64;
constexpr int NARROWING_COST = 2;
constexpr int FOUR_BYTES_COST = 64;

/* Adds up what lies between a node and its origin, in operations on a register of bytes. */
typedef struct bill {
    const tj_machine *machine;
    tj_arena arena;
    tj_map seen;
    int64_t cost;
} bill;

/* A byte is widened to be an index, but the shuffles take it as it is. */
static const tj_node *byte_of_index(const tj_node *index)
{
    bool widened = index->prim == TJ_PRIM_AND && index->operands[0]->prim == TJ_PRIM_CONVERT;
    return widened && index != index->origin ? index->operands[0]->operands[0] : index;
}

static void add_costs(bill *b, const tj_node *node)
{
    void **seen = tj_map_slot(&b->arena, &b->seen, (const void *)&node, sizeof node);
    if (*seen || !node->origin || node == node->origin)
        return;
    *seen = b;
    if (node->prim == TJ_PRIM_LOOKUP) {
        b->cost += tj_is_byte_table(node) ? b->machine->byte_table_cost : WIDE_LOOKUP_COST;
        add_costs(b, byte_of_index(node->operands[0]));
        return;
    }
    int64_t steps = node->prim == TJ_PRIM_MUL_HIGH ? MUL_HIGH_STEPS : node->prim != TJ_PRIM_BITCAST;
    b->cost += steps * (int64_t)tj_type_size(node->type);
    for (int i = 0; i < tj_operand_count(node); i++)
        add_costs(b, node->operands[i]);
}

static bool table_pays(const tj_machine *machine, const tj_node *node)
{
    bill b = {.machine = machine};
    add_costs(&b, node);
    tj_arena_free(&b.arena);
    int64_t lookups = (int64_t)tj_type_size(node->type) * machine->byte_table_cost +
                      (node->type == TJ_INT32 ? FOUR_BYTES_COST : 0);
    return b.cost > lookups + (node->origin->type == TJ_INT8 ? 0 : NARROWING_COST);
}

/* Byte `part` of each result. */
static tj_node *look_up(tj_expr *x, tj_node *origin, const tj_scalar *results, int part)
{
    /* Flipping a bit keeps the narrowed byte a node, which the code for saturating looks for. */
    int64_t flip = origin->type == TJ_INT8 ? 0 : INT8_MIN;
    uint8_t *entries = tj_plan_memory(x->plan, TJ_INT8, TJ_BYTE_VALUES);
    for (int i = 0; i < TJ_BYTE_VALUES; i++)
        entries[(uint8_t)((uint8_t)origin->range.low + i + flip)] = (uint8_t)(results[i].i >> (8 * part));
    tj_buffer *table = tj_constant(x->plan, TJ_INT8, TJ_BYTE_VALUES, entries, "table");
    tj_layout start = tj_layout_line(x->kernel->count, 0);
    tj_node *byte = x_xor_k(x, x_convert(x, origin, TJ_INT8), flip);
    return tj_lookup(x, table, &start, TJ_INT8, x_and_k(x, x_convert(x, byte, TJ_INT16), UINT8_MAX));
}

static tj_node *from_tables(tj_expr *x, const tj_node *node)
{
    tj_scalar results[TJ_BYTE_VALUES];
    tj_tabulate_node(node, node->origin, results);
    int top = (int)tj_type_size(node->type) - 1;
    tj_node *value = x_convert(x, look_up(x, node->origin, results, top), node->type);
    for (int part = top - 1; part >= 0; part--) {
        tj_node *byte = x_convert(x, look_up(x, node->origin, results, part), node->type);
        value = x_or(x, x_shl_k(x, value, 8), x_and_k(x, byte, UINT8_MAX));
    }
    return value;
}

tj_node *tj_by_table(tj_expr *x, tj_node *node)
{
    bool fits = node->type == TJ_INT8 || node->type == TJ_INT16 || node->type == TJ_INT32;
    if (!node->origin || !fits || !tj_pays_for_effort(x, WORTH_A_TABLE))
        return node;
    if (!node->folded && table_pays(&x->plan->machine, node)) {
        tj_node *found = from_tables(x, node);
        /* Narrowing a widened bool goes back past the origin, where later tables could not follow. */
        node->folded = found->origin == node->origin ? found : node;
    }
    return node->folded ? node->folded : node;
}

bool tj_holds_for_each_byte(const tj_node *condition)
{
    if (!condition->origin)
        return false;
    tj_scalar results[TJ_BYTE_VALUES];
    tj_tabulate_node(condition, condition->origin, results);
    for (int i = 0; i < TJ_BYTE_VALUES; i++)
        if (!results[i].i)
            return false;
    return true;
}
