/* The operators that are contractions: CONV2D, CONV3D, MATMUL and TRANSPOSE_CONV2D. */
#include "ir/lower/products/products.h"

void tj_lower_convolution(tj_lowering *l, const tj_op *op)
{
    constexpr int FEW_FILTERS = 2;
    const tj_shape *weights = &op->inputs[1]->shape;
    /* A few filters over a grey image would leave a tile's lanes empty; a map fills them with pixels. */
    if (op->code == TJ_OP_CONV2D && weights->dims[3] == 1 && weights->dims[0] <= FEW_FILTERS) {
        int64_t taps = weights->dims[1] * weights->dims[2];
        tj_layout by_tap = tj_layout_line(taps, 1);
        tj_layout_push(&by_tap, weights->dims[0], taps);
        tj_convolve_depthwise(l, tj_reorder(l, tj_view_of(l, op->inputs[1]), &by_tap),
                              (int64_t[]){weights->dims[1], weights->dims[2], 1, weights->dims[0]});
        return;
    }
    tj_check_zero_points(l, op);
    tj_job job = {.input = tj_view_of(l, op->inputs[0]),
                  .weights = tj_view_of(l, op->inputs[1]),
                  .window = tj_window_of(op, weights->dims + 1),
                  .batches = 1,
                  .columns = weights->dims[0]};
    tj_finish_sums(l, tj_contract(l, &job));
}

void tj_lower_matmul(tj_lowering *l, const tj_op *op)
{
    const int64_t *a = op->inputs[0]->shape.dims, columns = op->inputs[1]->shape.dims[2];
    tj_check_zero_points(l, op);
    tj_slide_axis rows = {.inputs = a[1], .outputs = a[1], .taps = 1, .stride = 1, .dilation = 1};
    tj_job job = {.input = tj_view_of(l, op->inputs[0]),
                  .weights = tj_view_of(l, op->inputs[1]),
                  .window = {.images = a[0], .channels = a[2], .rank = 1, .axes = {rows}},
                  .batches = a[0],
                  .columns = columns,
                  .images_are_batches = true};
    /* Exporters TILE one matrix of weights over the batch. */
    tj_layout batches = tj_layout_axis(&job.weights.layout, &op->inputs[1]->shape, 0);
    if (tj_layout_is_uniform(&batches)) {
        tj_layout first = tj_layout_line(a[2] * columns, 1);
        job.weights = tj_reorder(l, job.weights, &first);
        job.batches = 1;
        job.images_are_batches = false;
    }
    tj_layout by_column = tj_layout_line(job.batches, a[2] * columns);
    tj_layout_push(&by_column, columns, 1);
    tj_layout_push(&by_column, a[2], columns);
    job.weights = tj_reorder(l, job.weights, &by_column);
    tj_finish_sums(l, tj_contract(l, &job));
}

/* Along one axis of a transposed convolution, output q * stride + phase takes the kernel's elements phase,
 * phase + stride, ...: an ordinary convolution. Phases with equally many taps form one class. */
typedef struct phases {
    int64_t first, count, taps;
} phases;

static phases phase_class(int64_t kernel, int64_t stride, int longer)
{
    int64_t long_ones = kernel % stride;
    return longer ? (phases){0, long_ones, kernel / stride + 1}
                  : (phases){long_ones, kernel < stride ? 0 : stride - long_ones, kernel / stride};
}

/* As [phases down, phases across, columns, taps down, taps across, channels], with the taps reversed. */
static tj_view phase_weights(tj_lowering *l, const tj_op *op, const phases *p)
{
    const tj_shape *shape = &op->inputs[1]->shape;
    const int64_t *stride = op->attrs.stride.at;
    int64_t steps[4];
    tj_view all = tj_strided(l, tj_view_of(l, op->inputs[1]), shape, steps);
    tj_layout layout = {.offset = all.layout.offset};
    for (int i = 0; i < 2; i++) {
        layout.offset += (p[i].first + (p[i].taps - 1) * stride[i]) * steps[1 + i];
        tj_layout_push(&layout, p[i].count, steps[1 + i]);
    }
    tj_layout_push(&layout, shape->dims[0], steps[0]);
    for (int i = 0; i < 2; i++)
        tj_layout_push(&layout, p[i].taps, -stride[i] * steps[1 + i]);
    tj_layout_push(&layout, shape->dims[3], steps[3]);
    return (tj_view){all.buffer, layout};
}

