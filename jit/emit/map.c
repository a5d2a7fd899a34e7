/* The loops of a map. Outer axes, and stretches of one more, make up its tasks. */
#include "jit/emit/box.h"

/* Boxes in a task: enough to pay for finding where it is. */
enum { TASK_BOXES = 32, TASK_BYTES = 4096 };

typedef struct nest {
    tj_box box;
    int unrolled, copies;
    int walked;      /* the axis that the innermost loop goes down, */
    int64_t walk;    /* and how far */
    bool runs;       /* a box is a run to copy, and no vector */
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

static void place_axis(tj_emitter *e, nest *n, int axis, LLVMValueRef step)
{
    if (n->runs && axis == n->box.rank - 1) /* the last is short, since memcpy takes any length */
        n->box.axes[axis].first = v_times(e, step, span_along(n, axis));
    else if (!tj_is_reduced(e->kernel, &n->box.axes[axis]))
        n->box.axes[axis].first = v_piece(e, step, span_along(n, axis), n->box.axes[axis].size);
}

static int64_t run_bytes(const tj_emitter *e, const tj_box *box)
{
    return box->axes[box->rank - 1].extent * (int64_t)tj_type_size(e->kernel->nodes[0]->type);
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
        for (int copy = 0; (node->prim == TJ_PRIM_DOT || node->prim == TJ_PRIM_FMA) && copy < n->copies;
             copy++)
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

/* The first row of a walk loads about half a row more than the others. */
static void plan_walk(const tj_emitter *e, nest *n)
{
    enum { LONGEST = 14 };
    n->walk = 1;
    if (n->copies == 1 || n->unrolled == 0 || !e->kernel->walks)
        return;
    n->walked = n->unrolled - 1;
    const tj_axis *axis = &n->box.axes[n->walked];
    for (int64_t count = 2; axis->extent == 1 && count <= tj_min(axis->size, LONGEST); count++)
        if (tj_ceil_div(axis->size, count) * (2 * count + 1) <=
            tj_ceil_div(axis->size, n->walk) * (2 * n->walk + 1))
            n->walk = count;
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

static void plan_tasks(tj_emitter *e, nest *n)
{
    int64_t boxes = n->walk;
    for (int i = 0; i < n->box.rank; i++)
        if (tj_is_reduced(e->kernel, &n->box.axes[i]))
            boxes *= tj_ceil_div(n->box.axes[i].size, n->box.axes[i].extent);
    int64_t wanted = e->kernel->serial ? INT64_MAX
                     : n->runs         ? tj_ceil_div(TASK_BYTES, run_bytes(e, &n->box))
                                       : TASK_BOXES;
    for (n->split = n->box.rank - 1; n->split > 0 && boxes * steps_along(e, n, n->split) < wanted; n->split--)
        boxes *= steps_along(e, n, n->split);
    int64_t steps = steps_along(e, n, n->split), stretches = tj_max(steps / tj_ceil_div(wanted, boxes), 1);
    n->stretch = tj_ceil_div(steps, stretches);
    e->tasks = tj_ceil_div(steps, n->stretch);
    for (int i = 0; i < n->split; i++)
        e->tasks *= steps_along(e, n, i);
}

/* The C library's copy does not read the lines that it overwrites, and the longer it is the more that gains.
 */
static void cut_runs(tj_emitter *e, nest *n)
{
    enum { LONGEST_RUN = 128 * 1024, LINE = 64 };
    tj_axis *run = &n->box.axes[n->box.rank - 1];
    int64_t pieces = tj_ceil_div(run->size * (int64_t)tj_type_size(e->kernel->nodes[0]->type), LONGEST_RUN);
    run->extent = tj_min(tj_round_up(tj_ceil_div(run->size, pieces), LINE), run->size);
}

void tj_emit_map(tj_emitter *e)
{
    nest n = {0};
    int copies = tj_choose_box(e, &n.box, &n.unrolled);
    n.runs = copies == 0;
    n.copies = n.runs ? 1 : copies;
    if (n.runs)
        cut_runs(e, &n);
    plan_walk(e, &n);
    plan_tasks(e, &n);
    int64_t steps = steps_along(e, &n, n.split), stretches = tj_ceil_div(steps, n.stretch);
    bool single = e->tasks == 1;
    TJ_FOR_RANGE(e, task, single ? v_index(e, 0) : e->begin, single ? v_index(e, 1) : e->end) {
        LLVMValueRef rest = task.index, first = v_times(e, v_digit(e, &rest, stretches), n.stretch);
        for (int i = n.split - 1; i >= 0; i--)
            place_axis(e, &n, i, v_digit(e, &rest, steps_along(e, &n, i)));
        LLVMValueRef end = v_plus_k(e, first, n.stretch);
        emit_loops(e, &n, n.split, first, steps % n.stretch ? v_at_most(e, end, steps) : end);
    }
}
