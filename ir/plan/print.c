/* A finished plan as text. */
#include "ir/kernel/winograd.h"
#include "ir/plan/plan.h"

constexpr int MAX_LISTED = 12;

static const char *const prim_names[] = {
#define TJ_PRIM(name) #name,
    TJ_PRIMS(TJ_PRIM)
#undef TJ_PRIM
};

const char *tj_kernel_operators(tj_arena *arena, const tj_kernel *kernel)
{
    const char *text = kernel->op_count ? kernel->ops[0]->origin.name : "copy";
    for (size_t i = 1; i < kernel->op_count && i < MAX_LISTED; i++)
        text = tj_format(arena, "%s %s", text, kernel->ops[i]->origin.name);
    return kernel->op_count > MAX_LISTED
               ? tj_format(arena, "%s and %zu more", text, kernel->op_count - MAX_LISTED)
               : text;
}

const char *tj_kernel_method(tj_arena *arena, const tj_kernel *kernel)
{
    const tj_contraction *c = kernel->contraction;
    long long count = kernel->count;
    if (!c && kernel->reduce_size)
        return tj_format(arena, "reduction of %lld by %lld", count, (long long)kernel->reduce_size);
    if (!c)
        return tj_format(arena, "%s of %lld", kernel->slide_size ? "window" : "map", count);
    const tj_transforms *axes = c->winograd ? c->winograd->axes : nullptr;
    const char *method = axes && tj_points(c->winograd) > 1
                             ? tj_format(arena, "Winograd F(%dx%d,%dx%d)", axes[0].outputs, axes[1].outputs,
                                         axes[0].taps, axes[1].taps)
                             : "contraction";
    method = c->multiplier == TJ_BY_PAIRS ? tj_format(arena, "%s paired", method) : method;
    int64_t depth = axes ? tj_layout_count(&c->winograd->window) : c->depth * tj_layout_count(&c->taps);
    return tj_format(arena, "%s %s %lldx%lldx%lldx%lld, tile %lldx%lld", method, tj_type_name(c->operand),
                     (long long)c->batches, (long long)c->rows, (long long)c->columns, (long long)depth,
                     (long long)c->tile_rows, (long long)c->tile_columns);
}

typedef struct printer {
    FILE *stream;
    tj_arena arena;
} printer;

TJ_PRINTF(2) static void put(printer *p, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(p->stream, format, arguments);
    va_end(arguments);
}

static void print_place(printer *p, const tj_buffer *buffer, const tj_layout *layout)
{
    put(p, " %s[%lld", buffer ? tj_printable(&p->arena, buffer->name) : "", (long long)layout->offset);
    for (int i = 0; i < layout->rank; i++)
        put(p, " + %lld:%lld", (long long)layout->modes[i].size, (long long)layout->modes[i].stride);
    put(p, "]");
}

static void print_node(printer *p, const tj_node *node)
{
    put(p, "    %%%d = %s %s", node->id, tj_type_name(node->type), prim_names[node->prim]);
    if (node->prim == TJ_PRIM_REDUCE)
        put(p, " %s", prim_names[node->value.i]);
    if (node->prim == TJ_PRIM_CONST && tj_is_real(node->type))
        put(p, " %.9g", node->value.f);
    else if (node->prim == TJ_PRIM_CONST)
        put(p, " %lld", (long long)node->value.i);
    if (node->layout)
        print_place(p, node->buffer, node->layout);
    for (int i = 0; i < tj_operand_count(node); i++)
        put(p, " %%%d", node->operands[i]->id);
    if (node->prim != TJ_PRIM_CONST && !tj_is_real(node->type) &&
        !tj_range_within(tj_type_range(node->type), node->range))
        put(p, "  in %lld..%lld", (long long)node->range.low, (long long)node->range.high);
    put(p, "\n");
}

static void print_kernel(printer *p, const tj_kernel *kernel)
{
    put(p, "%s: %s\n", tj_kernel_operators(&p->arena, kernel), tj_kernel_method(&p->arena, kernel));
    if (kernel->contraction) {
        put(p, "    multiply");
        print_place(p, kernel->contraction->input.buffer, &kernel->contraction->input.layout);
        print_place(p, kernel->contraction->weights.buffer, &kernel->contraction->weights.layout);
        put(p, "\n");
    }
    for (size_t i = 0; i < kernel->node_count; i++)
        print_node(p, kernel->nodes[i]);
    for (size_t i = 0; i < kernel->check_count; i++)
        put(p, "    require %%%d [%s]\n", kernel->checks[i].holds->id, kernel->checks[i].rule);
    for (size_t i = 0; i < kernel->store_count; i++) {
        const tj_store *store = &kernel->stores[i];
        put(p, "    store %%%d to", store->value->id);
        print_place(p, store->buffer, store->layout);
        if (store->offset)
            put(p, " + %%%d", store->offset->id);
        put(p, "%s\n", store->border ? " and fill its border" : "");
    }
}

void tj_print_plan(FILE *stream, const tj_plan *plan)
{
    printer p = {stream};
    put(&p, "; %zu bytes of constants, %zu of working memory. A layout is [offset + size:stride + ...].\n",
        plan->space_sizes[TJ_SPACE_CONSTANT], plan->space_sizes[TJ_SPACE_WORKING]);
    for (size_t i = 0; i < plan->step_count; i++) {
        const tj_step *step = &plan->steps[i];
        if (step->kind == TJ_STEP_KERNEL && !step->kernel)
            continue;
        put(&p, "step %zu, ", i);
        if (step->kernel)
            print_kernel(&p, step->kernel);
        else if (step->kind == TJ_STEP_CUSTOM)
            put(&p, "CUSTOM %s\n", tj_printable(&p.arena, step->op->attrs.custom_name));
        else
            put(&p, "jump to %zu%s%s\n", step->target, step->argument_count ? " unless " : "",
                step->argument_count ? tj_printable(&p.arena, step->arguments[0].buffer->name) : "");
    }
    tj_arena_free(&p.arena);
}
