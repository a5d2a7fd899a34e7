/* Buffers, and questions about kernels. */
#include "ir/kernel/kernel.h"
#include <assert.h>

/* Larger constants are weights, whose bounds tell little and take long to find. */
constexpr int MAX_SCANNED = 1 << 16;

tj_type tj_stored_type(tj_type type)
{
    static const tj_type integers[] = {[1] = TJ_INT8, [2] = TJ_INT16, [4] = TJ_INT32, [8] = TJ_INT64};
    return tj_is_real(type) ? type : integers[tj_type_size(type)];
}

tj_buffer *tj_buffer_new(tj_plan *plan, tj_space space, tj_type type, int64_t count, const char *name)
{
    tj_buffer *buffer = TJ_NEW(&plan->arena, tj_buffer, 1);
    *buffer = (tj_buffer){name, space, type, count, .range = tj_type_range(type)};
    return buffer;
}

size_t tj_buffer_bytes(const tj_buffer *buffer)
{
    return (size_t)buffer->count * tj_type_size(buffer->type);
}

static tj_range scan(const tj_buffer *buffer)
{
    tj_range range = {INT64_MAX, INT64_MIN};
    tj_scalar chunk[256];
    for (int64_t done = 0; done < buffer->count; done += TJ_COUNT(chunk)) {
        int64_t count = tj_min(buffer->count - done, TJ_COUNT(chunk));
        tj_to_scalars(buffer->type, (const char *)buffer->data + done * tj_type_size(buffer->type), chunk,
                      count);
        for (int64_t i = 0; i < count; i++)
            range = (tj_range){tj_min(range.low, chunk[i].i), tj_max(range.high, chunk[i].i)};
    }
    return range;
}

tj_buffer *tj_constant(tj_plan *plan, tj_type type, int64_t count, const void *data, const char *name)
{
    tj_buffer *buffer = tj_buffer_new(plan, TJ_SPACE_CONSTANT, type, count, name);
    buffer->data = data;
    if (data && !tj_is_real(type) && count <= MAX_SCANNED)
        buffer->range = scan(buffer);
    return buffer;
}

void *tj_plan_memory(tj_plan *plan, tj_type type, int64_t count)
{
    return tj_arena_alloc(&plan->arena, (size_t)count * tj_type_size(type));
}

const tj_layout *tj_intern(tj_plan *plan, const tj_layout *layout)
{
    assert(tj_layout_valid(layout));
    void **slot = tj_map_slot(&plan->arena, &plan->layouts, layout, tj_layout_bytes(layout));
    if (!*slot)
        *slot = tj_arena_copy(&plan->arena, layout, sizeof *layout);
    return *slot;
}

size_t tj_argument_index(const tj_step *step, const tj_buffer *buffer)
{
    size_t i = 0;
    while (i < step->argument_count && step->arguments[i].buffer != buffer)
        i++;
    return i;
}

bool tj_is_byte_table(const tj_node *node)
{
    return node->prim == TJ_PRIM_LOOKUP && node->type == TJ_INT8 && tj_layout_is_uniform(node->layout) &&
           tj_range_within(node->operands[0]->range, (tj_range){0, TJ_BYTE_VALUES - 1}) &&
           node->buffer->count - node->layout->offset >= TJ_BYTE_VALUES;
}

double tj_kernel_work(const tj_kernel *kernel)
{
    const tj_contraction *c = kernel->contraction;
    int64_t products = c ? tj_layout_count(&c->taps) * c->depth * c->ways / c->group : 0;
    return (double)kernel->count * (double)(products + (int64_t)(kernel->node_count + kernel->store_count));
}

bool tj_is_fleeting(const tj_plan *plan, double work)
{
    /* It takes a few milliseconds, as does optimising a kernel. */
    return plan->options.once && !plan->options.full_effort && work < 0x1p28;
}
