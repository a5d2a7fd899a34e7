/* Float products for CPUs whose adders would otherwise sit idle beside their multipliers.
 *
 * Winograd's inner product: (x1 + w2)(x2 + w1) = x1 w1 + x2 w2 + x1 x2 + w1 w2. One multiply and two adds
 * make two products, and the two extra terms belong to a row alone and a column alone, so they are taken off
 * afterwards. Taking a third product in the ordinary way keeps both kinds of unit busy: three for two.
 *
 * Inputs are added to weights, so both are first scaled by powers of two to about the same size. The error is
 * then relative to a row's greatest input, which TOSA allows a convolution unless it sets local_bound. */
#include "ir/lower/sliding.h"
#include <math.h>

/* Scaling the input costs as much as a few columns do, and correcting a sum as much as a few terms. */
enum { LEAST_COLUMNS = 96, LEAST_DEPTH = 60, LEAST_ROWS = 16 };
/* The most that the terms summed may outweigh the specification's bound on the true ones. Up to this, data of
 * any signs stays within its limit on the variance of the error. */
static const double most_growth = 5.5;

typedef struct columns {
    float *weights; /* scaled, as [columns, 3, third] */
    float *units;   /* that undo the scaling */
    float *extras;  /* minus each column's own term, in those units */
} columns;

/* Scales a column to a mean magnitude near 1/2. Returns false if it is too uneven, or not finite. */
static bool scale_column(const columns *c, int64_t column, int64_t depth, int64_t third)
{
    enum { WAYS = 8 }; /* sums kept apart, for speed */
    float *w = c->weights + column * 3 * third, sums[WAYS] = {0};
    for (int64_t k = 0; k < depth; k++)
        sums[k % WAYS] += fabsf(w[k]);
    double total = 0, extra = 0, extra_size = 0;
    for (int i = 0; i < WAYS; i++)
        total += sums[i];
    if (total == 0)
        return true;
    if (!(total > 0x1p-60 && total < 0x1p60))
        return false;
    float unit = ldexpf(1, ilogb(total / (double)depth * 2 * M_SQRT2)), scale = 1 / unit;
    for (int64_t k = 0; k < third; k++) {
        w[2 * third + k] *= scale;
        double product = (double)(w[k] *= scale) * (w[third + k] *= scale);
        extra += product;
        extra_size += fabs(product);
    }
    c->units[column] = unit;
    c->extras[column] = (float)(-extra * unit);
    /* A row's greatest input is scaled to between 1/2 and 1. */
    return total * scale + (double)third + extra_size <= most_growth * total * scale / 2;
}

static bool scale_weights(tj_lowering *l, tj_view weights, int64_t count, int64_t depth, columns *c)
{
    int64_t third = tj_ceil_div(depth, 3);
    weights = tj_dense(l, weights);
    *c = (columns){tj_plan_memory(l->plan, TJ_FP32, count * 3 * third),
                   tj_plan_memory(l->plan, TJ_FP32, count), tj_plan_memory(l->plan, TJ_FP32, count)};
    if (!weights.buffer->data || !c->weights || !c->units || !c->extras)
        return false;
    for (int64_t i = 0; i < count; i++) {
        tj_layout column = tj_layout_line(depth, 1);
        column.offset = weights.layout.offset + i * depth;
        tj_layout_gather(c->weights + i * 3 * third, weights.buffer->data, &column, sizeof(float));
        if (!scale_column(c, i, depth, third))
            return false;
    }
    return true;
}

static void reduce_rows(tj_expr *x, int64_t size)
{
    x->kernel->reduce_step = 1;
    x->kernel->reduce_size = size;
}

static tj_view yield_rows(tj_expr *x, tj_node *value)
{
    x->order = tj_layout_along(1, x->kernel->count / x->kernel->reduce_size, x->kernel->reduce_size);
    return tj_yield(x, value);
}

/* Copies each row's window, scaled, into `scaled`; returns the rows' units. A row with an infinity or NaN is
 * left as it is, and the kernel sums it again in the ordinary way. */
static tj_view scale_rows(tj_lowering *l, tj_view windows, const tj_border *border, tj_buffer *scaled)
{
    tj_expr expr = tj_begin(l, tj_shape_count(&border->box)), *x = &expr;
    reduce_rows(x, border->box.dims[1]);
    tj_node *value = tj_read(x, windows);
    tj_node *top = tj_reduce(x, TJ_PRIM_MAX, x_bitcast(x, tj_abs(x, value), TJ_INT32));
    tj_node *exponent = x_shr_k(x, top, 23);
    exponent = x_select(x, x_lt_k(x, exponent, 255), x_min_k(x, exponent, 252), x_int(x, TJ_INT32, 126));
    tj_node *scale = x_bitcast(x, x_shl_k(x, x_sub(x, x_int(x, TJ_INT32, 253), exponent), 23), TJ_FP32);
    tj_store *store =
        tj_write(x, (tj_view){scaled, tj_layout_inside(&border->box, &border->whole, border->start)},
                 x_mul(x, value, scale));
    if (!tj_shape_equal(&border->box, &border->whole))
        store->border = tj_arena_copy(&l->plan->arena, border, sizeof *border);
    tj_node *unit = x_bitcast(x, x_shl_k(x, x_add_k(x, exponent, 1), 23), TJ_FP32);
    return yield_rows(x, x_select(x, x_eq_k(x, top, 0), x_real(x, 0), unit));
}

