/* Copies what a run needs out of a plan, which can then be freed. */
#include "ir/build.h"
#include "ir/plan/plan.h"
#include "lib/program.h"
#include <string.h>

/* Operations worth a thread's while: about half a microsecond's. */
constexpr double grain_work = 60e3;
/* The operations of a kernel that is not worth sharing out, and of one that always is. */
constexpr double small_work = 100e3;
constexpr double large_work = 2e6;
/* Those of one that is shared out while trial runs show that it pays (pace.h). */
constexpr double least_eager_work = 25e3;

static const char *keep(tj_arena *arena, const char *text)
{
    return text ? tj_arena_string(arena, text, strlen(text)) : nullptr;
}

static tj_origin keep_origin(tj_arena *arena, const tj_origin *origin)
{
    return (tj_origin){origin->index, keep(arena, origin->name), keep(arena, origin->block),
                       keep(arena, origin->tensor), keep(arena, origin->location)};
}

static tj_tensor_info keep_info(tj_arena *arena, const tj_tensor *tensor)
{
    tj_tensor_info info = tj_tensor_describe(tensor);
    info.name = keep(arena, info.name);
    return info;
}

static const tj_tensor_info *keep_infos(tj_arena *arena, tj_tensor *const *tensors, size_t count)
{
    tj_tensor_info *infos = TJ_NEW(arena, tj_tensor_info, count);
    for (size_t i = 0; i < count; i++)
        infos[i] = keep_info(arena, tensors[i]);
    return infos;
}

static const tj_custom *keep_custom(tj_arena *arena, const tj_op *op)
{
    const tj_attrs *attrs = &op->attrs;
    tj_custom_call call = {.domain = keep(arena, attrs->custom_domain ? attrs->custom_domain : ""),
                           .name = keep(arena, attrs->custom_name ? attrs->custom_name : ""),
                           .attributes = tj_arena_copy(arena, attrs->custom_data, attrs->custom_size),
                           .attributes_size = attrs->custom_size,
                           .input_count = op->input_count,
                           .output_count = op->output_count,
                           .input_info = keep_infos(arena, op->inputs, op->input_count),
                           .output_info = keep_infos(arena, op->outputs, op->output_count)};
    tj_custom custom = {keep_origin(arena, &op->origin), call};
    return tj_arena_copy(arena, &custom, sizeof custom);
}

static const tj_complaint *keep_complaints(tj_arena *arena, const tj_kernel *kernel)
{
    tj_complaint *complaints = TJ_NEW(arena, tj_complaint, kernel->check_count);
    for (size_t i = 0; i < kernel->check_count; i++) {
        const tj_check *check = &kernel->checks[i];
        complaints[i] =
            (tj_complaint){keep_origin(arena, &check->op->origin),
                           check->status,
                           keep(arena, check->rule),
                           keep(arena, check->text),
                           {tj_is_real(check->values[0]->type), tj_is_real(check->values[1]->type)},
                           check->shape ? *check->shape : (tj_shape){.rank = -1}};
    }
    return complaints;
}

/* Data that changes cores costs more than a small kernel does. So where kernels are small on the whole only
 * a large one is shared out; but once the data is spread over the cores, even a small one is. */
static double least_shared_work(const tj_plan *plan)
{
    double total = 0, kernels = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].kernel) {
            total += tj_kernel_work(plan->steps[i].kernel);
            kernels++;
        }
    }
    return total > kernels * large_work / 2 ? small_work : large_work;
}

/* A grain of all of a kernel's tasks keeps it on one thread. */
static void set_grains(tj_instruction *instruction, double work, double least_shared,
                       const tj_options *options)
{
    int64_t all = instruction->tasks, worthwhile = (int64_t)(grain_work / work * (double)all) + 1;
    if (options->full_effort)
        instruction->grain = 1;
    else
        instruction->grain = work < least_shared ? all : worthwhile;
    instruction->eager_grain = instruction->grain;
    if (work >= least_eager_work)
        instruction->eager_grain =
            tj_min(instruction->grain, tj_min(worthwhile, tj_ceil_div(all, options->threads)));
}

static void describe_kernel(const tj_step *step, const tj_unit *unit, tj_program *program,
                            tj_instruction *instruction)
{
    tj_arena *arena = &program->arena;
    const tj_kernel *kernel = step->kernel;
    instruction->tasks = unit->tasks;
    instruction->complaints = keep_complaints(arena, kernel);
    instruction->complaint_count = kernel->check_count;
    instruction->about = (tj_step_profile){.name = keep(arena, unit->symbol),
                                           .operators = keep(arena, tj_kernel_operators(arena, kernel)),
                                           .method = tj_kernel_method(arena, kernel),
                                           .macs = kernel->macs,
                                           .mac_type = kernel->mac_type};
    for (size_t i = 0; i < step->argument_count; i++)
        instruction->about.bytes += (int64_t)tj_buffer_bytes(step->arguments[i].buffer);
    program->scratch_bytes = (size_t)tj_max((int64_t)program->scratch_bytes, unit->scratch_bytes);
}

