/* Finds the source of every operand and sorts the operators. */
#include "ir/passes/passes.h"

constexpr int DEEPEST_NESTING = 256;
/* An origin is copied for every message and run-time check, so its names are kept short. */
constexpr int LONGEST_NAME = 500;
/* Operands, like operators, count once for each use of their block; so does all that it reads from outside.
 */
constexpr int MAX_OPERANDS = 4 * TJ_MAX_TENSORS;
enum { UNSEEN, OPEN, CLOSED };

typedef struct block_state {
    int visit, height;
    const tj_block *parent; /* while it is open */
    size_t ops, operands;   /* with inner blocks inlined */
    tj_tensor **captures;   /* the outer blocks' tensors that it or its inner blocks read */
    size_t capture_count;
    tj_map captured, meanings;
    size_t reach; /* the blocks that outer names were sought in: at least as many operands pass them down */
} block_state;

typedef struct linker {
    tj_graph *graph;
    tj_arena arena;
    block_state *blocks;
} linker;

/* Always false, for callers that give up. */
TJ_PRINTF(5)
static bool fail(linker *l, tj_status status, tj_op *op, const char *rule, const char *format, ...)
{
    tj_graph *graph = l->graph;
    va_list arguments;
    va_start(arguments, format);
    if (!op || !op->broken)
        tj_add_fault(&graph->arena, &graph->structure_faults,
                     (tj_fault){status, op ? &op->origin : nullptr, rule}, format, arguments);
    va_end(arguments);
    if (op)
        op->broken = true;
    return false;
}

/* What is given or computed is no constant, whatever the file holds for it. */
static void forget_data(tj_tensor *tensor)
{
    tensor->data = nullptr;
    if (tensor->scales)
        tensor->scales->data = nullptr;
}

static void define_inputs(linker *l, tj_block *block)
{
    for (size_t i = 0; i < block->input_count; i++) {
        tj_tensor *input = block->inputs[i];
        if (input->undeclared || input->is_input)
            fail(l, TJ_ERROR, nullptr, "WrongInputList", "input %s of block %s is %s", input->name,
                 block->name, input->undeclared ? "not declared" : "listed twice");
        input->is_input = true;
        forget_data(input);
    }
}

static void define_outputs(linker *l, tj_op *op)
{
    for (size_t i = 0; i < op->output_count; i++) {
        tj_tensor *output = op->outputs[i];
        if (output->undeclared)
            fail(l, TJ_ERROR, op, "WrongOutputList", "output %s is not declared", output->name);
        else if (output->is_input)
            fail(l, TJ_ERROR, op, "WrongOutputList", "output %s is an input of the block", output->name);
        else if (output->producer)
            fail(l, TJ_ERROR, op, "WrongOutputList", "output %s is also written by operator %jd",
                 output->name, output->producer->origin.index);
        else
            output->producer = op;
        if (op->code != TJ_OP_CONST && op->code != TJ_OP_CONST_SHAPE)
            forget_data(output);
        if (output->scales)
            output->scales->producer = output->producer;
    }
}

static void define_tensors(linker *l, tj_block *block)
{
    block->name = tj_abridged(&l->graph->arena, block->name, LONGEST_NAME);
    define_inputs(l, block);
    size_t kept = 0;
    for (size_t i = 0; i < block->op_count; i++) {
        tj_op *op = block->ops[i];
        /* A writer may leave a constant's data to an input file. */
        if (op->code == TJ_OP_CONST && op->output_count == 1 && op->outputs[0]->is_input)
            continue;
        op->origin.block = block == l->graph->main ? nullptr : block->name;
        op->origin.tensor =
            op->output_count ? tj_abridged(&l->graph->arena, op->outputs[0]->name, LONGEST_NAME) : nullptr;
        define_outputs(l, op);
        block->ops[kept++] = op;
    }
    block->op_count = kept;
}

static bool has_source(const tj_tensor *tensor)
{
    return tensor->producer || tensor->is_input || tensor->data;
}

/* Returns false if the tensor belongs to a block that is not running at this point. */
static bool capture(linker *l, const tj_block *block, tj_tensor *tensor)
{
    if (!tensor->block || tensor->block == block)
        return true;
    block_state *state = &l->blocks[block->id];
    void **slot = tj_map_slot(&l->arena, &state->captured, &tensor->id, sizeof tensor->id);
    if (!*slot)
        TJ_PUSH(&l->arena, state->captures, state->capture_count, tensor);
    *slot = tensor;
    return l->blocks[tensor->block->id].visit == OPEN;
}

/* A name that nothing in its own block writes means the nearest outer block's tensor. If there is none,
 * gives the tensor itself. */
static tj_tensor *look_outside(linker *l, const tj_block *block, tj_tensor *tensor)
{
    block_state *state = &l->blocks[block->id];
    void **known = tj_map_slot(&l->arena, &state->meanings, &tensor->id, sizeof tensor->id);
    for (const tj_block *outer = state->parent; outer && !*known; outer = l->blocks[outer->id].parent) {
        tj_tensor *found = tj_find_tensor(outer, tensor->name);
        *known = found && has_source(found) ? found : nullptr;
        state->reach++;
    }
    return *known = *known ? *known : tensor;
}

static bool resolve(linker *l, const tj_block *block, tj_tensor **use)
{
    if (!has_source(*use))
        *use = look_outside(l, block, *use);
    return has_source(*use) && capture(l, block, *use);
}

static const char *why_missing(const tj_tensor *tensor)
{
    return tensor->undeclared ? "is not declared" : "is never written";
}