/* Each row's own term; 0 for one that is not finite. */
static tj_view row_extras(tj_lowering *l, tj_buffer *scaled, int64_t rows, int64_t third)
{
    tj_expr expr = tj_begin(l, rows * third), *x = &expr;
    reduce_rows(x, third);
    tj_view first = {scaled, tj_layout_line(rows, 3 * third)};
    tj_layout_push(&first.layout, third, 1);
    tj_view second = first;
    second.layout.offset = third;
    tj_node *sum = tj_reduce(x, TJ_PRIM_ADD, x_mul(x, tj_read(x, first), tj_read(x, second)));
    return yield_rows(x, x_select(x, x_lt(x, tj_abs(x, sum), x_real(x, INFINITY)), sum, x_real(x, 0)));
}

static bool applies(const tj_lowering *l, const tj_job *job, const tj_contraction *c)
{
    const tj_op *op = l->op;
    return l->plan->machine.spare_adders && c->operand == TJ_FP32 && job->weights.buffer->data &&
           (op->code == TJ_OP_CONV2D || op->code == TJ_OP_CONV3D) && !op->attrs.local_bound &&
           c->columns >= LEAST_COLUMNS && c->depth * tj_layout_count(&c->taps) >= LEAST_DEPTH &&
           c->rows >= LEAST_ROWS &&
           tj_layout_count(&c->taps) * c->depth * c->rows <= 4 * c->input.buffer->count;
}

tj_view tj_paired_sums(tj_lowering *l, const tj_job *job, tj_contraction c, const tj_product *product)
{
    int64_t depth = c.depth * tj_layout_count(&c.taps), third = tj_ceil_div(depth, 3);
    columns own;
    if (!applies(l, job, &c) ||
        !scale_weights(l, tj_converted(l, job->weights, &product->weights), c.columns, depth, &own))
        return (tj_view){0};
    tj_view windows = c.input;
    tj_layout_append(&windows.layout, &c.taps);
    tj_layout_push(&windows.layout, c.depth, 1);
    tj_border border = {{2, {c.rows, 3 * third}}, {2, {c.rows, depth}}};
    tj_buffer *scaled = tj_blank(l, TJ_FP32, c.rows * 3 * third, "scaled").buffer;
    tj_view operands[5] = {[1] = scale_rows(l, windows, &border, scaled)};
    operands[2] = row_extras(l, scaled, c.rows, third);
    operands[3] = tj_whole(tj_constant(l->plan, TJ_FP32, c.columns, own.units, "units"));
    operands[4] = tj_whole(tj_constant(l->plan, TJ_FP32, c.columns, own.extras, "extras"));

    /* Term k meets terms k + third and k + 2 * third. */
    c.multiplier = TJ_BY_PAIRS;
    c.depth = 1;
    c.input = (tj_view){scaled, tj_layout_line(c.rows, 3 * third)};
    c.taps = tj_layout_line(third, 1);
    tj_layout_push(&c.taps, 3, third);
    tj_view weights = {tj_constant(l->plan, TJ_FP32, c.columns * 3 * third, own.weights, "weights"),
                       tj_layout_line(c.columns, 3 * third)};
    tj_layout_append(&weights.layout, &c.taps);
    tj_tile_and_pack(l, job, &c, weights, &(tj_form){TJ_FP32, TJ_FP32}, 1);
    operands[0] = tj_begin_contraction(l, job, &c, product);

    for (int i = 1; i < 5; i++) {
        tj_layout order =
            i < 3 ? tj_layout_along(1, c.rows, c.columns) : tj_layout_along(c.rows, c.columns, 1);
        operands[i] = tj_reorder(l, operands[i], &order);
    }
    tj_expr x = tj_join(l, operands, TJ_COUNT(operands), NULL);
    tj_node *sum = x_sub(&x, tj_read(&x, operands[0]), tj_read(&x, operands[2]));
    sum = x_mul_add(&x, sum, tj_read(&x, operands[3]), tj_read(&x, operands[4]));
    return tj_yield(&x, x_mul(&x, sum, tj_read(&x, operands[1])));
}
