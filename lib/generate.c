/* A plan's code and constants. Modules are compiled and constants packed side by side, on all threads. */
#include "lib/program.h"
#include <stdlib.h>
#include <string.h>

/* A module costs about as much to set up as a small kernel does to compile. A limit on their size keeps
 * memory flat. */
constexpr int MIN_COLD_UNITS = 3;
constexpr int MAX_UNITS_PER_MODULE = 64;
/* A thread's stack and its heap in glibc, which count against `ulimit -v`; and the memory that earns one. */
constexpr int THREAD_SPACE = (8 + 64) << 20;
constexpr int MEMORY_PER_THREAD = 512 << 20;

int tj_compiling_threads(const tj_program *program)
{
    return (int)tj_min(program->threads, tj_max(1, (int64_t)(tj_machine_memory() / MEMORY_PER_THREAD)));
}

void tj_place_constant(const tj_buffer *buffer, char *blob)
{
    if (buffer->make)
        buffer->make(buffer, blob + buffer->place);
    else
        memcpy(blob + buffer->place, buffer->data, tj_buffer_bytes(buffer));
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
    size_t module_count;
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
            TJ_PUSH(arena, j->modules, j->module_count, (module){.diag = tj_diag_new()});
        }
        module *m = &j->modules[j->module_count - 1];
        TJ_PUSH(arena, m->units, m->count, build->units.all[i]);
        left--;
        room--;
    }
}

/* Jobs differ too much to be shared out in ranges, so each thread takes the next until none is left. */
static void do_jobs(const void *job, int, int64_t, int64_t)
{
    jobs *j = *(jobs *const *)job;
    const tj_plan *plan = &j->build->plan;
    size_t count = j->module_count + plan->buffer_counts[TJ_SPACE_CONSTANT];
    for (size_t next = j->next++; next < count; next = j->next++) {
        if (next < j->module_count) {
            module *m = &j->modules[next];
            m->status = tj_compile_units(&j->build->target, m->units, m->count, &m->object, m->diag);
        } else {
            tj_place_constant(plan->buffers[TJ_SPACE_CONSTANT][next - j->module_count],
                              j->program->constants.bytes);
        }
    }
}

/* For as many of the largest module as are compiled at once. */
static size_t working_room(const jobs *j)
{
    size_t largest = 0, threads = (size_t)tj_compiling_threads(j->program);
    for (size_t i = 0; i < j->module_count; i++) {
        size_t room = tj_module_room(j->modules[i].units, j->modules[i].count);
        largest = room > largest ? room : largest;
    }
    return threads * largest + (threads - 1) * THREAD_SPACE;
}

/* Moves the objects into the program. The first failure is the one reported, starting with `status`. */
static tj_status collect_objects(const jobs *j, tj_status status, tj_diag *diag)
{
    tj_program *program = j->program;
    program->objects = TJ_NEW(&program->arena, tj_object, j->module_count);
    program->object_count = j->module_count;
    for (size_t i = 0; i < j->module_count; i++) {
        const module *m = &j->modules[i];
        if (status == TJ_OK && m->status != TJ_OK)
            status = tj_cannot_run(diag, "%s", tj_diag_text(m->diag));
        program->objects[i] =
            (tj_object){tj_arena_copy(&program->arena, m->object.bytes, m->object.size), m->object.size};
        free(m->object.bytes);
        tj_diag_free(m->diag);
    }
    return status;
}

tj_status tj_generate(tj_build *build, tj_pool *pool, tj_program *program, tj_diag *diag)
{
    constexpr int CONSTANTS_WORTH_THREADS = 1 << 20;
    size_t constants = build->plan.space_sizes[TJ_SPACE_CONSTANT];
    TJ_TRY(tj_pages_new(&program->constants, constants, "constants", diag));
    jobs j = {build, program};
    deal_units(build, true, &j);
    deal_units(build, false, &j);
    tj_status status = tj_check_room(&build->units, working_room(&j), diag);
    if (status == TJ_OK) {
        bool shares = j.module_count > 1 || constants >= CONSTANTS_WORTH_THREADS;
        jobs *job = &j;
        tj_pool_for(pool, shares ? program->threads : 1, 1, do_jobs, (const void *)&job, sizeof job);
    }
    return collect_objects(&j, status, diag);
}
