/* The public functions that load, check and describe graphs. */
#include "frontend/file.h"
#include "frontend/graph_file.h"
#include "ir/passes/passes.h"
#include "lib/source.h"
#include <stdlib.h>
#include <string.h>

/* Hands the graph to the caller, or frees it. */
static tj_status finish(tj_status status, tj_graph *graph, tj_graph **result)
{
    *result = status == TJ_OK ? graph : nullptr;
    if (status != TJ_OK)
        tj_graph_free(graph);
    return status;
}

/* Text is hashed now, since it is not kept. That takes little time beside parsing it. */
static void note_source(tj_graph *graph, const char *bytes, size_t size)
{
    graph->source = TJ_NEW(&graph->arena, tj_source, 1);
    *graph->source = tj_graph_borrows(bytes, size)
                         ? (tj_source){bytes, size}
                         : (tj_source){.digest = tj_digest_of(nullptr, bytes, size)};
}

static tj_status read_file(const char *path, tj_graph *graph, tj_diag *diag)
{
    tj_file *file = graph->file = TJ_NEW(&graph->arena, tj_file, 1);
    struct stat before = {};
    (void)stat(path, &before);
    TJ_TRY(tj_file_open(path, file, diag));
    note_source(graph, file->bytes, file->size);
    graph->source->path = file->mapped ? tj_format(&graph->arena, "%s", path) : nullptr;
    graph->source->file = before;
    TJ_TRY(tj_read_graph(file->bytes, file->size, path, graph, diag));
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
    note_source(graph, bytes, size);
    return tj_read_graph(bytes, size, nullptr, graph, diag);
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

/* null past the end. */
static tj_tensor *tensor_at(const tj_graph *graph, tj_role role, size_t index)
{
    tj_tensor **list = role == TJ_INPUT    ? graph->main->inputs
                       : role == TJ_OUTPUT ? graph->main->outputs
                                           : graph->variables;
    return index < tj_graph_count(graph, role) ? list[index] : nullptr;
}

tj_tensor_info tj_graph_tensor(const tj_graph *graph, tj_role role, size_t index)
{
    const tj_tensor *tensor = tensor_at(graph, role, index);
    return tensor ? tj_tensor_describe(tensor) : (tj_tensor_info){};
}

bool tj_graph_is_scales(const tj_graph *graph, tj_role role, size_t index)
{
    const tj_tensor *tensor = tensor_at(graph, role, index);
    return tensor && tensor->is_scales;
}

static bool may_have_shape(const tj_tensor *tensor, const tj_shape *shape)
{
    bool fits = tensor->unranked || tensor->shape.rank == shape->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis], declared = tensor->unranked ? -1 : tensor->shape.dims[axis];
        fits = size >= 1 && size <= INT32_MAX && (declared == size || (declared == -1 && !tensor->is_scales));
    }
    return fits;
}

tj_status tj_graph_set_input_shape(tj_graph *graph, size_t index, const tj_shape *shape, tj_diag *diag)
{
    tj_tensor *input = tensor_at(graph, TJ_INPUT, index);
    if (!input || shape->rank < 0 || shape->rank > TJ_MAX_RANK)
        return tj_cannot_run(diag, "there is no input %zu of rank %d", index, shape->rank);
    if (may_have_shape(input, shape)) {
        if (!tj_shape_is_known(input))
            tj_set_shape(input, shape);
        return TJ_OK;
    }
    tj_arena arena = {};
    tj_status status = tj_cannot_run(diag, "wrong shape: input %s is %s, and cannot be %s", input->name,
                                     tj_tensor_shape_text(&arena, input), tj_shape_text(&arena, shape));
    tj_arena_free(&arena);
    return status;
}
