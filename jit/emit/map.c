/* The loops of a map. Outer axes, and stretches of one more, make up its tasks. */
#include "jit/emit/box.h"
#include <assert.h>

/* Boxes in a task: enough to pay for finding where it is. */
constexpr int TASK_BOXES = 32;
constexpr int TASK_BYTES = 4096;

typedef struct nest {
    tj_box box;
    bool runs;       /* a box is a run to copy, and no vector */
    int unrolled;    /* the axis along which boxes are written out, */
    int copies;      /* and how many of them */
    int walked;      /* the axis that the innermost loop goes down, */
    int64_t walk;    /* and how far */
    int split;       /* the axis whose stretches are tasks; those before it are part of the task's number */
    int64_t stretch; /* in boxes */
} nest;

static int64_t span_along(const nest *n, int axis)
{
    return n->box.axes[axis].extent * (axis == n->unrolled ? n->copies : 1) *
           (axis == n->walked ? n->walk : 1);
}

/* Reductions loop over their own axes. */
static int64_t steps_along(const tj_emitter *e, const nest *n, int axis)
{
    return tj_is_reduced(e->kernel, &n->box.axes[axis])
               ? 1
               : tj_ceil_div(n->box.axes[axis].size, span_along(n, axis));
}

/* ---- Planning ---- */

static int64_t run_bytes(const tj_kernel *kernel, int64_t elements)
{
    return elements * (int64_t)tj_type_size(kernel->nodes[0]->type);
}

/* Whether the kernel only copies, and `run` is consecutive at both ends. */
static bool only_copies(const tj_kernel *kernel, const tj_axis *run)
{
    if (kernel->node_count != 1 || kernel->store_count != 1 || kernel->check_count || kernel->reduce_size ||
        kernel->nodes[0]->prim != TJ_PRIM_LOAD)
        return false;
    tj_layout from = tj_layout_part(kernel->nodes[0]->layout, 1, run->size);
    tj_layout to = tj_layout_part(kernel->stores[0].layout, 1, run->size);
    return tj_layout_is_dense(&from) && tj_layout_is_dense(&to);
}

/* memcpy does better than vectors for long runs, and for short ones that LLVM writes out. */
static bool suits_memcpy(const tj_emitter *e, const tj_axis *run)
{
    constexpr int LONG_RUN = 8192;
    constexpr int FEW_REGISTERS = 4;
    if (!only_copies(e->kernel, run))
        return false;
    int64_t bytes = run_bytes(e->kernel, run->size), vector = e->machine->vector_bytes;
    if (bytes >= LONG_RUN)
        return !e->machine->slow_memcpy;
    return e->hot && bytes > vector && bytes <= FEW_REGISTERS * vector;
}

/* The C library's copy does not read the lines that it overwrites, and gains more the longer it is. */
static int64_t run_extent(const tj_kernel *kernel, const tj_axis *run)
{
    constexpr int LONGEST_RUN = 128 * 1024;
    int64_t pieces = tj_ceil_div(run_bytes(kernel, run->size), LONGEST_RUN);
    return tj_min(tj_round_up(tj_ceil_div(run->size, pieces), TJ_CACHE_LINE), run->size);
}

/* How many of `size` neighbouring windows to take together, up to `most`, for the fewest loads. The first of
 * each group loads about half as much again as the others, and the last group overlaps the one before it. */
static int best_group(int64_t size, int64_t most)
{
    int best = 1;
    for (int count = 2; count <= tj_min(size, most); count++)
        if (tj_ceil_div(size, count) * (2 * count + 1) <= tj_ceil_div(size, best) * (2 * best + 1))
            best = count;
    return best;
}

/* Up to half the registers hold sums, and no more code is made than the kernel's work pays for. */
static void plan_unrolling(const tj_emitter *e, nest *n)
{
    constexpr int ELEMENTS_PER_COPY = 512;
    int64_t box_registers = tj_ceil_div(tj_box_lanes(&n->box), tj_lanes(e->machine, TJ_INT32));
    int64_t room = e->machine->registers / 2 / box_registers;
    int64_t paid_for = tj_clamp(e->kernel->count / ELEMENTS_PER_COPY, 4, 8);
    for (int i = 0; e->hot && i < n->box.rank; i++) {
        const tj_axis *axis = &n->box.axes[i];
        if (axis->step == e->kernel->slide_step && axis->extent == 1) {
            n->unrolled = i;
            n->copies = best_group(axis->size, tj_min(room, paid_for));
        }
    }
}

static void plan_walk(const tj_emitter *e, nest *n)
{
    constexpr int LONGEST = 14;
    if (n->copies == 1 || n->unrolled == 0 || !e->kernel->walks)
        return;
    n->walked = n->unrolled - 1;
    const tj_axis *axis = &n->box.axes[n->walked];
    if (axis->extent == 1)
        n->walk = best_group(axis->size, LONGEST);
}

static int64_t boxes_per_task(const tj_emitter *e, const nest *n)
{
    if (e->kernel->serial)
        return INT64_MAX;
    if (n->runs)
        return tj_ceil_div(TASK_BYTES, run_bytes(e->kernel, n->box.axes[n->box.rank - 1].extent));
    return TASK_BOXES;
}