static bool link_block(linker *l, tj_block *block, const tj_block *parent, int depth);

static bool link_inner_block(linker *l, tj_block *block, tj_op *op, int which, int depth)
{
    tj_block *inner = op->attrs.blocks[which];
    if (!inner) {
        const char *name = op->attrs.block_names[which];
        fail(l, TJ_ERROR, op, nullptr, "there is no block named \"%s\"", name ? name : "");
        return true;
    }
    block_state *outer_state = &l->blocks[block->id], *state = &l->blocks[inner->id];
    bool too_deep = depth + state->height >= DEEPEST_NESTING;
    op->broken &= state->visit != OPEN && !too_deep; /* so that this fault is told too */
    if (state->visit == OPEN)
        return fail(l, TJ_ERROR, op, "MAX_NESTING", "block %s runs itself", inner->name);
    if (too_deep)
        return fail(l, TJ_ERROR, op, "MAX_NESTING", "blocks nest more than %d deep", DEEPEST_NESTING);
    if (state->visit == UNSEEN && !link_block(l, inner, block, depth + 1))
        return false;
    for (size_t i = 0; i < state->capture_count; i++)
        if (!capture(l, block, state->captures[i]))
            fail(l, TJ_ERROR, op, nullptr, "block %s reads %s, which does not exist here", inner->name,
                 state->captures[i]->name);
    outer_state->ops += state->ops;
    outer_state->operands += state->operands + state->capture_count;
    outer_state->height = (int)tj_max(outer_state->height, state->height + 1);
    return true;
}

static bool link_op(linker *l, tj_block *block, tj_op *op, int depth)
{
    block_state *state = &l->blocks[block->id];
    for (size_t i = 0; i < op->input_count && state->reach <= MAX_OPERANDS; i++)
        if (!resolve(l, block, &op->inputs[i]))
            fail(l, TJ_ERROR, op, "WrongInputList", "input %s %s", op->inputs[i]->name,
                 why_missing(op->inputs[i]));
    bool runs_blocks = op->code == TJ_OP_COND_IF || op->code == TJ_OP_WHILE_LOOP;
    for (int which = 0; runs_blocks && which < 2; which++)
        if (!link_inner_block(l, block, op, which, depth))
            return false;
    state->ops++;
    state->operands += op->input_count + op->output_count;
    if (state->ops > TJ_MAX_OPERATORS || state->operands > MAX_OPERANDS || state->reach > MAX_OPERANDS)
        return fail(
            l, TJ_CANNOT_RUN, nullptr, nullptr,
            "with a block counted at each use, the graph passes the limit of %d operators or %d operands",
            TJ_MAX_OPERATORS, MAX_OPERANDS);
    return true;
}

/* Tensor `index` of all that the operator needs, its blocks' captures included; null past the last. */
static const tj_tensor *dependency(const linker *l, const tj_op *op, size_t index)
{
    if (index < op->input_count)
        return op->inputs[index];
    index -= op->input_count;
    for (int which = 0; which < 2; which++) {
        const tj_block *inner = op->attrs.blocks[which];
        size_t count = inner ? l->blocks[inner->id].capture_count : 0;
        if (index < count)
            return l->blocks[inner->id].captures[index];
        index -= count;
    }
    return nullptr;
}

/* Depth first, so that a list that can already be run keeps its order. */
static bool sort_ops(linker *l, tj_block *block)
{
    struct frame {
        tj_op *op;
        size_t next;
    } *stack = TJ_NEW(&l->arena, struct frame, block->op_count);
    tj_op **sorted = TJ_NEW(&l->arena, tj_op *, block->op_count);
    size_t done = 0;
    for (size_t i = 0; i < block->op_count; i++) {
        size_t height = 0;
        if (block->ops[i]->visit == UNSEEN)
            stack[height++] = (struct frame){block->ops[i]};
        while (height) {
            tj_op *op = stack[height - 1].op;
            op->visit = OPEN;
            const tj_tensor *needed = dependency(l, op, stack[height - 1].next++);
            tj_op *producer = needed && needed->block == block ? needed->producer : nullptr;
            if (!needed) {
                op->visit = CLOSED;
                sorted[done++] = stack[--height].op;
            } else if (producer && producer->visit == OPEN) {
                return fail(l, TJ_ERROR, op, nullptr, "input %s depends on this operator's own result",
                            needed->name);
            } else if (producer && producer->visit == UNSEEN) {
                stack[height++] = (struct frame){producer};
            }
        }
    }
    for (size_t i = 0; i < done; i++)
        block->ops[i] = sorted[i];
    return true;
}

static bool link_block(linker *l, tj_block *block, const tj_block *parent, int depth)
{
    block_state *state = &l->blocks[block->id];
    *state = (block_state){OPEN, .parent = parent, .operands = block->input_count + block->output_count};
    define_tensors(l, block);
    for (size_t i = 0; i < block->op_count; i++)
        if (!link_op(l, block, block->ops[i], depth))
            return false;
    for (size_t i = 0; i < block->output_count; i++)
        if (!resolve(l, block, &block->outputs[i]))
            fail(l, TJ_ERROR, nullptr, "WrongOutputList", "output %s of block %s %s", block->outputs[i]->name,
                 block->name, why_missing(block->outputs[i]));
    state->visit = CLOSED;
    return sort_ops(l, block);
}

bool tj_pass_link(tj_graph *graph)
{
    linker l = {graph};
    l.blocks = TJ_NEW(&l.arena, block_state, graph->block_count);
    bool walkable = link_block(&l, graph->main, nullptr, 0);
    tj_arena_free(&l.arena);
    return walkable;
}
