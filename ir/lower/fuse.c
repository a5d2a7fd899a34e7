/* Finds the kernel in which an operator is computed, and moves values in and out of it. */
#include "ir/lower/lower.h"
#include <assert.h>

/* Bounds the time that LLVM spends on one function, and so keeps long chains linear. */
constexpr int MAX_KERNEL_SIZE = 400;

tj_step *tj_add_step(tj_lowering *l, tj_step step)
{
    step.cycle = l->cycle;
    TJ_PUSH(&l->plan->arena, l->plan->steps, l->plan->step_count, step);
    return &l->plan->steps[l->plan->step_count - 1];
}

void tj_seal(tj_lowering *l)
{
    l->first_open = l->plan->step_count;
}

void tj_enter(tj_expr *x, const tj_op *op)
{
    tj_kernel *kernel = x->kernel;
    x->op = op;
    x->shape = op && op->output_count ? &op->outputs[0]->shape : nullptr;
    if (op && (!kernel->op_count || kernel->ops[kernel->op_count - 1] != op))
        TJ_PUSH(&x->plan->arena, kernel->ops, kernel->op_count, op);
}

static tj_expr begin_in_order(tj_lowering *l, const tj_layout *order)
{
    tj_kernel *kernel = TJ_NEW(&l->plan->arena, tj_kernel, 1);
    *kernel = (tj_kernel){.step = l->plan->step_count, .count = tj_layout_count(order), .order = *order};
    tj_add_step(l, (tj_step){TJ_STEP_KERNEL, kernel});
    tj_expr x = {l->plan, kernel, .order = *order};
    tj_enter(&x, l->op);
    return x;
}

tj_expr tj_begin(tj_lowering *l, int64_t count)
{
    tj_layout order = tj_layout_line(count, 1);
    return begin_in_order(l, &order);
}

/* Whether `kernel` reaches memory of this layout at full speed. A plain map can transpose as it goes;
 * the others have given their registers to something else. */
static bool suits(const tj_kernel *kernel, const tj_layout *layout)
{
    const tj_contraction *c = kernel->contraction;
    int64_t stride = tj_layout_inner(layout).stride;
    if (!tj_layout_valid(layout))
        return false;
    if (!c)
        return (!kernel->slide_size && !kernel->reduce_size) || stride == 0 || stride == 1;
    tj_layout columns = tj_layout_part(layout, 1, c->columns);
    return columns.rank == 0 || (columns.rank == 1 && (stride == 0 || stride == 1));
}

/* Whether the kernel has just computed the very element of `buffer` that `layout` asks for. */
static bool in_registers(const tj_kernel *kernel, const tj_buffer *buffer, const tj_layout *layout)
{
    return buffer->writer == kernel && buffer->node && tj_layout_equal(layout, buffer->stored);
}

/* What an operator reads, and where it writes unless that is null; all over its own index. */
typedef struct needs {
    const tj_view *operands;
    size_t count;
    const tj_layout *target;
} needs;

static bool can_join(const tj_kernel *kernel, const tj_layout *order, needs n)
{
    for (size_t i = 0; i < n.count; i++) {
        const tj_buffer *buffer = n.operands[i].buffer;
        tj_layout layout = tj_layout_compose(&n.operands[i].layout, order);
        if (buffer->writer == kernel ? !in_registers(kernel, buffer, &layout) : !suits(kernel, &layout))
            return false;
    }
    tj_layout target = n.target ? tj_layout_compose(n.target, order) : (tj_layout){};
    return suits(kernel, &target);
}

/* Each element of a permuted whole buffer has one place in `stored`, whose order the operator can follow. */
static tj_layout order_from(const tj_view *operand, const tj_layout *stored)
{
    tj_layout inverse = tj_layout_inverse(&operand->layout);
    if (tj_layout_count(&operand->layout) != operand->buffer->count)
        inverse.rank = -1;
    return tj_layout_compose(&inverse, stored);
}

/* The kernel's index -> the operator's, if the operator can join it. */
static bool find_order(const tj_kernel *kernel, needs n, tj_layout *order)
{
    for (size_t i = 0; i < n.count; i++) {
        const tj_buffer *buffer = n.operands[i].buffer;
        if (buffer->writer != kernel || !buffer->node)
            continue;
        *order = order_from(&n.operands[i], buffer->stored);
        if (tj_layout_valid(order))
            return can_join(kernel, order, n);
    }
    /* Only a broadcast comes from this kernel: the result of a reduction, as in softmax. */
    *order = kernel->order;
    return kernel->count == tj_layout_count(&n.operands[0].layout) && can_join(kernel, order, n);
}

tj_expr tj_begin_along(tj_lowering *l, const tj_view *operands, size_t count)
{
    needs n = {operands, count};
    tj_layout dense = tj_layout_line(tj_layout_count(&operands[0].layout), 1);
    for (size_t i = 0; i < count; i++) {
        tj_layout order = order_from(&n.operands[i], &dense);
        if (!n.operands[i].buffer->data && tj_layout_valid(&order) && can_join(&(tj_kernel){}, &order, n))
            return begin_in_order(l, &order);
    }
    return begin_in_order(l, &dense);
}

