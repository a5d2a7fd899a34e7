/* Steps through a program's schedule. */
#include "lib/context.h"
#include <string.h>

static const char *value_text(tj_arena *arena, const tj_complaint *complaint, const tj_worker *fault,
                              int which)
{
    tj_scalar value = {.i = fault->values[which]};
    return complaint->real[which] ? tj_format(arena, "%.9g", value.f)
                                  : tj_format(arena, "%lld", (long long)value.i);
}

/* Such as "element 9 [1, 4]: ". */
static const char *element_text(tj_arena *arena, const tj_shape *shape, int64_t element)
{
    if (shape->rank < 2)
        return shape->rank < 0 ? "" : tj_format(arena, "element %lld: ", (long long)element);
    tj_shape position = *shape;
    for (int i = 0; i < shape->rank; i++)
        position.dims[i] = element / tj_shape_step(shape, i) % shape->dims[i];
    return tj_format(arena, "element %lld %s: ", (long long)element, tj_shape_text(arena, &position));
}

static tj_status complain(const tj_complaint *complaint, const tj_worker *fault, tj_diag *diag)
{
    tj_arena arena = {};
    int64_t element = fault->order & ((INT64_C(1) << TJ_ELEMENT_BITS) - 1);
    const char *text = element_text(&arena, &complaint->shape, element), *rest = complaint->text;
    for (const char *gap = strchr(rest, '{'); gap; gap = strchr(rest, '{')) {
        const char *value = value_text(&arena, complaint, fault, gap[1] == '1');
        text = tj_format(&arena, "%s%.*s%s", text, (int)(gap - rest), rest, value);
        rest = gap + strlen("{0}");
    }
    tj_report(diag, complaint->status, &complaint->origin, complaint->rule, "%s%s", text, rest);
    tj_arena_free(&arena);
    return complaint->status;
}

/* The lowest fault wins, so the report does not depend on how the work was shared. */
static tj_status collect_faults(tj_context *context, const tj_instruction *instruction, tj_diag *diag)
{
    tj_worker lowest = {.order = INT64_MAX};
    for (int i = 0; i < context->program->threads; i++) {
        tj_worker *worker = context->workers[i];
        if (worker->order == INT64_MAX)
            continue;
        lowest = worker->order < lowest.order ? *worker : lowest;
        worker->order = INT64_MAX;
    }
    return lowest.order == INT64_MAX ? TJ_OK
                                     : complain(&instruction->complaints[lowest.check], &lowest, diag);
}

typedef struct launch {
    tj_kernel_function *function;
    void *const *arguments;
    tj_worker *const *workers;
    int64_t epoch;
} launch;

static void run_tasks(const void *job, int thread, int64_t begin, int64_t end)
{
    const launch *l = job;
    tj_worker *worker = l->workers[thread];
    if (worker->epoch != l->epoch) {
        worker->memo = -1;
        worker->epoch = l->epoch;
    }
    l->function(l->arguments, begin, end, worker);
}

static tj_status run_kernel(tj_context *context, const tj_instruction *instruction, tj_diag *diag)
{
    launch l = {instruction->function, context->pointers + instruction->first_address, context->workers,
                ++context->epoch};
    int64_t grain = context->pace.eager ? instruction->eager_grain : instruction->grain;
    tj_pool_for(context->pool, instruction->tasks, grain, run_tasks, &l, sizeof l);
    return instruction->complaint_count ? collect_faults(context, instruction, diag) : TJ_OK;
}

static tj_status run_custom(tj_context *context, const tj_instruction *instruction, const tj_slot *slot,
                            tj_diag *diag)
{
    const tj_custom *custom = instruction->custom;
    tj_custom_call call = custom->call;
    if (!slot->custom)
        return tj_report(diag, TJ_CANNOT_RUN, &custom->origin, nullptr,
                         "no function is registered for \"%s\" of domain \"%s\"", call.name, call.domain);
    call.inputs = (const void *const *)(context->pointers + instruction->first_address);
    call.outputs = context->pointers + instruction->first_address + call.input_count;
    tj_status status = slot->custom(&call, slot->user);
    if (status != TJ_OK)
        return tj_report(diag, status, &custom->origin, nullptr, "the function for \"%s\" failed", call.name);
    return TJ_OK;
}

static tj_status step(tj_context *context, size_t *next, tj_diag *diag)
{
    size_t index = (*next)++;
    const tj_instruction *instruction = &context->program->instructions[index];
    if (instruction->kind == TJ_STEP_KERNEL)
        return run_kernel(context, instruction, diag);
    if (instruction->kind == TJ_STEP_CUSTOM)
        return run_custom(context, instruction, &context->slots[index], diag);
    if (instruction->kind == TJ_STEP_JUMP || !*(const char *)context->pointers[instruction->first_address])
        *next = instruction->target;
    return TJ_OK;
}

/* A step in a loop is given the time of all its turns. */
static tj_status timed_step(tj_context *context, size_t *next, int64_t run_start, tj_diag *diag)
{
    tj_slot *slot = &context->slots[*next];
    int64_t start = tj_now_ns();
    tj_status status = step(context, next, diag);
    if (slot->ms == 0)
        slot->start_ms = (double)(start - run_start) / 1e6;
    slot->ms += (double)(tj_now_ns() - start) / 1e6;
    return status;
}

static tj_status bind_buffers(tj_context *context, const void *const *inputs, void *const *outputs,
                              tj_diag *diag)
{
    const tj_program *program = context->program;
    for (size_t i = 0; i < context->late_count; i++) {
        const tj_address *address = &program->addresses[context->late[i]];
        bool is_input = address->space == TJ_SPACE_INPUT;
        void *const *buffers = is_input ? (void *const *)inputs : outputs;
        if (!buffers || !buffers[address->port])
            return tj_cannot_run(diag, "the buffer for %s is NULL",
                                 program->ports[is_input ? TJ_INPUT : TJ_OUTPUT][address->port].name);
        context->pointers[context->late[i]] = (char *)buffers[address->port] + address->offset;
    }
    return TJ_OK;
}

tj_status tj_run(tj_context *context, const void *const *inputs, void *const *outputs, tj_diag *diag)
{
    size_t count = context->program->instruction_count;
    TJ_TRY(bind_buffers(context, inputs, outputs, diag));
    for (size_t i = 0; context->profiling && i < count; i++)
        context->slots[i].start_ms = context->slots[i].ms = 0;
    int64_t start = context->profiling ? tj_now_ns() : 0;
    tj_pace_begin(&context->pace);
    for (size_t next = 0; next < count;) {
        if (atomic_load(&context->cancelled) && atomic_exchange(&context->cancelled, false))
            return tj_cannot_run(diag, "the run was cancelled");
        TJ_TRY(context->profiling ? timed_step(context, &next, start, diag) : step(context, &next, diag));
    }
    tj_pace_end(&context->pace);
    return TJ_OK;
}
