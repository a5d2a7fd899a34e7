#include "frontend/graph_file.h"
#include "frontend/decode.h"
#include "frontend/foreign.h"
#include "frontend/mlir/mlir.h"
#include <string.h>

/* The root's offset, then the optional identifier. */
constexpr int HEADER_SIZE = 8;

static bool has_identifier(const char *bytes, size_t size)
{
    return size >= HEADER_SIZE && memcmp(bytes + 4, "TOSA", 4) == 0;
}

/* The root lies near the start, so its offset's high bytes are zero, as no text's are. */
static bool is_flatbuffer(const char *bytes, size_t size)
{
    return size >= HEADER_SIZE && bytes[3] == 0 && (bytes[2] == 0 || has_identifier(bytes, size));
}

bool tj_graph_borrows(const char *bytes, size_t size)
{
    return is_flatbuffer(bytes, size);
}

static tj_status read_flatbuffer(const char *bytes, size_t size, tj_graph *graph, tj_diag *diag)
{
    /* Without the identifier, a failure more likely means some other kind of file than a damaged graph. */
    tj_diag *doubts = has_identifier(bytes, size) ? nullptr : tj_diag_new();
    tj_reader reader = {.arena = &graph->arena, .diag = doubts ? doubts : diag};
    tj_node root = tj_reader_for_flatbuffer(&reader, (tj_bytes){(const unsigned char *)bytes, size});
    tj_status status = tj_decode_graph(&reader, &root, graph);
    if (status != TJ_OK && doubts)
        status = tj_cannot_run(diag, "not a TOSA graph, or a damaged one (%s)", tj_diag_text(doubts));
    tj_diag_free(doubts);
    return status;
}

static tj_status read_json(const char *text, size_t size, tj_graph *graph, tj_diag *diag)
{
    tj_reader reader = {.arena = &graph->arena, .diag = diag, .blobs = {&graph->arena}};
    cJSON *tree = nullptr;
    TJ_TRY(tj_json_parse(text, size, &reader.blobs, &tree, diag));
    tj_node root = tj_reader_for_json(&reader, tree);
    tj_status status = tj_decode_graph(&reader, &root, graph);
    cJSON_Delete(tree);
    return status;
}

static tj_status read_any(const char *bytes, size_t size, const char *path, tj_graph *graph, tj_diag *diag)
{
    if (size == 0)
        return tj_cannot_run(diag, "not a TOSA graph: the file is empty");
    TJ_TRY(tj_refuse_foreign(bytes, size, path, diag));
    if (is_flatbuffer(bytes, size))
        return read_flatbuffer(bytes, size, graph, diag);
    if (tj_mlir_is_likely(bytes, size))
        return tj_mlir_read(bytes, size, graph, diag);
    if (tj_json_is_likely(bytes, size))
        return read_json(bytes, size, graph, diag);
    if (!memchr(bytes, 0, size) && memmem(bytes, size, "\033[", 2))
        return tj_cannot_run(diag, "the text has a terminal's colour codes; save it without them");
    return tj_cannot_run(diag, "not a TOSA graph: expected a .tosa flatbuffer, its JSON, or MLIR text");
}

tj_status tj_read_graph(const char *bytes, size_t size, const char *path, tj_graph *graph, tj_diag *diag)
{
    TJ_TRY(read_any(bytes, size, path, graph, diag));
    /* To the caller, a block-scaled tensor is two buffers. */
    tj_list_scales(graph, &graph->main->inputs, &graph->main->input_count);
    tj_list_scales(graph, &graph->main->outputs, &graph->main->output_count);
    return TJ_OK;
}