/* The last kernel to write any of the operands, or null. */
static tj_kernel *latest_writer(const tj_view *operands, size_t count)
{
    tj_kernel *latest = nullptr;
    for (size_t i = 0; i < count; i++) {
        tj_kernel *writer = operands[i].buffer->writer;
        if (writer && (!latest || writer->step > latest->step))
            latest = writer;
    }
    return latest;
}

static bool is_open(const tj_lowering *l, const tj_kernel *kernel)
{
    return kernel->step >= l->first_open &&
           kernel->size + kernel->op_count + kernel->store_count / 2 <= MAX_KERNEL_SIZE;
}

tj_expr tj_join(tj_lowering *l, const tj_view *operands, size_t count, const tj_layout *target)
{
    tj_expr x = {l->plan, latest_writer(operands, count)};
    if (x.kernel && is_open(l, x.kernel) &&
        find_order(x.kernel, (needs){operands, count, target}, &x.order)) {
        tj_enter(&x, l->op);
        return x;
    }
    return target ? tj_begin(l, tj_layout_count(target)) : tj_begin_along(l, operands, count);
}

void tj_offer_twin(tj_lowering *l, tj_view source, tj_twin twin)
{
    tj_layout back = tj_layout_inverse(&source.layout);
    twin.view.layout = tj_layout_compose(&twin.view.layout, &back);
    if (source.buffer->writer == twin.view.buffer->writer && tj_layout_valid(&twin.view.layout))
        source.buffer->twin = tj_arena_copy(&l->plan->arena, &twin, sizeof twin);
}

/* Reads a buffer's twin instead, or gives null if its layout does not allow that. */
static tj_node *read_twin(tj_expr *x, const tj_buffer *buffer, const tj_layout *layout)
{
    const tj_twin *twin = buffer->twin;
    tj_layout inverse = tj_layout_inverse(layout), through = tj_layout_compose(&twin->view.layout, layout);
    if (!tj_layout_valid(&inverse) || x->kernel->count != buffer->count || !suits(x->kernel, &through))
        return nullptr;
    tj_node *value = tj_load(x, twin->view.buffer, &through);
    if (twin->bias) { /* widened first, as a reader that computes will want it */
        value = twin->is_unsigned ? tj_zero_extend(x, value, TJ_INT32) : x_convert(x, value, TJ_INT32);
        value = x_add_k(x, value, twin->bias);
    }
    return x_convert(x, value, buffer->type);
}

tj_node *tj_read(tj_expr *x, tj_view view)
{
    tj_layout layout = tj_layout_compose(&view.layout, &x->order);
    if (in_registers(x->kernel, view.buffer, &layout))
        return view.buffer->node;
    assert(view.buffer->writer != x->kernel);
    tj_node *twin = view.buffer->twin ? read_twin(x, view.buffer, &layout) : nullptr;
    return twin ? twin : tj_load(x, view.buffer, &layout);
}

static tj_store *add_store(tj_expr *x, tj_buffer *buffer, const tj_layout *layout, tj_node *value)
{
    tj_kernel *kernel = x->kernel;
    assert(value->type == buffer->type);
    if (!buffer->writer || buffer->writer->step < kernel->step)
        buffer->writer = kernel;
    tj_store store = {buffer, tj_intern(x->plan, layout), tj_fold(x, value)};
    TJ_PUSH(&x->plan->arena, kernel->stores, kernel->store_count, store);
    return &kernel->stores[kernel->store_count - 1];
}

tj_view tj_yield(tj_expr *x, tj_node *value)
{
    /* The order repeats where a reduction has folded digits away. */
    tj_layout distinct = tj_layout_squeeze(&x->order), back = tj_layout_inverse(&distinct);
    int64_t count = tj_layout_count(&distinct);
    value = tj_fold(x, value);
    if (value->prim == TJ_PRIM_CONST)
        return tj_uniform(x->plan, value->type, value->value, count);
    if (value->prim == TJ_PRIM_LOAD && value->buffer->data && count == x->kernel->count) {
        tj_view constant = {value->buffer, tj_layout_compose(value->layout, &back)};
        if (tj_layout_valid(&constant.layout))
            return constant;
    }
    const char *name = x->op && x->op->output_count ? x->op->outputs[0]->name : "copy";
    tj_buffer *buffer = tj_buffer_new(x->plan, TJ_SPACE_WORKING, value->type, count, name);
    tj_layout stored = tj_layout_renumber(&x->order);
    buffer->stored = add_store(x, buffer, &stored, value)->layout;
    buffer->node = value;
    buffer->range = value->range;
    return (tj_view){buffer, back};
}

tj_store *tj_write(tj_expr *x, tj_view target, tj_node *value)
{
    tj_layout layout = tj_layout_compose(&target.layout, &x->order);
    return add_store(x, target.buffer, &layout, value);
}

void tj_copy(tj_lowering *l, tj_view target, tj_view source)
{
    tj_expr x = tj_join(l, &source, 1, &target.layout);
    tj_write(&x, target, tj_read(&x, source));
}

tj_node *tj_index(tj_expr *x, const tj_layout *positions)
{
    tj_layout layout = tj_layout_compose(positions, &x->order), distinct = tj_layout_squeeze(positions);
    return tj_node_make(x, (tj_node){TJ_PRIM_INDEX, TJ_INT32, .layout = tj_intern(x->plan, &layout),
                                     .range = {0, tj_layout_count(&distinct) - 1}});
}
