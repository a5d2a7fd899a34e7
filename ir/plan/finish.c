/* Works backwards from the outputs, keeping only what they, the variables and the checks need. */
#include "ir/kernel/expr.h"
#include "ir/kernel/winograd.h"
#include "ir/plan/plan.h"

/* Keeps a buffer, and makes it one of the step's arguments. */
static void use(tj_plan *plan, tj_step *step, tj_buffer *buffer, const tj_layout *layout)
{
    buffer->live = true;
    if (tj_argument_index(step, buffer) == step->argument_count)
        TJ_PUSH(&plan->arena, step->arguments, step->argument_count,
                (tj_argument){buffer, tj_max(layout->offset, 0)});
}

/* Lists a node after its operands. Any of them may turn into a table here. */
static void list_node(tj_plan *plan, tj_step *step, tj_node **place)
{
    if (!*place || (*place)->id)
        return;
    tj_node *node = *place = tj_by_table(&(tj_expr){plan, step->kernel}, *place);
    if (node->id)
        return;
    for (int i = 0; i < tj_operand_count(node); i++)
        list_node(plan, step, &node->operands[i]);
    if (node->buffer)
        use(plan, step, node->buffer, node->layout);
    TJ_PUSH(&plan->arena, step->kernel->nodes, step->kernel->node_count, node);
    node->id = (int)step->kernel->node_count;
}

static void use_operands(tj_plan *plan, tj_step *step, const tj_contraction *c)
{
    use(plan, step, c->input.buffer, &c->input.layout);
    use(plan, step, c->weights.buffer, &c->weights.layout);
    if (c->winograd && c->winograd->plain_weights.buffer)
        use(plan, step, c->winograd->plain_weights.buffer, &c->winograd->plain_weights.layout);
}

static void drop_dead_stores(tj_kernel *kernel)
{
    size_t kept = 0;
    for (size_t i = 0; i < kernel->store_count; i++)
        if (kernel->stores[i].buffer->live)
            kernel->stores[kept++] = kernel->stores[i];
    kernel->store_count = kept;
}

static void finish_kernel(tj_plan *plan, tj_step *step)
{
    tj_kernel *kernel = step->kernel;
    drop_dead_stores(kernel);
    if (!kernel->store_count && !kernel->check_count) {
        step->kernel = nullptr;
        return;
    }
    if (kernel->contraction)
        use_operands(plan, step, kernel->contraction);
    for (size_t i = 0; i < kernel->check_count; i++) {
        tj_check *check = &kernel->checks[i];
        list_node(plan, step, &check->doubt);
        list_node(plan, step, &check->holds);
        list_node(plan, step, &check->values[0]);
        list_node(plan, step, &check->values[1]);
    }
    for (size_t i = 0; i < kernel->store_count; i++) {
        tj_store *store = &kernel->stores[i];
        list_node(plan, step, &store->value);
        list_node(plan, step, &store->offset);
        use(plan, step, store->buffer, store->layout);
    }
}

void tj_plan_finish(tj_plan *plan)
{
    for (size_t i = plan->step_count; i-- > 0;) {
        tj_step *step = &plan->steps[i];
        for (size_t j = 0; j < step->argument_count; j++)
            step->arguments[j].buffer->live = true;
        if (step->kernel)
            finish_kernel(plan, step);
    }
}
