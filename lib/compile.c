/* From a graph to a program. Modules are compiled and constants packed side by side, on all threads. */
#include "ir/plan/plan.h"
#include "lib/cache/cache.h"
#include "lib/source.h"
#include <stdlib.h>

/* A module costs about as much to set up as a small kernel does to compile. A limit on their size keeps
 * memory flat. */
enum { MIN_COLD_UNITS = 3, MAX_UNITS_PER_MODULE = 64, MAX_THREADS = 1024 };
/* A thread's stack and its heap in glibc, which count against `ulimit -v`; and the memory that earns one. */
enum { THREAD_SPACE = (8 + 64) << 20, MEMORY_PER_THREAD = 512 << 20 };

static int compiling_threads(const tj_program *program)
{
    return (int)tj_min(program->threads, tj_max(1, (int64_t)(tj_machine_memory() / MEMORY_PER_THREAD)));
}

/* All that comes before a look in the cache. */
static tj_status begin_build(tj_graph *graph, const tj_options *options, tj_build *build, tj_diag *diag)
{
    *build = (tj_build){.plan.options = options ? *options : (tj_options){0}};
    tj_plan *plan = &build->plan;
    if (plan->options.threads < 0 || plan->options.threads > MAX_THREADS)
        return tj_cannot_run(diag, "threads is %d, expected 0 to %d", plan->options.threads, MAX_THREADS);
    TJ_TRY(tj_graph_check(graph, plan->options.level, diag));
    TJ_TRY(tj_target_choose(&plan->arena, &plan->options, &build->target, diag));
    plan->machine = build->target.machine;
    plan->options.threads = plan->options.threads ? plan->options.threads : tj_core_count();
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

typedef struct module {
    tj_unit **units;
    size_t count;
    tj_object object;
    tj_status status;
    tj_diag *diag;
} module;

typedef struct jobs {
    const tj_build *build;
    tj_program *program;
    module *modules;
    _Atomic size_t next; /* modules first: they take longest */
} jobs;

/* Deals out either the hot units or the others, which are compiled differently. Modules get smaller towards
 * the end, so that the threads finish together. */
static void deal_units(tj_build *build, bool hot, jobs *j)
{
    tj_arena *arena = &build->plan.arena;
    int64_t left = 0, room = 0, threads = j->program->threads;
    for (size_t i = 0; i < build->units.count; i++)
        left += build->units.all[i]->hot == hot;
    for (size_t i = 0; i < build->units.count; i++) {
        if (build->units.all[i]->hot != hot)
            continue;
        if (!room) {
            room = tj_clamp(left / (2 * threads - 1), hot ? 1 : MIN_COLD_UNITS, MAX_UNITS_PER_MODULE);
            TJ_PUSH(arena, j->modules, j->program->object_count, (module){.diag = tj_diag_new()});
        }
        module *m = &j->modules[j->program->object_count - 1];
        TJ_PUSH(arena, m->units, m->count, build->units.all[i]);
        left--, room--;
    }
}

/* Jobs differ too much to be shared out in ranges, so each thread takes the next until none is left. */
static void do_jobs(const void *job, int thread, int64_t begin, int64_t end)
{
    (void)thread, (void)begin, (void)end;
    jobs *j = *(jobs *const *)job;
    size_t modules = j->program->object_count,
           count = modules + j->build->plan.buffer_counts[TJ_SPACE_CONSTANT];
    for (size_t next = j->next++; next < count; next = j->next++) {
        if (next >= modules) {
            tj_place_constant(j->build->plan.buffers[TJ_SPACE_CONSTANT][next - modules],
                              j->program->constants.bytes);
            continue;
        }
        module *m = &j->modules[next];
        m->status = tj_compile_units(&j->build->target, m->units, m->count, &m->object, m->diag);
    }
}

/* For as many of the largest module as are compiled at once. */
static size_t working_room(const jobs *j)
{
    size_t largest = 0, threads = (size_t)compiling_threads(j->program);
    for (size_t i = 0; j->modules && i < j->program->object_count; i++)
        largest = (size_t)tj_max((int64_t)largest,
                                 (int64_t)tj_module_room(j->modules[i].units, j->modules[i].count));
    return threads * largest + (threads - 1) * THREAD_SPACE;
}

static tj_status generate(tj_build *build, tj_pool *pool, tj_program *program, tj_diag *diag)
{
    size_t constants = build->plan.space_sizes[TJ_SPACE_CONSTANT];
    TJ_TRY(tj_pages_new(&program->constants, constants, "constants", diag));
    jobs j = {build, program};
    deal_units(build, true, &j);
    deal_units(build, false, &j);
    tj_status status = tj_check_room(&build->units, working_room(&j), diag);
    if (status == TJ_OK)
        tj_pool_for(pool, program->object_count > 1 || constants >> 20 ? program->threads : 1, 1, do_jobs,
                    (const void *)&(jobs *){&j}, sizeof(jobs *));
    program->objects = TJ_NEW(&program->arena, tj_object, program->object_count);
    for (size_t i = 0; j.modules && i < program->object_count; i++) {
        module *m = &j.modules[i];
        if (status == TJ_OK && m->status != TJ_OK)
            status = tj_cannot_run(diag, "%s", tj_diag_text(m->diag));
        program->objects[i] =
            (tj_object){tj_arena_copy(&program->arena, m->object.bytes, m->object.size), m->object.size};
        free(m->object.bytes);
        tj_diag_free(m->diag);
    }
    return status;
}

/* Linux grants each allocation that would fit alone, and later kills the process that touches them all. */
static tj_status check_memory(const size_t *space_sizes, double port_bytes, tj_diag *diag)
{
    double needed = port_bytes, present = (double)tj_machine_memory();
    for (tj_space space = TJ_SPACE_WORKING; space < TJ_SPACE_INPUT; space++)
        needed += (double)space_sizes[space];
    return needed <= present
               ? TJ_OK
               : tj_cannot_run(diag, "a run needs %.0f MB of memory, and this process can have %.0f MB",
                               needed / (1 << 20), present / (1 << 20));
}

static tj_status build_program(const tj_graph *graph, tj_build *build, tj_pool *pool, tj_program *program,
                               tj_diag *diag)
{
    TJ_TRY(plan_units(graph, build, diag));
    for (tj_role role = TJ_INPUT; role <= TJ_OUTPUT; role++)
        for (size_t i = 0; i < build->plan.port_counts[role]; i++)
            program->port_bytes += (double)tj_buffer_bytes(build->plan.ports[role][i].buffer);
    TJ_TRY(check_memory(build->plan.space_sizes, program->port_bytes, diag));
    TJ_TRY(generate(build, pool, program, diag));
    return tj_schedule(build, program, diag);
}

static tj_status find_or_build(const tj_graph *graph, tj_build *build, tj_pool *pool, tj_program *program,
                               tj_diag *diag)
{
    tj_cache cache;
    if (!build->plan.options.cache || !tj_cache_open(&cache, graph, build, pool))
        return build_program(graph, build, pool, program, diag);
    tj_status status = TJ_OK;
    if (tj_source_has_changed(graph->source) || !tj_cache_load(&cache, pool, program)) {
        status = build_program(graph, build, pool, program, diag);
        if (status == TJ_OK && !tj_source_has_changed(graph->source))
            tj_cache_store(&cache, pool, program);
    } else {
        status = check_memory(program->space_sizes, program->port_bytes, diag);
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
    tj_pool *pool = tj_pool_new(compiling_threads(program));
    tj_status status =
        pool ? find_or_build(graph, build, pool, program, diag) : tj_cannot_run(diag, "out of memory");
    tj_pool_free(pool);
    TJ_TRY(status);
    TJ_TRY(tj_pages_guard(&program->constants, program->guards[TJ_SPACE_CONSTANT], diag));
    return tj_program_link(program, build->plan.options.symbols, diag);
}

tj_status tj_compile(tj_graph *graph, const tj_options *options, tj_program **program, tj_diag *diag)
{
    tj_build build = {0};
    *program = calloc(1, sizeof **program);
    tj_status status =
        *program ? compile(graph, options, &build, *program, diag) : tj_cannot_run(diag, "out of memory");
    tj_arena_free(&build.plan.arena);
    if (status != TJ_OK) {
        tj_program_free(*program);
        *program = NULL;
    }
    return status;
}
