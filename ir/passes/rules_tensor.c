/* Rules for convolutions, matrix products, pools, FFTs and RESIZE. */
#include "ir/passes/checker.h"

constexpr int RESIZE_MAX_SIZE = 16383;
constexpr int RESIZE_MAX_NUMERATOR = 2048;
constexpr int RESIZE_MAX_SHRINK = 16;

static const char *axis_name(int axis, int spatial_rank)
{
    static const char *const names[] = {"depth", "height", "width"};
    return names[3 - spatial_rank + axis];
}

static void limit_all(tj_checker *c, tj_limit limit, const char *what, tj_ints values)
{
    for (size_t i = 0; i < values.count && tj_check_limit(c, limit, what, values.at[i]); i++)
        continue;
}

/* The bias, and the channels that the input and the weights must agree on. */
static tj_status check_channels(tj_checker *c, size_t bias, int64_t weight_inputs, int64_t outputs)
{
    const tj_shape *input = tj_input_shape(c, 0);
    int64_t channels = input->dims[input->rank - 1], biases = tj_input_shape(c, bias)->dims[0];
    TJ_ERROR_IF(c, channels != weight_inputs, "ChannelMismatch",
                "input has %jd channels, and weight is for %jd", channels, weight_inputs);
    bool may_broadcast = c->version >= 80 && outputs != 1;
    TJ_ERROR_IF(c, biases != outputs && !(may_broadcast && biases == 1), "ConvBiasShapeMismatch",
                "bias has %jd elements, expected %jd%s", biases, outputs, may_broadcast ? " or 1" : "");
    return TJ_OK;
}

static tj_status check_strides_and_pads(tj_checker *c, int spatial_rank, const char *pad_name,
                                        int64_t least_pad)
{
    const tj_attrs *attrs = &c->op->attrs;
    TJ_TRY(tj_check_list(c, "stride", attrs->stride, (size_t)spatial_rank, 1, "StrideSmallerOne"));
    TJ_TRY(tj_check_list(c, pad_name, attrs->pad, 2 * (size_t)spatial_rank, least_pad, "PadSmallerZero"));
    limit_all(c, TJ_LIMIT_STRIDE, "a stride", attrs->stride);
    limit_all(c, TJ_LIMIT_KERNEL, "a pad", attrs->pad);
    return TJ_OK;
}

tj_status tj_check_conv(tj_checker *c, size_t weight_index, size_t bias)
{
    const tj_attrs *attrs = &c->op->attrs;
    const tj_shape *input = tj_input_shape(c, 0), *weight = tj_input_shape(c, weight_index);
    int spatial_rank = input->rank - 2;
    bool depthwise = c->op->code == TJ_OP_DEPTHWISE_CONV2D;
    TJ_TRY(check_strides_and_pads(c, spatial_rank, "pad", 0));
    TJ_TRY(tj_check_list(c, "dilation", attrs->dilation, (size_t)spatial_rank, 1, "DilationSmallerOne"));
    tj_shape output = *input;
    for (int axis = 0; axis < spatial_rank; axis++) {
        int64_t size = input->dims[1 + axis], kernel = weight->dims[axis + !depthwise];
        int64_t before = attrs->pad.at[2 * axis], after = attrs->pad.at[2 * axis + 1];
        int64_t reach = (kernel - 1) * attrs->dilation.at[axis], stride = attrs->stride.at[axis];
        int64_t span = size - 1 + before + after - reach;
        TJ_ERROR_IF(c, span % stride != 0, "ConvOutputShapeNonInteger",
                    "%s (%jd - 1 + %jd + %jd - %jd) = %jd is not a multiple of stride %jd",
                    axis_name(axis, spatial_rank), size, before, after, reach, span, stride);
        output.dims[1 + axis] = span / stride + 1;
        tj_check_limit(c, TJ_LIMIT_KERNEL, "kernel size times dilation", kernel * attrs->dilation.at[axis]);
    }
    int64_t channels = depthwise ? weight->dims[2] * weight->dims[3] : weight->dims[0];
    TJ_TRY(check_channels(c, bias, weight->dims[weight->rank - 1 - depthwise], channels));
    output.dims[output.rank - 1] = channels;
    return tj_infer(c, &output, "ConvOutputShapeMismatch");
}

