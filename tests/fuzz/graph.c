/* Reads, prints and checks a graph. The seeds decide which reader it is. */
#include "tests/fuzz/fuzz.h"

static void print(tj_graph *graph, tj_diag *diag)
{
    char *text = nullptr;
    succeeded(tj_dump(graph, nullptr, TJ_STAGE_PARSED, &text, diag), diag);
    free(text);
}

static void read_constant(const tj_operator_info *op, void *last_byte)
{
    if (op->constant && op->output_count && op->outputs[0].size)
        *(volatile char *)last_byte = ((const char *)op->constant)[op->outputs[0].size - 1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tj_diag *diag = tj_diag_new();
    tj_graph *graph;
    if (succeeded(tj_graph_load_memory(data, size, &graph, diag), diag)) {
        print(graph, diag);
        tj_graph_visit(graph, read_constant, &(char){});
        /* A graph that has failed may be checked again. */
        succeeded(tj_graph_check(graph, TJ_LEVEL_8K, diag), diag);
        succeeded(tj_graph_check(graph, TJ_LEVEL_NONE, diag), diag);
        tj_graph_visit(graph, read_constant, &(char){});
    }
    tj_graph_free(graph);
    tj_diag_free(diag);
    return 0;
}
