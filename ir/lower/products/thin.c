/* Products with so few columns that a tile's lanes would be empty. A map fills them with something else: with
 * neighbouring windows if the sums are shallow, and with a row's own terms if they are deep. */
#include "ir/lower/products/products.h"

enum { FEW_COLUMNS = 4, SHALLOW = 32, CLOSE = 4, DEEP = 128, WORTH_A_MAP = 1 << 14 };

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
static tj_view across_windows(tj_lowering *l, const tj_job *job, const tj_product *p, tj_view weights)
{
    tj_windows windows = tj_slide(l, job->input, &job->window, &p->input);
    tj_layout_push(&windows.taps, job->window.channels, 1);
    int64_t rows = tj_layout_count(&windows.corners.layout), depth = tj_layout_count(&windows.taps);
    int64_t planes = job->batches * job->columns;
    tj_view result = tj_blank(l, p->sum_type, planes * rows, "sums");
    result.buffer->range = p->sums;
    tj_expr x = begin_sums(l, rows, planes * rows * depth, p);
    for (int64_t plane = 0; plane < planes; plane++) {
        tj_node *sum = NULL;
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

/* A reduction over [batches, rows, columns, depth], which converts the input as it reads it. */
static tj_view along_rows(tj_lowering *l, const tj_job *job, const tj_product *p, tj_view weights)
{
    int64_t depth = job->window.channels, rows = tj_layout_count(&job->input.layout) / depth;
    tj_layout order = tj_layout_line(rows, depth);
    tj_layout_push(&order, job->columns, 0);
    tj_layout_push(&order, depth, 1);
    tj_view input = tj_reorder(l, tj_dense(l, job->input), &order);
    order = tj_layout_line(job->batches, job->columns * depth);
    tj_layout_push(&order, rows / job->batches, 0);
    tj_layout_push(&order, job->columns * depth, 1);
    weights = tj_reorder(l, weights, &order);

    tj_expr x = begin_sums(l, tj_layout_count(&order), tj_layout_count(&order), p);
    x.kernel->reduce_step = 1;
    x.kernel->reduce_size = depth;
    tj_node *a =
        tj_in_form(&x, tj_read(&x, input), &p->input, x_int(&x, TJ_INT8, tj_known_zero_point(&p->input)));
    tj_type type = p->sum_type == TJ_INT64 ? TJ_INT32 : p->sum_type; /* which holds any one product */
    a = x_convert(&x, a, type);
    tj_node *product = x_mul(&x, a, x_convert(&x, tj_read(&x, weights), type));
    tj_node *sum = tj_reduce(&x, TJ_PRIM_ADD, x_convert(&x, product, p->sum_type));
    sum->range = p->sums; /* which the primitives cannot work out */
    x.order = tj_layout_along(1, rows * job->columns, depth);
    return tj_yield(&x, sum);
}

tj_view tj_thin_sums(tj_lowering *l, const tj_job *job)
{
    const tj_window *window = &job->window;
    const tj_slide_axis *last = &window->axes[window->rank - 1];
    int64_t depth = tj_window_terms(window);
    bool shallow = job->batches * job->columns <= FEW_COLUMNS && depth <= SHALLOW &&
                   !job->images_are_batches && last->stride * window->channels <= CLOSE &&
                   last->outputs >= tj_lanes(&l->plan->machine, TJ_INT32);
    /* Constant bytes are quicker in a tile, which multiplies four at once. */
    bool deep = l->op->code == TJ_OP_MATMUL && job->columns <= FEW_COLUMNS / 2 && depth >= DEEP &&
                !(job->weights.buffer->data && l->op->inputs[0]->type == TJ_INT8);
    if ((!shallow && !deep) ||
        (tj_layout_count(&job->input.layout) < WORTH_A_MAP && !l->plan->options.full_effort))
        return (tj_view){0};
    tj_product p = tj_choose_product(l, job->input, job->weights, depth, TJ_BYTES_NEVER);
    if (deep ? !p.input.zero_point->data : p.operand == TJ_FP64)
        return (tj_view){0};
    if (p.operand == TJ_FP64)
        p.input.to = p.weights.to = TJ_INT16;
    tj_view weights = tj_dense(l, tj_converted(l, job->weights, &p.weights));
    return (deep ? along_rows : across_windows)(l, job, &p, weights);
}