tj_status tj_rule_conv(tj_checker *c)
{
    return tj_check_conv(c, 1, 2);
}

tj_status tj_rule_transpose_conv(tj_checker *c)
{
    const tj_attrs *attrs = &c->op->attrs;
    const tj_shape *input = tj_input_shape(c, 0), *weight = tj_input_shape(c, 1);
    TJ_TRY(check_strides_and_pads(c, 2, "out_pad", INT32_MIN));
    tj_shape output = {4, {input->dims[0], 0, 0, weight->dims[0]}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t kernel = weight->dims[1 + axis];
        int64_t before = attrs->pad.at[2 * axis], after = attrs->pad.at[2 * axis + 1];
        TJ_ERROR_IF(c, tj_min(before, after) <= -kernel, "PadLargerEqualKernel",
                    "out_pad is %jd, and must be more than minus the kernel's %s of %jd",
                    tj_min(before, after), axis_name(axis, 2), kernel);
        output.dims[1 + axis] =
            (input->dims[1 + axis] - 1) * attrs->stride.at[axis] + before + after + kernel;
        tj_check_limit(c, TJ_LIMIT_KERNEL, "a kernel size", kernel);
    }
    TJ_TRY(check_channels(c, 2, weight->dims[3], weight->dims[0]));
    TJ_TRY(tj_infer(c, &output, "ConvOutputShapeMismatch"));
    if (c->version >= 100)
        return TJ_OK;
    TJ_TRY(tj_check_list(c, "output_shape", attrs->output_shape, 4, -1, "ConvOutputShapeMismatch"));
    for (int axis = 0; axis < 4; axis++) {
        int64_t size = attrs->output_shape.at[axis];
        TJ_ERROR_IF(c, size != output.dims[axis] && size != -1, "ConvOutputShapeMismatch",
                    "output_shape[%d] is %jd, expected %jd", axis, size, output.dims[axis]);
    }
    return TJ_OK;
}

tj_status tj_rule_fully_connected(tj_checker *c)
{
    const tj_shape *weight = tj_input_shape(c, 1);
    TJ_TRY(check_channels(c, 2, weight->dims[1], weight->dims[0]));
    return tj_infer(c, &(tj_shape){2, {tj_input_shape(c, 0)->dims[0], weight->dims[0]}}, "DimensionMismatch");
}

static tj_status check_matrix_rank(tj_checker *c, const char *name, int rank)
{
    TJ_ERROR_IF(c, c->version < 110 ? rank != 3 : rank < 2, "WrongRank", "%s has rank %d, expected %s", name,
                rank, c->version < 110 ? "3" : "2 or more");
    return tj_check_strict_limit(c, TJ_LIMIT_RANK, "WrongRank", "a matrix's rank", rank);
}

/* From 1.1, batch axes are matched from the last, and those of size 1 broadcast. */
tj_status tj_rule_matmul(tj_checker *c)
{
    const tj_shape *a = tj_input_shape(c, 0), *b = tj_input_shape(c, 1);
    tj_type accumulator = c->op->attrs.acc_type, type = c->op->outputs[0]->type;
    TJ_ERROR_IF(c, accumulator && accumulator != type, "WrongAccumulatorType",
                "accum_dtype is %s, expected %s like the output", tj_type_name(accumulator),
                tj_type_name(type));
    TJ_TRY(check_matrix_rank(c, "A", a->rank));
    TJ_TRY(check_matrix_rank(c, "B", b->rank));
    bool transposed = c->op->code == TJ_OP_MATMUL_T;
    TJ_ERROR_IF(c, a->dims[a->rank - 1] != b->dims[b->rank - 2 + transposed], "MatmulInputShapeMismatch",
                "A has shape %s and B has %s: the inner sizes differ", tj_text(c, a), tj_text(c, b));
    tj_shape output = {(int)tj_max(a->rank, b->rank)};
    for (int back = 3; back <= output.rank; back++) {
        int64_t m = back <= a->rank ? a->dims[a->rank - back] : 1,
                n = back <= b->rank ? b->dims[b->rank - back] : 1;
        TJ_ERROR_IF(c, m != n && (c->version < 110 || (m != 1 && n != 1)), "MatmulBatchShapeMismatch",
                    "A has shape %s and B has %s: the batches differ", tj_text(c, a), tj_text(c, b));
        output.dims[output.rank - back] = m == 1 ? n : m;
    }
    output.dims[output.rank - 2] = a->dims[a->rank - 2];
    output.dims[output.rank - 1] = b->dims[b->rank - 1 - transposed];
    return tj_infer(c, &output, "MatmulOutputShapeMismatch");
}

