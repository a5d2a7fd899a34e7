/* Memory planning. Working buffers whose lives do not overlap share bytes; the others lie end to end. */
#include "ir/plan/heap.h"
#include "ir/plan/plan.h"

/* The most that may lie idle, so that threads can keep to their own memory. */
constexpr int MAX_SHELVED = 32 << 20;

static size_t rounded_bytes(const tj_buffer *buffer, size_t unit)
{
    return (size_t)tj_round_up((int64_t)tj_buffer_bytes(buffer), (int64_t)unit);
}

static void list_buffer(tj_plan *plan, tj_buffer *buffer, size_t step)
{
    buffer->first_step = step;
    buffer->listed = true;
    TJ_PUSH(&plan->arena, plan->buffers[buffer->space], plan->buffer_counts[buffer->space], buffer);
}

/* For a buffer that is used at `step`. One that enters a loop lives to its end. */
static size_t needed_until(const tj_buffer *buffer, size_t step, const tj_cycle *cycle)
{
    for (; cycle && cycle->first > buffer->first_step; cycle = cycle->outer)
        step = cycle->last;
    return step;
}

/* Lists buffers in the order of their first use. */
static void find_lives(tj_plan *plan)
{
    for (size_t i = 0; i < plan->port_counts[TJ_VARIABLE]; i++) {
        const tj_port *variable = &plan->ports[TJ_VARIABLE][i];
        list_buffer(plan, variable->buffer, 0);
        if (variable->written)
            list_buffer(plan, variable->written, 0);
    }
    for (size_t i = 0; i < plan->step_count; i++) {
        const tj_step *step = &plan->steps[i];
        for (size_t j = 0; j < step->argument_count; j++) {
            tj_buffer *buffer = step->arguments[j].buffer;
            if (!buffer->listed && buffer->space < TJ_SPACE_INPUT)
                list_buffer(plan, buffer, i);
            size_t last = needed_until(buffer, i, step->cycle);
            buffer->last_step = last > buffer->last_step ? last : buffer->last_step;
        }
    }
}

/* With guard pages, each buffer has whole pages to itself, and lies against one end of them. */
static void place_in_turn(tj_plan *plan, tj_space space)
{
    const tj_options *options = &plan->options;
    size_t guard = options->guard_pages ? TJ_GUARD_BYTES : 0, end = guard;
    for (size_t i = 0; i < plan->buffer_counts[space]; i++) {
        tj_buffer *buffer = plan->buffers[space][i];
        size_t room = rounded_bytes(buffer, guard ? guard : TJ_HEAP_ALIGNMENT);
        buffer->place = end + (guard && !options->guard_starts ? room - tj_buffer_bytes(buffer) : 0);
        end += room + guard;
    }
    plan->space_sizes[space] = end;
}

static void release_all(tj_heap *heap, tj_lot *lot)
{
    while (lot) {
        tj_lot *next = lot->next;
        tj_heap_release(heap, lot);
        lot = next;
    }
}

static void place_by_lives(tj_plan *plan)
{
    size_t count = plan->buffer_counts[TJ_SPACE_WORKING], step = 0, size = 0;
    tj_heap *heap = tj_heap_new(&plan->arena, count, plan->options.threads > 1 ? MAX_SHELVED : 0);
    tj_lot **endings = TJ_NEW(&plan->arena, tj_lot *, plan->step_count); /* for each step, a list */
    tj_lot *lots = TJ_NEW(&plan->arena, tj_lot, count);
    for (size_t i = 0; i < count; i++) {
        tj_buffer *buffer = plan->buffers[TJ_SPACE_WORKING][i];
        for (; step < buffer->first_step; step++)
            release_all(heap, endings[step]);
        tj_lot *lot = &lots[i];
        *lot = tj_heap_acquire(heap, rounded_bytes(buffer, TJ_HEAP_ALIGNMENT));
        lot->next = endings[buffer->last_step];
        endings[buffer->last_step] = lot;
        buffer->place = tj_lot_used_place(lot);
        size = buffer->place + lot->used > size ? buffer->place + lot->used : size;
    }
    plan->space_sizes[TJ_SPACE_WORKING] = size;
}

void tj_plan_places(tj_plan *plan)
{
    find_lives(plan);
    place_in_turn(plan, TJ_SPACE_CONSTANT);
    place_in_turn(plan, TJ_SPACE_VARIABLE);
    if (plan->options.guard_pages)
        place_in_turn(plan, TJ_SPACE_WORKING);
    else
        place_by_lives(plan);
}