static tj_address address_of(const tj_argument *argument)
{
    const tj_buffer *buffer = argument->buffer;
    size_t offset = (size_t)argument->offset * tj_type_size(buffer->type);
    if (buffer->space < TJ_SPACE_INPUT)
        return (tj_address){buffer->space, .offset = buffer->place + offset};
    return (tj_address){buffer->space, .port = buffer->place, .offset = offset};
}

static void add_instruction(const tj_build *build, size_t index, double least_shared, tj_program *program)
{
    const tj_step *step = &build->plan.steps[index];
    tj_instruction instruction = {step->kind, .first_address = program->address_count,
                                  .address_count = step->argument_count, .target = step->target};
    instruction.about =
        (tj_step_profile){.name = "", .operators = step->op ? "CUSTOM" : "jump", .method = ""};
    for (size_t i = 0; i < step->argument_count; i++)
        TJ_PUSH(&program->arena, program->addresses, program->address_count, address_of(&step->arguments[i]));
    if (step->kernel) {
        describe_kernel(step, build->units.of_step[index], program, &instruction);
        set_grains(&instruction, tj_kernel_work(step->kernel), least_shared, &build->plan.options);
    }
    if (step->op)
        instruction.custom = keep_custom(&program->arena, step->op);
    TJ_PUSH(&program->arena, program->instructions, program->instruction_count, instruction);
}

/* Idle steps are left out, so jumps need new targets. */
static void add_instructions(const tj_build *build, tj_program *program)
{
    const tj_plan *plan = &build->plan;
    tj_arena temporary = {};
    size_t *moved = TJ_NEW(&temporary, size_t, plan->step_count + 1);
    double least_shared = least_shared_work(plan);
    for (size_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].kind != TJ_STEP_KERNEL || plan->steps[i].kernel)
            add_instruction(build, i, least_shared, program);
        moved[i + 1] = program->instruction_count;
    }
    for (size_t i = 0; i < program->instruction_count; i++)
        program->instructions[i].target = moved[program->instructions[i].target];
    tj_arena_free(&temporary);
}

static tj_status add_ports(const tj_plan *plan, tj_program *program, tj_diag *diag)
{
    tj_arena *arena = &program->arena;
    for (tj_role role = TJ_INPUT; role <= TJ_VARIABLE; role++)
        for (size_t i = 0; i < plan->port_counts[role]; i++)
            TJ_PUSH(arena, program->ports[role], program->port_counts[role],
                    keep_info(arena, plan->ports[role][i].tensor));
    program->variables = TJ_NEW(arena, tj_variable, plan->port_counts[TJ_VARIABLE]);
    for (size_t i = 0; i < plan->port_counts[TJ_VARIABLE]; i++) {
        const tj_port *port = &plan->ports[TJ_VARIABLE][i];
        program->variables[i] = (tj_variable){.offset = port->buffer->place,
                                              .written_offset = port->written ? port->written->place : 0};
        if (!port->tensor->data)
            continue;
        void *initial = tj_arena_try(arena, tj_buffer_bytes(port->buffer));
        if (!initial)
            return tj_cannot_run(diag, "there is not enough memory for variable %s", port->tensor->name);
        program->variables[i].initial = memcpy(initial, port->tensor->data, tj_buffer_bytes(port->buffer));
    }
    return TJ_OK;
}

/* One guard comes before each buffer's pages, and one after the last. */
static void add_guards(const tj_plan *plan, tj_space space, tj_program *program)
{
    tj_offsets *guards = &program->guards[space];
    for (size_t i = 0; i <= plan->buffer_counts[space]; i++) {
        size_t next =
            i < plan->buffer_counts[space] ? plan->buffers[space][i]->place : plan->space_sizes[space];
        TJ_PUSH(&program->arena, guards->at, guards->count, (next / TJ_GUARD_BYTES - 1) * TJ_GUARD_BYTES);
    }
}

tj_status tj_schedule(const tj_build *build, tj_program *program, tj_diag *diag)
{
    const tj_plan *plan = &build->plan;
    add_instructions(build, program);
    program->guard_scratch = plan->options.guard_pages;
    for (tj_space space = TJ_SPACE_WORKING; space < TJ_SPACE_INPUT; space++) {
        program->space_sizes[space] = plan->space_sizes[space];
        if (plan->options.guard_pages)
            add_guards(plan, space, program);
    }
    return add_ports(plan, program, diag);
}
