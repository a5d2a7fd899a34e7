/* The public functions that describe a graph's operators and names. */
#include "ir/graph.h"
#include "ir/map.h"
#include <string.h>

char *tj_text_printable(const char *text)
{
    tj_arena arena = {0};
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
        if (!tensor || tensor->synthetic)
            continue;
        if (info.output_count == 0)
            info.constant = tensor->data;
        size_t size = (size_t)tj_max(tj_shape_count(&tensor->shape), 0) * tj_type_size(tensor->type);
        outputs[info.output_count++] = (tj_tensor_info){tensor->name, tensor->type, tensor->shape, size};
    }
    return info;
}

void tj_graph_visit(const tj_graph *graph, void (*visit)(const tj_operator_info *, void *), void *user)
{
    tj_arena arena = {0};
    tj_map seen = {0};
    tj_block **blocks = NULL;
    size_t count = 0;
    TJ_PUSH(&arena, blocks, count, graph->main);
    *tj_map_slot(&arena, &seen, &graph->main, sizeof graph->main) = graph->main;
    for (size_t b = 0; b < count; b++)
        for (size_t i = 0; i < blocks[b]->op_count; i++) {
            const tj_op *op = blocks[b]->ops[i];
            tj_operator_info info = describe(&arena, op);
            if (info.name)
                visit(&info, user);
            for (size_t j = 0; j < TJ_COUNT(op->attrs.blocks) && op->attrs.blocks[j]; j++) {
                void **slot = tj_map_slot(&arena, &seen, &op->attrs.blocks[j], sizeof(tj_block *));
                if (!*slot)
                    TJ_PUSH(&arena, blocks, count, op->attrs.blocks[j]);
                *slot = op->attrs.blocks[j];
            }
        }
    tj_arena_free(&arena);
}
