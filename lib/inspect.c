/* The public functions that describe a graph's operators, needs and names. */
#include "ir/build.h"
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
    tj_arena arena = {0};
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
    static const struct {
        tj_need need;
        const char *name;
    } names[] = {{TJ_NEED_INT, "PRO-INT"},
                 {TJ_NEED_FP, "PRO-FP"},
                 {TJ_NEED_INT16, "EXT-INT16"},
                 {TJ_NEED_INT4, "EXT-INT4"},
                 {TJ_NEED_BF16, "EXT-BF16"},
                 {TJ_NEED_FP8E4M3, "EXT-FP8E4M3"},
                 {TJ_NEED_FP8E5M2, "EXT-FP8E5M2"},
                 {TJ_NEED_FFT, "EXT-FFT"},
                 {TJ_NEED_VARIABLE, "EXT-VARIABLE"},
                 {TJ_NEED_CONTROLFLOW, "EXT-CONTROLFLOW"},
                 {TJ_NEED_DYNAMIC, "EXT-DYNAMIC"},
                 {TJ_NEED_DOUBLEROUND, "EXT-DOUBLEROUND"},
                 {TJ_NEED_INEXACTROUND, "EXT-INEXACTROUND"},
                 {TJ_NEED_INT64, "EXT-INT64"},
                 {TJ_NEED_SHAPE, "EXT-SHAPE"},
                 {TJ_NEED_MX_COMMON, "EXT-MX-COMMON"},
                 {TJ_NEED_MX_FP4E2M1, "EXT-MX-FP4E2M1"},
                 {TJ_NEED_MX_FP6E2M3, "EXT-MX-FP6E2M3"},
                 {TJ_NEED_MX_FP6E3M2, "EXT-MX-FP6E3M2"},
                 {TJ_NEED_MX_FP8E4M3, "EXT-MX-FP8E4M3"},
                 {TJ_NEED_MX_FP8E5M2, "EXT-MX-FP8E5M2"},
                 {TJ_NEED_MX_INT8, "EXT-MX-INT8"},
                 {TJ_NEED_MXFP_CONV, "EXT-MXFP-CONV"}};
    for (size_t i = 0; i < TJ_COUNT(names); i++)
        if (graph->usage.needs & names[i].need && index-- == 0)
            return names[i].name;
    return NULL;
}
