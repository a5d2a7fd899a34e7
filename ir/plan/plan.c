/* Refuses graphs that are too large, and plans the others within a limit on memory. */
#include "ir/plan/plan.h"
#include "ir/build.h"
#include "ir/lower/lower.h"
#include <math.h>

/* Keeps every index, offset and size far from overflow. */
constexpr int64_t max_tensor_bytes = INT64_C(1) << 40;
constexpr double max_products = 0x1p56;
/* What planning may take. A few bytes of PAD or TILE could otherwise ask for constants without end. */
constexpr double base_memory = 256 << 20;
constexpr double memory_per_operator = 16 << 10;
constexpr double memory_per_constant_byte = 32;

static tj_status check_size(const tj_tensor *tensor, tj_diag *diag)
{
    int64_t count = tj_shape_count(&tensor->shape);
    if (count < 0 || count > max_tensor_bytes / (int64_t)tj_type_size(tensor->type))
        return tj_cannot_run(diag, "tensor %s is larger than the limit of 1 TiB", tensor->name);
    return TJ_OK;
}

/* An upper bound on the terms that the operator's sums have between them. */
static double products(const tj_op *op)
{
    if (!op->output_count)
        return 0;
    double outputs = (double)tj_count(op->outputs[0]);
    bool convolves = op->attrs.stride.count && !op->attrs.kernel.count;
    if (convolves)
        return outputs * (double)tj_count(op->inputs[1]);
    double terms = op->code == TJ_OP_MATMUL ? (double)op->inputs[0]->shape.dims[2] : 1;
    for (size_t i = 0; i < op->attrs.kernel.count; i++)
        terms *= (double)op->attrs.kernel.at[i];
    return outputs * terms;
}

static tj_status check_sizes(const tj_block *block, tj_diag *diag)
{
    for (size_t i = 0; i < block->input_count; i++)
        TJ_TRY(check_size(block->inputs[i], diag));
    for (size_t i = 0; i < block->op_count; i++) {
        const tj_op *op = block->ops[i];
        for (size_t j = 0; j < op->output_count; j++)
            TJ_TRY(check_size(op->outputs[j], diag));
        if (products(op) > max_products)
            return tj_report(diag, TJ_CANNOT_RUN, &op->origin, nullptr,
                             "its sums have more than 2^56 terms in all");
        for (size_t j = 0; j < TJ_COUNT(op->attrs.blocks) && op->attrs.blocks[j]; j++)
            TJ_TRY(check_sizes(op->attrs.blocks[j], diag));
    }
    return TJ_OK;
}

static double constant_bytes(const tj_graph *graph)
{
    double bytes = 0;
    for (size_t i = 0; i < graph->block_count; i++)
        for (size_t j = 0; j < graph->blocks[i]->op_count; j++) {
            const tj_op *op = graph->blocks[i]->ops[j];
            for (size_t k = 0; k < op->input_count; k++)
                bytes += op->inputs[k]->data ? (double)tj_tensor_describe(op->inputs[k]).size : 0;
        }
    return bytes;
}

/* A program's constants are a second copy of the plan's, and the graph and LLVM need room too. */
static size_t memory_limit(const tj_graph *graph, const tj_plan *plan)
{
    double earned = base_memory + memory_per_operator * (double)graph->op_count +
                    memory_per_constant_byte * plan->constant_bytes;
    return (size_t)fmin(earned, (double)tj_machine_memory() / 3);
}

typedef struct planning {
    const tj_graph *graph;
    tj_plan *plan;
} planning;

static void make_plan(void *context)
{
    const planning *p = context;
    tj_lower(p->graph, p->plan);
    tj_plan_finish(p->plan);
    tj_plan_places(p->plan);
}

tj_status tj_plan_graph(const tj_graph *graph, tj_plan *plan, tj_diag *diag)
{
    TJ_TRY(check_sizes(graph->main, diag));
    for (size_t i = 0; i < graph->variable_count; i++)
        TJ_TRY(check_size(graph->variables[i], diag));
    plan->constant_bytes = constant_bytes(graph);
    size_t limit = memory_limit(graph, plan);
    plan->folding_left = (double)limit / 2;
    if (!tj_arena_within(&plan->arena, limit, make_plan, &(planning){graph, plan}))
        return tj_cannot_run(
            diag, "compiling needs more memory than there is, or than this graph's limit of %zu MB",
            limit >> 20);
    return TJ_OK;
}