static tj_job phase_job(tj_lowering *l, const tj_op *op, const phases *p)
{
    const int64_t *in = op->inputs[0]->shape.dims;
    tj_job job = {.input = tj_view_of(l, op->inputs[0]),
                  .window = {.images = in[0], .channels = in[3], .rank = 2},
                  .batches = p[0].count * p[1].count,
                  .columns = op->inputs[1]->shape.dims[0]};
    job.weights = phase_weights(l, op, p);
    for (int i = 0; i < 2; i++)
        job.window.axes[i] = (tj_slide_axis){.inputs = in[1 + i],
                                             .outputs = in[1 + i] + p[i].taps - 1,
                                             .taps = p[i].taps,
                                             .stride = 1,
                                             .dilation = 1,
                                             .before = p[i].taps - 1};
    return job;
}

/* Computes one class of phases for each axis into `canvas`, which is [N, height, width, OC] with these
 * `steps`. */
static void convolve_phases(tj_lowering *l, const tj_op *op, const phases *p, tj_view canvas,
                            const int64_t *steps)
{
    tj_job job = phase_job(l, op, p);
    tj_layout *target = &canvas.layout;
    for (int i = 0; i < 2; i++) {
        target->offset += p[i].first * steps[1 + i];
        tj_layout_push(target, p[i].count, steps[1 + i]);
    }
    tj_layout_push(target, job.window.images, steps[0]);
    for (int i = 0; i < 2; i++)
        tj_layout_push(target, job.window.axes[i].outputs, op->attrs.stride.at[i] * steps[1 + i]);
    tj_layout_push(target, job.columns, 1);

    tj_view sums = tj_contract(l, &job);
    tj_expr x = tj_join(l, &sums, 1, target);
    tj_node *sum = tj_read(&x, sums);
    sum = tj_is_real(sum->type) ? sum : tj_narrow(&x, sum, canvas.buffer->type);
    tj_write(&x, canvas, sum);
    canvas.buffer->range = tj_range_union(canvas.buffer->range, sum->range);
}

void tj_lower_transposed_convolution(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *output = op->outputs[0];
    const int64_t *kernel = op->inputs[1]->shape.dims + 1, *stride = op->attrs.stride.at,
                  *pad = op->attrs.pad.at;
    tj_check_zero_points(l, op);
    /* The canvas holds the output and also what negative pads crop from it. */
    tj_shape shape = output->shape;
    int64_t crop[4] = {}, strides[4];
    bool gaps = false;
    for (int i = 0; i < 2; i++) {
        crop[1 + i] = tj_max(-pad[2 * i], 0);
        shape.dims[1 + i] += crop[1 + i] + tj_max(-pad[2 * i + 1], 0);
        gaps |= stride[i] > kernel[i] || pad[2 * i] > 0 || pad[2 * i + 1] > 0;
    }
    tj_view canvas = tj_blank(l, tj_type_is_float(output->type) ? TJ_FP32 : output->type,
                              tj_shape_count(&shape), output->name);
    if (gaps)
        tj_copy(l, canvas, tj_uniform(l->plan, canvas.buffer->type, (tj_scalar){}, canvas.buffer->count));
    canvas = tj_strided(l, canvas, &shape, strides);
    canvas.layout = (tj_layout){tj_max(pad[0], 0) * strides[1] + tj_max(pad[2], 0) * strides[2]};
    canvas.buffer->range = (tj_range){0, 0};
    for (int i = 0; i < 4; i++) {
        phases classes[] = {phase_class(kernel[0], stride[0], i / 2),
                            phase_class(kernel[1], stride[1], i % 2)};
        if (classes[0].count && classes[1].count)
            convolve_phases(l, op, classes, canvas, strides);
    }
    tj_finish_sums(l, (tj_view){canvas.buffer, tj_layout_inside(&output->shape, &shape, crop)});
}