tj_status tj_rule_pool(tj_checker *c)
{
    const tj_attrs *attrs = &c->op->attrs;
    TJ_TRY(tj_check_list(c, "kernel", attrs->kernel, 2, 1, "KernelSmallerOne"));
    TJ_TRY(check_strides_and_pads(c, 2, "pad", 0));
    limit_all(c, TJ_LIMIT_KERNEL, "a kernel size", attrs->kernel);
    tj_shape output = *tj_input_shape(c, 0);
    for (int axis = 0; axis < 2; axis++) {
        int64_t kernel = attrs->kernel.at[axis],
                pad = tj_max(attrs->pad.at[2 * axis], attrs->pad.at[2 * axis + 1]);
        TJ_ERROR_IF(c, pad >= kernel, "PadLargerEqualKernel",
                    "pad is %jd, and must be less than the kernel's %s of %jd", pad, axis_name(axis, 2),
                    kernel);
    }
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = output.dims[1 + axis], kernel = attrs->kernel.at[axis],
                stride = attrs->stride.at[axis];
        int64_t before = attrs->pad.at[2 * axis], after = attrs->pad.at[2 * axis + 1];
        int64_t span = size + before + after - kernel;
        TJ_ERROR_IF(c, span % stride != 0, "PoolingOutputShapeNonInteger",
                    "%s (%jd + %jd + %jd - %jd) = %jd is not a multiple of stride %jd", axis_name(axis, 2),
                    size, before, after, kernel, span, stride);
        output.dims[1 + axis] = span / stride + 1;
    }
    return tj_infer(c, &output, "PoolingOutputShapeMismatch");
}

tj_status tj_rule_adaptive_pool(tj_checker *c)
{
    tj_attrs *attrs = &c->op->attrs;
    size_t first = c->op->input_count - 3;
    TJ_TRY(tj_shape_input(c, first, 2, "WrongAttributeLength", &attrs->kernel));
    TJ_TRY(tj_shape_input(c, first + 1, 2, "WrongAttributeLength", &attrs->stride));
    TJ_TRY(tj_shape_input(c, first + 2, 4, "WrongAttributeLength", &attrs->pad));
    return tj_rule_pool(c);
}

tj_status tj_rule_fft(tj_checker *c)
{
    const tj_op *op = c->op;
    tj_shape shape = *tj_input_shape(c, 0);
    TJ_ERROR_IF(c, op->input_count == 2 && !tj_shape_equal(&shape, tj_input_shape(c, 1)),
                "FFTInputShapeMismatch", "input_real has shape %s, and input_imag has %s", tj_text(c, &shape),
                tj_text(c, tj_input_shape(c, 1)));
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = shape.dims[1 + axis];
        TJ_ERROR_IF(c, size < 1 || (size & (size - 1)), "KernelNotPowerOfTwo",
                    "%s is %jd, which is not a power of two", axis_name(axis, 2), size);
        tj_check_limit(c, TJ_LIMIT_KERNEL, axis_name(axis, 2), size);
    }
    if (op->code == TJ_OP_RFFT2D)
        shape.dims[2] = shape.dims[2] / 2 + 1;
    for (size_t i = 0; i < op->output_count; i++) {
        bool other_batch = tj_declares_other(op->outputs[i], 0, shape.dims[0]);
        TJ_TRY(tj_infer_shape(c, op->outputs[i], &shape,
                              other_batch ? "BatchMismatch" : "FFTOutputShapeMismatch"));
    }
    return TJ_OK;
}

typedef struct resize_axis {
    char letter;
    int64_t numerator, denominator, offset, border;
} resize_axis;

