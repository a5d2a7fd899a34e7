/* The stages of compilation as text. */
#include "ir/plan/plan.h"
#include "ir/print.h"
#include "lib/program.h"
#include <stdlib.h>

static tj_status print_stage(FILE *stream, tj_graph *graph, const tj_options *options, tj_stage stage,
                             tj_build *build, tj_diag *diag)
{
    if (stage == TJ_STAGE_PARSED) {
        tj_print_graph(stream, graph);
        return TJ_OK;
    }
    TJ_TRY(tj_build_plan(graph, options, build, diag));
    if (stage == TJ_STAGE_OPTIMIZED)
        tj_print_plan(stream, &build->plan);
    else if (stage == TJ_STAGE_DOT)
        tj_print_dot(stream, graph, &build->plan);
    else
        return tj_print_units(stream, &build->target, &build->units, stage, diag);
    return TJ_OK;
}

tj_status tj_dump(tj_graph *graph, const tj_options *options, tj_stage stage, char **text, tj_diag *diag)
{
    size_t size = 0;
    *text = nullptr;
    FILE *stream = open_memstream(text, &size);
    if (!stream)
        return tj_cannot_run(diag, "out of memory");
    tj_build build = {};
    tj_status status = print_stage(stream, graph, options, stage, &build, diag);
    tj_arena_free(&build.plan.arena);
    bool failed = ferror(stream);
    if ((fclose(stream) != 0 || failed) && status == TJ_OK)
        status = tj_cannot_run(diag, "out of memory");
    if (status != TJ_OK) {
        free(*text);
        *text = nullptr;
    }
    return status;
}
