/* The public functions on contexts, their variables and their profiles. */
#include "lib/context.h"
#include "ir/plan/plan.h"
#include <stdlib.h>
#include <string.h>

/* Each thread's block starts on a page of its own; with guards, it ends against one instead. */
static tj_status make_workers(tj_context *context, tj_diag *diag)
{
    constexpr int PAGE = 4096;
    const tj_program *program = context->program;
    size_t threads = (size_t)program->threads, size = sizeof(tj_worker) + program->scratch_bytes;
    size_t guard = program->guard_scratch ? TJ_GUARD_BYTES : 0;
    size_t room = (size_t)tj_round_up((int64_t)size, guard ? TJ_GUARD_BYTES : PAGE);
    TJ_TRY(tj_pages_new(&context->scratch, threads * (room + guard), "scratch memory", diag));
    context->workers = TJ_NEW(&context->arena, tj_worker *, threads);
    for (size_t i = 0; i < threads; i++) {
        size_t start = i * (room + guard), end = start + room;
        context->workers[i] = (tj_worker *)(context->scratch.bytes + (guard ? end - size : start));
        context->workers[i]->order = INT64_MAX;
        TJ_TRY(tj_pages_guard(&context->scratch, (tj_offsets){&end, guard ? 1 : 0}, diag));
    }
    context->pool = tj_pool_new(program->threads);
    return context->pool ? TJ_OK : tj_cannot_run(diag, "out of memory");
}

static void resolve_addresses(tj_context *context)
{
    const tj_program *program = context->program;
    char *const spaces[] = {[TJ_SPACE_WORKING] = context->working.bytes,
                            [TJ_SPACE_CONSTANT] = program->constants.bytes,
                            [TJ_SPACE_VARIABLE] = context->variables.bytes};
    context->pointers = TJ_NEW(&context->arena, void *, program->address_count);
    for (size_t i = 0; i < program->address_count; i++) {
        const tj_address *address = &program->addresses[i];
        if (address->space < TJ_SPACE_INPUT)
            context->pointers[i] = spaces[address->space] + address->offset;
        else
            TJ_PUSH(&context->arena, context->late, context->late_count, i);
    }
}

static tj_status set_up(tj_context *context, const tj_program *program, tj_diag *diag)
{
    context->program = program;
    TJ_TRY(tj_pages_new(&context->working, program->space_sizes[TJ_SPACE_WORKING], "working memory", diag));
    TJ_TRY(tj_pages_new(&context->variables, program->space_sizes[TJ_SPACE_VARIABLE], "variables", diag));
    TJ_TRY(tj_pages_guard(&context->working, program->guards[TJ_SPACE_WORKING], diag));
    TJ_TRY(tj_pages_guard(&context->variables, program->guards[TJ_SPACE_VARIABLE], diag));
    context->slots = TJ_NEW(&context->arena, tj_slot, program->instruction_count);
    resolve_addresses(context);
    tj_variables_reset(context);
    return make_workers(context, diag);
}

tj_status tj_context_new(const tj_program *program, tj_context **context, tj_diag *diag)
{
    *context = calloc(1, sizeof **context);
    tj_status status = *context ? set_up(*context, program, diag) : tj_cannot_run(diag, "out of memory");
    if (status != TJ_OK) {
        tj_context_free(*context);
        *context = nullptr;
    }
    return status;
}

void tj_context_free(tj_context *context)
{
    if (!context)
        return;
    tj_pool_free(context->pool);
    tj_pages_free(&context->working);
    tj_pages_free(&context->variables);
    tj_pages_free(&context->scratch);
    tj_arena_free(&context->arena);
    free(context);
}

void tj_context_cancel(tj_context *context)
{
    atomic_store(&context->cancelled, true);
}

void tj_context_set_custom(tj_context *context, const char *domain, const char *name,
                           tj_custom_function function, void *user)
{
    for (size_t i = 0; i < context->program->instruction_count; i++) {
        const tj_custom *custom = context->program->instructions[i].custom;
        if (custom && strcmp(custom->call.domain, domain) == 0 && strcmp(custom->call.name, name) == 0)
            context->slots[i] = (tj_slot){function, user};
    }
}

static tj_status check_variable(const tj_context *context, size_t index, tj_diag *diag)
{
    size_t count = context->program->port_counts[TJ_VARIABLE];
    return index < count ? TJ_OK
                         : tj_cannot_run(diag, "there is no variable %zu: the graph has %zu", index, count);
}

tj_status tj_variable_get(const tj_context *context, size_t index, void *buffer, tj_diag *diag)
{
    TJ_TRY(check_variable(context, index, diag));
    const tj_variable *variable = &context->program->variables[index];
    const tj_tensor_info *info = &context->program->ports[TJ_VARIABLE][index];
    if (!variable->initial && !context->variables.bytes[variable->written_offset])
        return tj_cannot_run(diag, "variable %s has no initial value and has not been written", info->name);
    memcpy(buffer, context->variables.bytes + variable->offset, info->size);
    return TJ_OK;
}

tj_status tj_variable_set(tj_context *context, size_t index, const void *buffer, tj_diag *diag)
{
    TJ_TRY(check_variable(context, index, diag));
    const tj_variable *variable = &context->program->variables[index];
    memcpy(context->variables.bytes + variable->offset, buffer,
           context->program->ports[TJ_VARIABLE][index].size);
    if (!variable->initial)
        context->variables.bytes[variable->written_offset] = 1;
    return TJ_OK;
}

void tj_variables_reset(tj_context *context)
{
    const tj_program *program = context->program;
    for (size_t i = 0; i < program->port_counts[TJ_VARIABLE]; i++) {
        const tj_variable *variable = &program->variables[i];
        if (variable->initial)
            memcpy(context->variables.bytes + variable->offset, variable->initial,
                   program->ports[TJ_VARIABLE][i].size);
        else
            context->variables.bytes[variable->written_offset] = 0;
    }
}

void tj_context_profile(tj_context *context, bool on)
{
    context->profiling = on;
}

size_t tj_profile_count(const tj_context *context)
{
    return context->program->instruction_count;
}

tj_step_profile tj_profile_step(const tj_context *context, size_t index)
{
    if (index >= tj_profile_count(context))
        return (tj_step_profile){};
    tj_step_profile profile = context->program->instructions[index].about;
    profile.start_ms = context->slots[index].start_ms;
    profile.ms = context->slots[index].ms;
    return profile;
}
