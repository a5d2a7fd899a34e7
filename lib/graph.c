#include "frontend/file.h"
#include "frontend/graph_file.h"
#include "ir/passes/passes.h"
#include <stdlib.h>
#include <string.h>

/* Hands the graph to the caller, or frees it. */
static tj_status finish(tj_status status, tj_graph *graph, tj_graph **result)
{
    *result = status == TJ_OK ? graph : NULL;
    if (status != TJ_OK)
        tj_graph_free(graph);
    return status;
}

static tj_status read_file(const char *path, tj_graph *graph, tj_diag *diag)
{
    tj_file *file = graph->file = TJ_NEW(&graph->arena, tj_file, 1);
    TJ_TRY(tj_file_open(path, file, diag));
    TJ_TRY(tj_read_graph(file->bytes, file->size, graph, diag));
    if (!tj_graph_borrows(file->bytes, file->size))
        tj_file_close(file);
    return TJ_OK;
}

tj_status tj_graph_load_file(const char *path, tj_graph **graph, tj_diag *diag)
{
    tj_graph *loaded = calloc(1, sizeof *loaded);
    return finish(loaded ? read_file(path, loaded, diag) : tj_cannot_run(diag, "out of memory"), loaded,
                  graph);
}

static tj_status read_memory(const char *bytes, size_t size, tj_graph *graph, tj_diag *diag)
{
    if (tj_graph_borrows(bytes, size)) {
        void *copy = tj_arena_try(&graph->arena, size);
        if (!copy)
            return tj_cannot_run(diag, "out of memory");
        bytes = memcpy(copy, bytes, size);
    }
    return tj_read_graph(bytes, size, graph, diag);
}

tj_status tj_graph_load_memory(const void *bytes, size_t size, tj_graph **graph, tj_diag *diag)
{
    tj_graph *loaded = calloc(1, sizeof *loaded);
    return finish(loaded ? read_memory(bytes, size, loaded, diag) : tj_cannot_run(diag, "out of memory"),
                  loaded, graph);
}

void tj_graph_free(tj_graph *graph)
{
    if (!graph)
        return;
    if (graph->file)
        tj_file_close(graph->file);
    tj_arena_free(&graph->arena);
    free(graph);
}

tj_status tj_graph_check(tj_graph *graph, tj_level level, tj_diag *diag)
{
    return tj_check_and_upgrade(graph, level, diag);
}

int tj_graph_tosa_version(const tj_graph *graph)
{
    return graph->version;
}

size_t tj_graph_count(const tj_graph *graph, tj_role role)
{
    return role == TJ_INPUT    ? graph->main->input_count
           : role == TJ_OUTPUT ? graph->main->output_count
                               : graph->variable_count;
}

tj_tensor_info tj_graph_tensor(const tj_graph *graph, tj_role role, size_t index)
{
    if (index >= tj_graph_count(graph, role))
        return (tj_tensor_info){0};
    const tj_tensor *tensor = role == TJ_INPUT    ? graph->main->inputs[index]
                              : role == TJ_OUTPUT ? graph->main->outputs[index]
                                                  : graph->variables[index];
    return tj_tensor_describe(tensor);
}
