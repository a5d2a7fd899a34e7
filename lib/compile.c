/* From a graph to a program: check, look in the cache, plan, generate, schedule and link. */
#include "ir/plan/plan.h"
#include "lib/cache/cache.h"
#include "lib/source.h"
#include <stdlib.h>

constexpr int MAX_THREADS = 1024;

/* All that comes before a look in the cache. */
static tj_status begin_build(tj_graph *graph, const tj_options *options, tj_build *build, tj_diag *diag)
{
    *build = (tj_build){.plan.options = options ? *options : (tj_options){}};
    tj_plan *plan = &build->plan;
    if (plan->options.threads < 0 || plan->options.threads > MAX_THREADS)
        return tj_cannot_run(diag, "threads is %d, expected 0 to %d", plan->options.threads, MAX_THREADS);
    TJ_TRY(tj_graph_check(graph, plan->options.level, diag));
    TJ_TRY(tj_target_choose(&plan->arena, &plan->options, &build->target, diag));
    plan->machine = build->target.machine;
    if (!plan->options.threads)
        plan->options.threads = tj_core_count();
    return TJ_OK;
}

static tj_status plan_units(const tj_graph *graph, tj_build *build, tj_diag *diag)
{
    TJ_TRY(tj_plan_graph(graph, &build->plan, diag));
    build->units = tj_find_units(&build->plan);
    return TJ_OK;
}

tj_status tj_build_plan(tj_graph *graph, const tj_options *options, tj_build *build, tj_diag *diag)
{
    TJ_TRY(begin_build(graph, options, build, diag));
    return plan_units(graph, build, diag);
}

/* Linux grants each allocation that would fit alone, and later kills the process that touches them all. */
static tj_status check_memory(const size_t *space_sizes, double port_bytes, tj_diag *diag)
{
    double needed = port_bytes, present = (double)tj_machine_memory();
    for (tj_space space = TJ_SPACE_WORKING; space < TJ_SPACE_INPUT; space++)
        needed += (double)space_sizes[space];
    if (needed > present)
        return tj_cannot_run(diag, "a run needs %.0f MB of memory, and this process can have %.0f MB",
                             needed / (1 << 20), present / (1 << 20));
    return TJ_OK;
}

static tj_status build_program(const tj_graph *graph, tj_build *build, tj_pool *pool, tj_program *program,
                               tj_diag *diag)
{
    TJ_TRY(plan_units(graph, build, diag));
    for (tj_role role = TJ_INPUT; role <= TJ_OUTPUT; role++)
        for (size_t i = 0; i < build->plan.port_counts[role]; i++)
            program->port_bytes += (double)tj_buffer_bytes(build->plan.ports[role][i].buffer);
    TJ_TRY(check_memory(build->plan.space_sizes, program->port_bytes, diag));
    TJ_TRY(tj_generate(build, pool, program, diag));
    return tj_schedule(build, program, diag);
}

static tj_status find_or_build(const tj_graph *graph, tj_build *build, tj_pool *pool, tj_program *program,
                               tj_diag *diag)
{
    tj_cache cache;
    if (!build->plan.options.cache || !tj_cache_open(&cache, graph, build, pool))
        return build_program(graph, build, pool, program, diag);
    tj_status status;
    if (!tj_source_has_changed(graph->source) && tj_cache_load(&cache, pool, program)) {
        status = check_memory(program->space_sizes, program->port_bytes, diag);
    } else {
        status = build_program(graph, build, pool, program, diag);
        if (status == TJ_OK && !tj_source_has_changed(graph->source))
            tj_cache_store(&cache, pool, program);
    }
    tj_cache_close(&cache);
    return status;
}

static tj_status compile(tj_graph *graph, const tj_options *options, tj_build *build, tj_program *program,
                         tj_diag *diag)
{
    TJ_TRY(begin_build(graph, options, build, diag));
    if (!build->target.runs_here)
        return tj_cannot_run(diag, "this machine cannot run code for %s on %s", build->target.tune,
                             build->target.triple);
    program->threads = build->plan.options.threads;
    tj_pool *pool = tj_pool_new(tj_compiling_threads(program));
    tj_status status =
        pool ? find_or_build(graph, build, pool, program, diag) : tj_cannot_run(diag, "out of memory");
    tj_pool_free(pool);
    TJ_TRY(status);
    TJ_TRY(tj_pages_guard(&program->constants, program->guards[TJ_SPACE_CONSTANT], diag));
    return tj_program_link(program, build->plan.options.symbols, diag);
}

tj_status tj_compile(tj_graph *graph, const tj_options *options, tj_program **program, tj_diag *diag)
{
    tj_build build = {};
    *program = calloc(1, sizeof **program);
    tj_status status =
        *program ? compile(graph, options, &build, *program, diag) : tj_cannot_run(diag, "out of memory");
    tj_arena_free(&build.plan.arena);
    if (status != TJ_OK) {
        tj_program_free(*program);
        *program = nullptr;
    }
    return status;
}
