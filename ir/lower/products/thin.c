/* Products with so few columns that a tile's lanes would be empty, or with one row. A map fills them with
 * something else: with neighbouring windows if the sums are shallow, and with a row's own terms if they are
 * deep. */
#include "ir/lower/products/products.h"

constexpr int FEW_COLUMNS = 4;
constexpr int SHALLOW = 32;
constexpr int CLOSE = 4;
constexpr int DEEP = 128;
constexpr int WORTH_A_MAP = 1 << 14;

static tj_expr begin_sums(tj_lowering *l, int64_t count, int64_t macs, const tj_product *p)
{
    tj_expr x = tj_begin(l, count);
    x.kernel->macs = macs;
    x.kernel->mac_type = p->input.from;
    return x;
}

static tj_node *term(tj_expr *x, tj_view view, const tj_product *p)
{
    return x_convert(x, tj_read(x, view), p->sum_type);
}

/* Each column has its own sum, written out tap by tap, and its own plane of the result. */
static tj_view across_windows(tj_lowering *l, const tj_job *job, const tj_product *p)
{
    tj_view weights = tj_dense(l, tj_converted(l, job->weights, &p->weights));
    tj_windows windows = tj_slide(l, job->input, &job->window, &p->input);
    tj_layout_push(&windows.taps, job->window.channels, 1);
    int64_t rows = tj_layout_count(&windows.corners.layout), depth = tj_layout_count(&windows.taps);
    int64_t planes = job->batches * job->columns;
    tj_view result = tj_blank(l, p->sum_type, planes * rows, "sums");
    result.buffer->range = p->sums;
    tj_expr x = begin_sums(l, rows, planes * rows * depth, p);
    for (int64_t plane = 0; plane < planes; plane++) {
        tj_node *sum = nullptr;
        for (int64_t tap = 0; tap < depth; tap++) {
            tj_view input = windows.corners, weight = {weights.buffer, tj_layout_line(rows, 0)};
            input.layout.offset += tj_layout_at(&windows.taps, tap);
            weight.layout.offset = weights.layout.offset + plane * depth + tap;
            tj_node *a = term(&x, input, p), *b = term(&x, weight, p);
            sum = sum ? x_mul_add(&x, a, b, sum) : x_mul(&x, a, b);
        }
        tj_view target = {result.buffer, tj_layout_line(rows, 1)};
        target.layout.offset = plane * rows;
        tj_write(&x, target, sum);
    }
    result.layout = tj_layout_line(job->batches, job->columns * rows);
    tj_layout_push(&result.layout, rows, 1);
    tj_layout_push(&result.layout, job->columns, rows);
    return result;
}

/* An element as it is stored, made ready to multiply. */
static tj_node *factor(tj_expr *x, tj_view view, const tj_form *form, tj_type type)
{
    tj_node *stored = tj_read(x, view);
    return x_convert(x, tj_in_form(x, stored, form, x_int(x, TJ_INT8, tj_known_zero_point(form))), type);
}

/* A reduction over [batches, rows, columns, depth], which converts the input as it reads it, and weights that
 * it reads only once. */
static tj_view along_rows(tj_lowering *l, const tj_job *job, const tj_product *p)
{
    int64_t depth = job->window.channels, rows = tj_layout_count(&job->input.layout) / depth;
    tj_layout order = tj_layout_line(rows, depth);
    tj_layout_push(&order, job->columns, 0);
    tj_layout_push(&order, depth, 1);
    tj_view input = tj_reorder(l, tj_dense(l, job->input), &order);
    order = tj_layout_line(job->batches, job->columns * depth);
    tj_layout_push(&order, rows / job->batches, 0);
    tj_layout_push(&order, job->columns * depth, 1);
    bool read_once = rows == job->batches && !job->weights.buffer->data;
    tj_form rest = read_once ? p->weights : (tj_form){p->weights.to, p->weights.to};
    tj_view weights = read_once ? job->weights : tj_converted(l, job->weights, &p->weights);
    weights = tj_reorder(l, tj_dense(l, weights), &order);

    tj_expr x = begin_sums(l, tj_layout_count(&order), tj_layout_count(&order), p);
    x.kernel->reduce_step = 1;
    x.kernel->reduce_size = depth;
    tj_type type = p->sum_type == TJ_INT64 ? TJ_INT32 : p->sum_type; /* which holds any one product */
    tj_node *a = factor(&x, input, &p->input, type), *b = factor(&x, weights, &rest, type);
    tj_node *sum = tj_reduce(&x, TJ_PRIM_ADD, x_convert(&x, x_mul(&x, a, b), p->sum_type));
    tj_bound_node(sum, p->sums);
    x.order = tj_layout_along(1, rows * job->columns, depth);
    return tj_yield(&x, sum);
}

static bool is_shallow(const tj_lowering *l, const tj_job *job)
{
    const tj_window *window = &job->window;
    const tj_slide_axis *last = &window->axes[window->rank - 1];
    return job->batches * job->columns <= FEW_COLUMNS && tj_window_terms(window) <= SHALLOW &&
           !job->images_are_batches && last->stride * window->channels <= CLOSE &&
           last->outputs >= tj_lanes(&l->plan->machine, TJ_INT32);
}

static bool is_deep(const tj_lowering *l, const tj_job *job)
{
    int64_t depth = job->window.channels;
    bool known = job->weights.buffer->data != nullptr;
    if (l->op->code != TJ_OP_MATMUL)
        return false;
    /* One query against a cache of keys, say, which a tile would first have to transpose. */
    if (!known && tj_window_count(&job->window) == job->batches && depth >= SHALLOW &&
        tj_layout_is_dense(&job->weights.layout))
        return true;
    /* Constant bytes are quicker in a tile, which multiplies four at once. */
    return job->columns <= FEW_COLUMNS / 2 && depth >= DEEP && !(known && l->op->inputs[0]->type == TJ_INT8);
}

tj_view tj_thin_sums(tj_lowering *l, const tj_job *job)
{
    int64_t depth = tj_window_terms(&job->window);
    int64_t elements = tj_max(tj_layout_count(&job->input.layout), tj_layout_count(&job->weights.layout));
    bool deep = is_deep(l, job);
    if ((!deep && !is_shallow(l, job)) || (elements < WORTH_A_MAP && !l->plan->options.full_effort))
        return (tj_view){};
    tj_product p = tj_choose_product(l, job->input, job->weights, depth, TJ_BYTES_NEVER);
    if (deep ? !p.input.zero_point->data || !p.weights.zero_point->data : p.operand == TJ_FP64)
        return (tj_view){};
    if (p.operand == TJ_FP64)
        p.input.to = p.weights.to = TJ_INT16;
    return (deep ? along_rows : across_windows)(l, job, &p);
}
