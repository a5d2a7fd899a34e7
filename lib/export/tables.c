/* A program as the tables that an object's entry points interpret (jit/entry/entry.h). */
#include "lib/export/export.h"

typedef struct builder {
    tj_arena *arena;
    tj_diag *wording;
    tj_entry_fault *faults;
    char *messages;
    size_t fault_count, message_bytes;
    tj_map units_by_symbol;
    int64_t custom_count;
} builder;

#define SET_TABLE(to, table, rows, count) \
    ((to)->tables[table].bytes = (rows), (to)->tables[table].size = (count) * sizeof *(rows))

static void add_fault(builder *b, const tj_complaint *complaint, const tj_origin *origin)
{
    tj_entry_fault fault = {.status = complaint->status,
                            .op_index = origin ? origin->index : -1,
                            .message = (int64_t)b->message_bytes,
                            .has_element = complaint->shape.rank >= 0,
                            .real = {complaint->real[0], complaint->real[1]}};
    TJ_PUSH(b->arena, b->faults, b->fault_count, fault);
    tj_diag_clear(b->wording);
    tj_report(b->wording, complaint->status, origin, complaint->rule, "%s", complaint->text);
    const char *text = tj_diag_text(b->wording);
    for (size_t i = 0, length = strlen(text); i <= length; i++)
        TJ_PUSH(b->arena, b->messages, b->message_bytes, text[i]);
}

static void add_refusal(builder *b, const tj_origin *origin, const char *text)
{
    add_fault(b, &(tj_complaint){.status = TJ_CANNOT_RUN, .text = text, .shape.rank = -1}, origin);
}

static void **unit_slot(builder *b, const char *symbol)
{
    return tj_map_slot(b->arena, &b->units_by_symbol, symbol, strlen(symbol));
}

/* Adds the step's faults too. */
static tj_entry_step make_step(builder *b, const tj_units *units, const tj_instruction *in)
{
    tj_entry_step step = {.kind = in->kind,
                          .first_address = (int64_t)in->first_address,
                          .address_count = (int64_t)in->address_count,
                          .target = (int64_t)in->target,
                          .tasks = in->tasks,
                          .grain = in->grain,
                          .first_fault = (int64_t)b->fault_count,
                          .fault_count = (int64_t)in->complaint_count};
    for (size_t i = 0; i < in->complaint_count; i++)
        add_fault(b, &in->complaints[i], &in->complaints[i].origin);
    if (in->kind == TJ_STEP_KERNEL)
        step.target = (tj_unit **)*unit_slot(b, in->about.name) - units->all;
    if (in->kind == TJ_STEP_CUSTOM) {
        const tj_custom_call *call = &in->custom->call;
        step.target = b->custom_count++;
        add_refusal(b, &in->custom->origin,
                    tj_format(b->arena,
                              "the host's function for \"%s\" of domain \"%s\" is missing or failed",
                              call->name, call->domain));
    }
    return step;
}

static void add_steps(builder *b, const tj_units *units, const tj_program *program, tj_entry_tables *tables)
{
    for (size_t i = 0; i < units->count; i++)
        *unit_slot(b, units->all[i]->symbol) = (void *)&units->all[i];
    size_t count = program->instruction_count;
    tj_entry_step *steps = TJ_NEW(b->arena, tj_entry_step, count + 1);
    for (size_t i = 0; i < count; i++)
        steps[i] = make_step(b, units, &program->instructions[i]);
    steps[count].kind = TJ_ENTRY_END;
    SET_TABLE(tables, TJ_TABLE_STEPS, steps, count + 1);
}

static int64_t aligned(size_t size)
{
    return tj_round_up((int64_t)size, TJ_ENTRY_ALIGNMENT);
}

static void lay_out_memory(const tj_program *program, tj_entry_tables *tables)
{
    int64_t pointers = 0;
    for (size_t i = 0; i < program->instruction_count; i++)
        pointers = tj_max(pointers, (int64_t)program->instructions[i].address_count);
    tables->variables_at = aligned(sizeof(tj_entry_state) + (size_t)pointers * sizeof(int64_t));
    tables->working_at = tables->variables_at + aligned(program->space_sizes[TJ_SPACE_VARIABLE]);
    tables->workers_at = tables->working_at + aligned(program->space_sizes[TJ_SPACE_WORKING]);
    tables->worker_bytes = aligned(sizeof(tj_worker) + program->scratch_bytes);
}

