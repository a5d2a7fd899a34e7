#include "ir/passes/passes.h"
#include <string.h>

/* Without these, one long name in every message would make a report grow as the square of its file. */
constexpr int MAX_WORDED = 1000;
constexpr int MAX_TEXT = 4000;

void tj_add_fault(tj_arena *arena, tj_faults *faults, tj_fault fault, const char *format, va_list arguments)
{
    if (faults->worded[fault.status] < MAX_WORDED) {
        faults->worded[fault.status]++;
        tj_arena whole = {};
        const char *text = tj_abridged(&whole, tj_vformat(&whole, format, arguments), MAX_TEXT);
        fault.text = tj_format(arena, "%s", text);
        tj_arena_free(&whole);
    }
    TJ_PUSH(arena, faults->at, faults->count, fault);
}

static tj_status report(const tj_fault *fault, tj_diag *diag)
{
    return tj_report(diag, fault->status, fault->origin, fault->rule, "%s", fault->text);
}

static tj_status report_all(const tj_faults *faults, tj_diag *diag)
{
    static const tj_status precedence[] = {TJ_ERROR, TJ_UNPREDICTABLE, TJ_CANNOT_RUN};
    tj_status verdict = TJ_OK;
    for (size_t kind = 0; kind < TJ_COUNT(precedence); kind++) {
        size_t unworded = 0;
        for (size_t i = 0; i < faults->count; i++) {
            if (faults->at[i].status != precedence[kind])
                continue;
            verdict = verdict == TJ_OK ? precedence[kind] : verdict;
            if (faults->at[i].text)
                report(&faults->at[i], diag);
            else
                unworded++;
        }
        if (unworded)
            tj_report(diag, precedence[kind], nullptr, nullptr, "%zu more faults are not listed", unworded);
    }
    return verdict;
}

static tj_status require_input_shapes(const tj_graph *graph, tj_arena *arena, tj_diag *diag)
{
    for (size_t i = 0; i < graph->main->input_count; i++) {
        const tj_tensor *input = graph->main->inputs[i];
        if (!tj_shape_is_known(input))
            return tj_cannot_run(diag, "input %s is %s: its shape must be given", input->name,
                                 tj_tensor_shape_text(arena, input));
    }
    return TJ_OK;
}

static tj_status check(tj_graph *graph, tj_level level, tj_arena *arena, tj_diag *diag)
{
    if (graph->state == TJ_GRAPH_READ) {
        tj_pass_isolate_variables(graph);
        TJ_TRY(tj_check_graph_limits(graph, diag));
        graph->state = tj_pass_link(graph) ? TJ_GRAPH_LINKED : TJ_GRAPH_TANGLED;
    }
    if (graph->state == TJ_GRAPH_TANGLED)
        return report_all(&graph->structure_faults, diag);
    TJ_TRY(require_input_shapes(graph, arena, diag));
    tj_faults faults = {};
    memcpy(faults.worded, graph->structure_faults.worded, sizeof faults.worded);
    for (size_t i = 0; i < graph->structure_faults.count; i++)
        TJ_PUSH(arena, faults.at, faults.count, graph->structure_faults.at[i]);
    tj_pass_check(graph, level, arena, &faults);
    TJ_TRY(report_all(&faults, diag));
    tj_pass_upgrade(graph);
    graph->state = TJ_GRAPH_UPGRADED;
    return TJ_OK;
}

tj_status tj_check_and_upgrade(tj_graph *graph, tj_level level, tj_diag *diag)
{
    if (graph->state == TJ_GRAPH_UPGRADED)
        return level == TJ_LEVEL_8K && graph->usage.beyond_8k.text ? report(&graph->usage.beyond_8k, diag)
                                                                   : TJ_OK;
    tj_arena arena = {};
    tj_status status = check(graph, level, &arena, diag);
    tj_arena_free(&arena);
    return status;
}

bool tj_shape_is_known(const tj_tensor *tensor)
{
    for (int i = 0; i < tensor->shape.rank; i++)
        if (tensor->shape.dims[i] == -1)
            return false;
    return !tensor->unranked;
}
