/* Finds the kernels that are the same but for their buffers, by hashing all that the emitters read. */
#include "ir/kernel/winograd.h"
#include "jit/jit.h"
#include <ctype.h>
#include <llvm-c/blake3.h>
#include <math.h>
#include <string.h>

/* Below this many operations a kernel runs for about a microsecond even if it is compiled badly. */
constexpr double hot_work = 8192;

typedef struct hasher {
    llvm_blake3_hasher state;
    const tj_step *step;
} hasher;

static void add_bytes(hasher *h, const void *bytes, size_t size)
{
    llvm_blake3_hasher_update(&h->state, bytes, size);
}
#define ADD(h, ...) add_bytes(h, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

static int64_t id_of(const tj_node *node)
{
    return node ? node->id : 0;
}

static void add_access(hasher *h, const tj_buffer *buffer, const tj_layout *layout)
{
    size_t argument = buffer ? tj_argument_index(h->step, buffer) : 0;
    int64_t base = buffer ? h->step->arguments[argument].offset : 0;
    ADD(h, (int64_t)argument, buffer ? buffer->type : TJ_UNKNOWN, layout->offset - base, layout->rank);
    add_bytes(h, layout->modes, (size_t)layout->rank * sizeof(tj_mode));
}

static void add_node(hasher *h, const tj_node *node)
{
    tj_node *const *in = node->operands;
    ADD(h, node->prim, node->type, id_of(in[0]), id_of(in[1]), id_of(in[2]), id_of(in[3]), node->value.i,
        tj_range_within(node->range, (tj_range){0, tj_bits(node->type) - 1}),
        node->prim == TJ_PRIM_ADD && !tj_is_real(node->type) && tj_never_wraps(TJ_PRIM_ADD, in[0], in[1]),
        node->domain != nullptr, tj_is_byte_table(node));
    if (node->layout)
        add_access(h, node->buffer, node->layout);
    if (node->prim == TJ_PRIM_LOOKUP) /* a table is searched only where it can be read */
        ADD(h, in[0]->range.low, in[0]->range.high, node->buffer->count - node->layout->offset);
}

static void add_store(hasher *h, const tj_store *store)
{
    const tj_border *border = store->border;
    ADD(h, id_of(store->value), id_of(store->offset), border ? border->whole.rank : -1);
    add_access(h, store->buffer, store->layout);
    for (int i = 0; border && i < border->whole.rank; i++)
        ADD(h, border->whole.dims[i], border->box.dims[i], border->start[i], border->fill.i);
}

static void add_contraction(hasher *h, const tj_contraction *c)
{
    const tj_winograd *w = c->winograd;
    ADD(h, c->shortened, c->batches, c->rows, c->columns, c->depth, c->operand, c->multiplier, c->group,
        c->ways, c->tile_rows, c->tile_columns, c->may_keep_sums, c->part_rows,
        c->weights.buffer->space == TJ_SPACE_CONSTANT, w != nullptr);
    add_access(h, c->input.buffer, &c->input.layout);
    add_access(h, c->weights.buffer, &c->weights.layout);
    add_access(h, nullptr, &c->taps);
    if (!w)
        return;
    ADD(h, w->axes[0].outputs, w->axes[0].points, w->axes[1].outputs, w->axes[1].points, w->height, w->width,
        w->block, w->run, w->axes[0].spacing, w->axes[1].spacing);
    add_access(h, w->plain_weights.buffer, &w->plain_weights.layout);
    add_access(h, nullptr, &w->runs);
    add_access(h, nullptr, &w->window);
}

static void find_digest(const tj_step *step, uint8_t *digest)
{
    const tj_kernel *k = step->kernel;
    hasher h = {.step = step};
    llvm_blake3_hasher_init(&h.state);
    ADD(&h, k->count, k->reduce_step, k->reduce_size, k->slide_step, k->slide_size, k->serial, k->walks,
        k->contraction != nullptr, (int64_t)k->node_count, (int64_t)k->store_count, (int64_t)k->check_count);
    if (k->contraction)
        add_contraction(&h, k->contraction);
    for (size_t i = 0; i < k->node_count; i++)
        add_node(&h, k->nodes[i]);
    for (size_t i = 0; i < k->store_count; i++)
        add_store(&h, &k->stores[i]);
    for (size_t i = 0; i < k->check_count; i++) {
        const tj_check *check = &k->checks[i];
        ADD(&h, id_of(check->holds), id_of(check->values[0]), id_of(check->values[1]), check->rank,
            check->shape != nullptr, id_of(check->doubt));
        add_access(&h, nullptr, check->element);
    }
    llvm_blake3_hasher_finalize(&h.state, digest, LLVM_BLAKE3_OUT_LEN);
}

/* Such as conv2d_rescale_clamp_3: the first few operators, then a number. */
static const char *symbol_for(tj_arena *arena, const tj_kernel *kernel, size_t number)
{
    constexpr int MAX_NAMED = 4;
    const char *operators = kernel->op_count ? "" : "copy_";
    for (size_t i = 0; i < kernel->op_count && i < MAX_NAMED; i++)
        operators = tj_format(arena, "%s%s_", operators, kernel->ops[i]->origin.name);
    char *symbol = tj_format(arena, "%s%zu", operators, number);
    for (char *c = symbol; *c; c++)
        *c = *c >= 'A' && *c <= 'Z'                                   ? (char)(*c - 'A' + 'a')
             : isdigit((unsigned char)*c) || (*c >= 'a' && *c <= 'z') ? *c
                                                                      : '_';
    return symbol;
}

tj_units tj_find_units(tj_plan *plan)
{
    tj_arena *arena = &plan->arena;
    tj_units units = {.of_step = TJ_NEW(arena, tj_unit *, plan->step_count)};
    tj_map known = {};
    double total = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        const tj_step *step = &plan->steps[i];
        if (!step->kernel)
            continue;
        uint8_t digest[LLVM_BLAKE3_OUT_LEN];
        find_digest(step, digest);
        void **slot = tj_map_slot(arena, &known, digest, sizeof digest);
        if (!*slot) {
            tj_unit unit = {step, symbol_for(arena, step->kernel, units.count)};
            *slot = tj_arena_copy(arena, &unit, sizeof unit);
            TJ_PUSH(arena, units.all, units.count, *slot);
        }
        tj_unit *unit = units.of_step[i] = *slot;
        unit->work += tj_kernel_work(step->kernel);
        unit->hot |= plan->options.full_effort || step->cycle;
        total += tj_kernel_work(step->kernel);
    }
    /* In a graph that is worth optimising at all, a small kernel compiled badly could take much of the time.
     */
    double least = total < hot_work ? hot_work : fmin(hot_work, total / 1000);
    for (size_t i = 0; i < units.count; i++)
        units.all[i]->hot |= units.all[i]->work >= least && !tj_is_fleeting(plan, units.all[i]->work);
    return units;
}
