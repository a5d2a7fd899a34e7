/* The public functions that describe a graph's operators, needs and names. */
#include "ir/build.h"
#include <string.h>

char *tj_text_printable(const char *text)
{
    tj_arena arena = {};
    char *copy = strdup(tj_printable(&arena, text));
    tj_arena_free(&arena);
    return copy;
}

static tj_operator_info describe(tj_arena *arena, const tj_op *op)
{
    const tj_origin *origin = &op->origin;
    tj_tensor_info *outputs = TJ_NEW(arena, tj_tensor_info, op->output_count);
    tj_operator_info info = {origin->name, origin->block, origin->index, origin->location, outputs};
    for (size_t i = 0; i < op->output_count; i++) {
        const tj_tensor *tensor = op->outputs[i];
        if (tensor->synthetic)
            continue;
        if (info.output_count == 0)
            info.constant = tensor->data;
        outputs[info.output_count++] = tj_tensor_describe(tensor);
    }
    return info;
}

void tj_graph_visit(const tj_graph *graph, void (*visit)(const tj_operator_info *, void *), void *user)
{
    tj_arena arena = {};
    for (size_t b = 0; b < graph->block_count; b++)
        for (size_t i = 0; i < graph->blocks[b]->op_count; i++) {
            tj_operator_info info = describe(&arena, graph->blocks[b]->ops[i]);
            if (info.name)
                visit(&info, user);
        }
    tj_arena_free(&arena);
}

const char *tj_graph_need(const tj_graph *graph, size_t index)
{
    for (int bit = 0; bit < TJ_NEED_COUNT; bit++)
        if (graph->usage.needs >> bit & 1 && index-- == 0)
            return tj_need_names[bit];
    return nullptr;
}
