/* GATHER and SCATTER: maps whose loads or stores are displaced by an index. */
#include "ir/lower/lower.h"

/* Checks an index, and clamps it so that a wild one stays in its buffer until the run stops. */
static tj_node *row_offset(tj_expr *x, tj_node *index, int64_t rows, int64_t stride, const tj_buffer *buffer)
{
    tj_require(x, x_between(x, index, 0, rows - 1), "IndexOutOfRange",
               tj_format(&x->plan->arena, "index is {0}, expected 0 to %lld", (long long)rows - 1), index,
               nullptr);
    return x_mul_k(x, x_convert(x, x_clamp(x, index, 0, rows - 1), tj_offset_type(buffer)), stride);
}

/* Row 0 of each batch of a [N, K, C] tensor, over [N, W, C]. */
static tj_layout first_rows(const tj_view *view, const int64_t *strides, const tj_shape *shape)
{
    tj_layout layout = {view->layout.offset};
    for (int i = 0; i < 3; i++)
        tj_layout_push(&layout, shape->dims[i], i == 1 ? 0 : strides[i]);
    return layout;
}

/* The [N, W] indices, over [N, W, C]. */
static tj_view index_per_row(tj_lowering *l, const tj_tensor *indices, int64_t channels)
{
    tj_layout order = tj_layout_along(1, tj_count(indices), channels);
    return tj_reorder(l, tj_view_of(l, indices), &order);
}

void tj_lower_gather(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *values = op->inputs[0], *output = op->outputs[0];
    int64_t strides[3];
    tj_view source = tj_strided(l, tj_view_of(l, values), &values->shape, strides);
    tj_view indices = index_per_row(l, op->inputs[1], output->shape.dims[2]);
    tj_expr x = tj_begin(l, tj_count(output));
    tj_node *offset = row_offset(&x, tj_read(&x, indices), values->shape.dims[1], strides[1], source.buffer);
    tj_layout rows = first_rows(&source, strides, &output->shape);
    tj_define(l, output, tj_yield(&x, tj_lookup(&x, source.buffer, &rows, source.buffer->type, offset)));
}

/* Each position writes itself into the row that it names; one that then finds another there is a repeat. */
static void require_distinct(tj_lowering *l, const tj_tensor *indices, int64_t rows)
{
    int64_t batches = indices->shape.dims[0], width = indices->shape.dims[1];
    tj_view marks = tj_blank(l, TJ_INT32, batches * rows, "marks");
    tj_layout positions = tj_layout_along(batches, width, 1);
    marks.layout = tj_layout_line(batches, rows);
    tj_layout_push(&marks.layout, width, 0);

    tj_expr x = tj_begin(l, tj_count(indices));
    x.shape = &indices->shape;
    x.kernel->serial = true;
    tj_node *offset = row_offset(&x, tj_read(&x, tj_view_of(l, indices)), rows, 1, marks.buffer);
    tj_write(&x, marks, tj_index(&x, &positions))->offset = tj_fold(&x, offset);

    x = tj_begin(l, tj_count(indices));
    x.shape = &indices->shape;
    tj_node *index = tj_read(&x, tj_view_of(l, indices));
    offset = row_offset(&x, index, rows, 1, marks.buffer);
    tj_node *last = tj_lookup(&x, marks.buffer, &marks.layout, TJ_INT32, offset);
    tj_require(&x, x_eq(&x, last, tj_index(&x, &positions)), "IndexRepeated",
               "index {0} occurs again at position {1}", index, last);
}

void tj_lower_scatter(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *rows = op->inputs[2], *output = op->outputs[0];
    const int64_t *dims = output->shape.dims;
    const int64_t strides[] = {dims[1] * dims[2], dims[2], 1};
    tj_view result = tj_blank(l, output->type, tj_count(output), output->name);
    tj_copy(l, result, tj_view_of(l, op->inputs[0]));
    if (!op->attrs.lax)
        require_distinct(l, op->inputs[1], dims[1]);
    tj_view indices = index_per_row(l, op->inputs[1], dims[2]);

    tj_expr x = tj_begin(l, tj_count(rows));
    x.shape = &rows->shape;
    x.kernel->serial = op->attrs.lax;
    tj_node *offset = tj_fold(&x, row_offset(&x, tj_read(&x, indices), dims[1], dims[2], result.buffer));
    tj_view target = {result.buffer, first_rows(&result, strides, &rows->shape)};
    tj_write(&x, target, tj_read(&x, tj_view_of(l, rows)))->offset = offset;
    tj_define(l, output, result);
}