static tj_status check_resize_axis(tj_checker *c, const resize_axis *a)
{
    int64_t n = a->numerator, d = a->denominator, reach = RESIZE_MAX_SHRINK * n;
    TJ_ERROR_IF(c, n <= 0 || d <= 0, "ScaleSmallerEqualZero",
                "scale_%c is %jd/%jd, and both must be 1 or more", a->letter, n, d);
    TJ_ERROR_IF(c, n > RESIZE_MAX_NUMERATOR, "ScaleNLargerMax", "scale_%c_n is %jd, expected %d or less",
                a->letter, n, RESIZE_MAX_NUMERATOR);
    TJ_ERROR_IF(c, d >= reach, "ScaleDLargerMax", "scale_%c is %jd/%jd, which breaks scale_d < 16 * scale_n",
                a->letter, n, d);
    TJ_ERROR_IF(c, a->offset < -n || a->offset >= reach,
                a->offset < 0 ? "OffsetSmallerMin" : "OffsetLargerEqualMax",
                "offset_%c is %jd, expected %jd to %jd", a->letter, a->offset, -n, reach - 1);
    TJ_ERROR_IF(c, a->border < -reach || a->border >= n,
                a->border < 0 ? "BorderSmallerMin" : "BorderLargerEqualMax",
                "border_%c is %jd, expected %jd to %jd", a->letter, a->border, -reach, n - 1);
    tj_check_limit(c, TJ_LIMIT_SCALE, "the scale", n / d);
    return TJ_OK;
}

static tj_status check_resize_mode(tj_checker *c)
{
    tj_resize_mode mode = c->op->attrs.resize_mode;
    tj_type input = c->op->inputs[0]->type, output = c->op->outputs[0]->type;
    TJ_ERROR_IF(c, mode == TJ_RESIZE_UNSET, nullptr, "mode is not set, expected NEAREST or BILINEAR");
    bool bilinear = mode == TJ_RESIZE_BILINEAR;
    TJ_ERROR_IF(c, c->op->inputs[0]->scales && (bilinear || input != output), "WrongInputType",
                "a block-scaled tensor can only be resized by NEAREST, to its own type");
    TJ_ERROR_IF(c, (input == TJ_INT8 || input == TJ_INT16) && bilinear == (input == output),
                "WrongOutputType", "output is %s, and %s of %s gives %s", tj_type_name(output),
                bilinear ? "BILINEAR" : "NEAREST", tj_type_name(input),
                tj_type_name(!bilinear          ? input
                             : input == TJ_INT8 ? TJ_INT32
                                                : TJ_INT48));
    return TJ_OK;
}

tj_status tj_rule_resize(tj_checker *c)
{
    tj_ints scale, offset, border;
    TJ_TRY(check_resize_mode(c));
    TJ_TRY(tj_shape_input(c, 1, 4, "WrongAttributeLength", &scale));
    TJ_TRY(tj_shape_input(c, 2, 2, "WrongAttributeLength", &offset));
    TJ_TRY(tj_shape_input(c, 3, 2, "WrongAttributeLength", &border));
    const tj_tensor *declared = c->op->outputs[0];
    tj_shape output = *tj_input_shape(c, 0);
    resize_axis axes[2];
    for (int i = 0; i < 2; i++) {
        axes[i] = (resize_axis){"yx"[i], scale.at[2 * i], scale.at[2 * i + 1], offset.at[i], border.at[i]};
        TJ_TRY(check_resize_axis(c, &axes[i]));
    }
    for (int i = 0; i < 2; i++) {
        const resize_axis *a = &axes[i];
        int64_t size = output.dims[1 + i], span = (size - 1) * a->numerator - a->offset + a->border;
        output.dims[1 + i] = span / a->denominator + 1;
        TJ_ERROR_IF(c, tj_max(size, output.dims[1 + i]) > RESIZE_MAX_SIZE, "MaxDimExceeded",
                    "%s goes from %jd to %jd, and both must be %d or less", axis_name(i, 2), size,
                    output.dims[1 + i], RESIZE_MAX_SIZE);
        TJ_ERROR_IF(c, span % a->denominator != 0, "ResizeOutputShapeNonInteger",
                    "%s ((%jd - 1) * %jd - %jd + %jd) = %jd is not a multiple of scale_%c_d %jd",
                    axis_name(i, 2), size, a->numerator, a->offset, a->border, span, a->letter,
                    a->denominator);
    }
    return tj_infer(c, &output,
                    tj_declares_other(declared, 0, output.dims[0])   ? "BatchMismatch"
                    : tj_declares_other(declared, 3, output.dims[3]) ? "ChannelMismatch"
                                                                     : "ResizeOutputShapeMismatch");
}