static void add_addresses(tj_program *program, tj_entry_tables *tables)
{
    const tj_entry_address starts[] = {
        [TJ_SPACE_WORKING] = {TJ_LIST_OWN, TJ_OWN_MEMORY, tables->working_at},
        [TJ_SPACE_CONSTANT] = {TJ_LIST_OWN, TJ_OWN_CONSTANTS},
        [TJ_SPACE_VARIABLE] = {TJ_LIST_OWN, TJ_OWN_MEMORY, tables->variables_at},
        [TJ_SPACE_INPUT] = {TJ_LIST_INPUTS},
        [TJ_SPACE_OUTPUT] = {TJ_LIST_OUTPUTS}};
    tj_entry_address *addresses = TJ_NEW(&program->arena, tj_entry_address, program->address_count);
    for (size_t i = 0; i < program->address_count; i++) {
        addresses[i] = starts[program->addresses[i].space];
        addresses[i].index += (int64_t)program->addresses[i].port;
        addresses[i].offset += (int64_t)program->addresses[i].offset;
    }
    SET_TABLE(tables, TJ_TABLE_ADDRESSES, addresses, program->address_count);
}

static tj_status add_variables(tj_program *program, tj_entry_tables *tables, tj_diag *diag)
{
    size_t count = program->port_counts[TJ_VARIABLE], size = program->space_sizes[TJ_SPACE_VARIABLE];
    tj_entry_variable *variables = TJ_NEW(&program->arena, tj_entry_variable, count);
    char *initial = tj_arena_try(&program->arena, size);
    if (!initial)
        return tj_cannot_run(diag, "there is not enough memory for the variables");
    for (size_t i = 0; i < count; i++) {
        const tj_variable *variable = &program->variables[i];
        variables[i].value = tables->variables_at + (int64_t)variable->offset;
        variables[i].written = variable->initial ? (int64_t)offsetof(tj_entry_state, always_written)
                                                 : tables->variables_at + (int64_t)variable->written_offset;
        if (variable->initial)
            memcpy(initial + variable->offset, variable->initial, program->ports[TJ_VARIABLE][i].size);
    }
    SET_TABLE(tables, TJ_TABLE_VARIABLES, variables, count);
    SET_TABLE(tables, TJ_TABLE_INITIAL_VALUES, initial, size);
    return TJ_OK;
}

static tj_status add_constants(const tj_plan *plan, tj_program *program, tj_entry_tables *tables,
                               tj_diag *diag)
{
    size_t size = plan->space_sizes[TJ_SPACE_CONSTANT];
    TJ_TRY(tj_pages_new(&program->constants, size, "constants", diag));
    for (size_t i = 0; i < plan->buffer_counts[TJ_SPACE_CONSTANT]; i++)
        tj_place_constant(plan->buffers[TJ_SPACE_CONSTANT][i], program->constants.bytes);
    SET_TABLE(tables, TJ_TABLE_CONSTANTS, program->constants.bytes, size);
    return TJ_OK;
}

tj_status tj_export_tables(const tj_build *build, tj_program *program, tj_entry_tables *tables, tj_diag *diag)
{
    builder b = {&program->arena, tj_diag_new()};
    if (!b.wording)
        return tj_cannot_run(diag, "out of memory");
    /* The first fault is TJ_FAULT_UNREADY. */
    add_refusal(&b, nullptr,
                tj_format(b.arena, "%s_init has not succeeded; the code needs a CPU like %s", tables->name,
                          build->target.tune));
    add_steps(&b, &build->units, program, tables);
    tj_diag_free(b.wording);
    SET_TABLE(tables, TJ_TABLE_FAULTS, b.faults, b.fault_count);
    SET_TABLE(tables, TJ_TABLE_MESSAGES, b.messages, b.message_bytes);
    lay_out_memory(program, tables);
    add_addresses(program, tables);
    TJ_TRY(add_variables(program, tables, diag));
    return add_constants(&build->plan, program, tables, diag);
}