/* A task takes inner axes whole for as long as it is short of boxes, and a stretch of the next. */
static void plan_tasks(tj_emitter *e, nest *n)
{
    assert(n->box.rank > 0);
    int64_t wanted = boxes_per_task(e, n), boxes = n->walk;
    for (int i = 0; i < n->box.rank; i++)
        if (tj_is_reduced(e->kernel, &n->box.axes[i]))
            boxes *= tj_ceil_div(n->box.axes[i].size, n->box.axes[i].extent);
    for (n->split = n->box.rank - 1; n->split > 0 && boxes * steps_along(e, n, n->split) < wanted; n->split--)
        boxes *= steps_along(e, n, n->split);
    int64_t steps = steps_along(e, n, n->split);
    int64_t stretches = tj_max(steps / tj_ceil_div(wanted, boxes), 1);
    n->stretch = tj_ceil_div(steps, stretches);
    e->tasks = tj_ceil_div(steps, n->stretch);
    for (int i = 0; i < n->split; i++)
        e->tasks *= steps_along(e, n, i);
}

static void plan_nest(tj_emitter *e, nest *n)
{
    *n = (nest){.copies = 1, .walk = 1};
    tj_cut_axes(e->kernel, &n->box);
    tj_axis *inner = &n->box.axes[n->box.rank - 1];
    n->runs = suits_memcpy(e, inner);
    if (n->runs) {
        inner->extent = run_extent(e->kernel, inner);
    } else {
        tj_choose_extents(e, &n->box);
        plan_unrolling(e, n);
        plan_walk(e, n);
    }
    plan_tasks(e, n);
}

/* ---- Emitting ---- */

static void place_axis(tj_emitter *e, nest *n, int axis, LLVMValueRef step)
{
    if (n->runs && axis == n->box.rank - 1) /* the last is short, since memcpy takes any length */
        n->box.axes[axis].first = v_times(e, step, span_along(n, axis));
    else if (!tj_is_reduced(e->kernel, &n->box.axes[axis]))
        n->box.axes[axis].first = v_piece(e, step, span_along(n, axis), n->box.axes[axis].size);
}

static void copy_run(tj_emitter *e, const tj_box *box)
{
    const tj_node *load = e->kernel->nodes[0];
    const tj_store *store = e->kernel->stores;
    LLVMValueRef from = tj_box_address(e, box, load->buffer, load->layout);
    LLVMValueRef to = tj_box_address(e, box, store->buffer, store->layout);
    const tj_axis *run = &box->axes[box->rank - 1];
    LLVMValueRef count = v_index(e, run->extent);
    if (run->size % run->extent)
        count = v_at_most(e, v_binary(e, TJ_PRIM_SUB, v_index(e, run->size), run->first), run->extent);
    LLVMBuildMemCpy(e->builder, to, 1, from, 1, v_times(e, count, (int64_t)tj_type_size(load->type)));
}

static void emit_body(tj_emitter *e, nest *n)
{
    if (e->kernel->reduce_size) {
        tj_emit_reductions(e, &n->box);
        return;
    }
    tj_box *boxes = TJ_NEW(&e->arena, tj_box, n->copies);
    tj_frame *frames = TJ_NEW(&e->arena, tj_frame, n->copies);
    for (int copy = 0; copy < n->copies; copy++) {
        boxes[copy] = n->box;
        boxes[copy].axes[n->unrolled].plus = copy;
        boxes[copy].axes[n->unrolled].ahead = n->copies - 1 - copy;
        frames[copy] = tj_frame_new(e, &boxes[copy]);
    }
    /* Unrolled boxes take each tap together, so that their sums overlap in time and a weight is soon done
     * with. */
    for (size_t i = 0; n->copies > 1 && i < e->kernel->node_count; i++) {
        const tj_node *node = e->kernel->nodes[i];
        if (node->prim == TJ_PRIM_DOT || node->prim == TJ_PRIM_FMA)
            for (int copy = 0; copy < n->copies; copy++)
                tj_frame_value(e, &frames[copy], node);
    }
    for (int copy = 0; copy < n->copies; copy++)
        tj_frame_finish(e, &frames[copy]);
}

static void emit_walk(tj_emitter *e, nest *n)
{
    tj_axis *axis = &n->box.axes[n->walked];
    LLVMValueRef first = axis->first;
    TJ_FOR(e, down, n->walk) {
        if (n->walk > 1)
            axis->first = v_plus(e, first, down.index);
        emit_body(e, n);
    }
    axis->first = first;
}

static void emit_loops(tj_emitter *e, nest *n, int axis, LLVMValueRef first, LLVMValueRef end)
{
    tj_loop loop = tj_loop_begin(e, tj_format(&e->arena, "axis%d", axis), first, end);
    place_axis(e, n, axis, loop.index);
    if (axis + 1 < n->box.rank)
        emit_loops(e, n, axis + 1, v_index(e, 0), v_index(e, steps_along(e, n, axis + 1)));
    else if (n->runs)
        copy_run(e, &n->box);
    else
        emit_walk(e, n);
    tj_loop_end(e, &loop);
}

void tj_emit_map(tj_emitter *e)
{
    nest n;
    plan_nest(e, &n);
    int64_t steps = steps_along(e, &n, n.split), stretches = tj_ceil_div(steps, n.stretch);
    bool single = e->tasks == 1;
    TJ_FOR_RANGE(e, task, single ? v_index(e, 0) : e->begin, single ? v_index(e, 1) : e->end) {
        LLVMValueRef rest = task.index;
        LLVMValueRef first = v_times(e, v_digit(e, &rest, stretches), n.stretch);
        for (int i = n.split - 1; i >= 0; i--)
            place_axis(e, &n, i, v_digit(e, &rest, steps_along(e, &n, i)));
        LLVMValueRef end = v_plus_k(e, first, n.stretch);
        emit_loops(e, &n, n.split, first, steps % n.stretch ? v_at_most(e, end, steps) : end);
    }
}
