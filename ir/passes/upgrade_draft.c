/* The operators of the 1.1 draft, as chains of older ones that fuse again when they are lowered.
 * A block-scaled tensor becomes two, its values and its scales, and arithmetic on it is done in fp32. */
#include "ir/passes/rewrite.h"
#include <assert.h>

static tj_tensor *same_as(tj_rewriter *u, const tj_tensor *model)
{
    return tj_like(u, model, &model->shape);
}

/* One row for each block: `width` is TJ_BLOCK_SIZE for values, and 1 for scales. */
static tj_tensor *as_blocks(tj_rewriter *u, tj_tensor *tensor, int64_t width)
{
    tj_shape shape = {2, {tj_shape_count(&tensor->shape) / width, width}};
    return tj_cast(u, tj_reshape(u, tensor, &shape), TJ_FP32);
}

static tj_tensor *multiply(tj_rewriter *u, tj_tensor *blocks, tj_tensor *factors)
{
    tj_tensor *product = same_as(u, blocks);
    return TJ_EMIT(u, TJ_OP_MUL, product, blocks, factors, tj_zero(u, TJ_INT8));
}

static tj_tensor *to_fp32(tj_rewriter *u, tj_tensor *values, tj_tensor *scales)
{
    tj_tensor *blocks = as_blocks(u, values, TJ_BLOCK_SIZE), *factors = as_blocks(u, scales, 1);
    return tj_reshape(u, multiply(u, blocks, factors), &values->shape);
}

static void quantize(tj_rewriter *u, tj_tensor *input, tj_tensor *values, tj_tensor *scales)
{
    tj_tensor *blocks = as_blocks(u, input, TJ_BLOCK_SIZE);
    tj_shape column = {2, {blocks->shape.dims[0], 1}};
    tj_tensor *magnitudes = TJ_EMIT(u, TJ_OP_ABS, same_as(u, blocks), blocks);
    tj_tensor *greatest = TJ_EMIT(u, TJ_OP_REDUCE_MAX, tj_like(u, blocks, &column), magnitudes);
    greatest->producer->attrs.axis = 1;
    tj_tensor *chosen = TJ_EMIT(u, TJ_OP_BLOCK_SCALE, tj_like(u, scales, &column), greatest);
    chosen->producer->attrs.acc_type = values->type;
    tj_deliver(u, chosen, scales);
    /* The reciprocal of a power of two is exact. */
    tj_tensor *factors = tj_cast(u, chosen, TJ_FP32);
    factors = TJ_EMIT(u, TJ_OP_RECIPROCAL, same_as(u, factors), factors);
    tj_deliver(u, multiply(u, blocks, factors), values);
}

static void rewrite_cast(tj_rewriter *u, tj_op *op)
{
    tj_tensor *input = op->inputs[0], *output = op->outputs[0];
    if (output->scales)
        quantize(u, input, output, output->scales);
    else if (input->scales)
        tj_deliver(u, to_fp32(u, input, input->scales), output);
    else
        tj_keep(u, op);
}

/* The two factors of a product. Lowering takes any mixture of plain floats. */
static void restore_factors(tj_rewriter *u, tj_op *op)
{
    for (size_t i = 0; i < 2; i++)
        if (op->inputs[i]->scales)
            op->inputs[i] = to_fp32(u, op->inputs[i], op->inputs[i]->scales);
}

/* The matrices as [batches, rows, columns], repeated to match the batch axes of `output`. */
static tj_tensor *as_batches(tj_rewriter *u, tj_tensor *matrices, const tj_shape *output)
{
    const tj_shape *own = &matrices->shape;
    assert(own->rank >= 2 && output->rank >= 2);
    tj_shape padded = {output->rank}, full = *output;
    for (int axis = 0; axis < output->rank; axis++) {
        int from = axis - (output->rank - own->rank);
        padded.dims[axis] = from < 0 ? 1 : own->dims[from];
    }
    int64_t rows = full.dims[full.rank - 2] = own->dims[own->rank - 2];
    int64_t columns = full.dims[full.rank - 1] = own->dims[own->rank - 1];
    if (!tj_shape_equal(&padded, &full))
        matrices = tj_stretch(u, tj_reshape(u, matrices, &padded), &full);
    return tj_reshape(u, matrices,
                      &(tj_shape){3, {tj_shape_count(&matrices->shape) / rows / columns, rows, columns}});
}

static tj_tensor *as_one_batch(tj_rewriter *u, tj_tensor *matrices)
{
    int64_t columns = matrices->shape.dims[matrices->shape.rank - 1];
    return tj_reshape(u, matrices, &(tj_shape){3, {1, tj_shape_count(&matrices->shape) / columns, columns}});
}

static tj_tensor *transposed(tj_rewriter *u, tj_tensor *batches)
{
    static const int64_t perms[] = {0, 2, 1};
    const int64_t *dims = batches->shape.dims;
    tj_tensor *output = tj_like(u, batches, &(tj_shape){3, {dims[0], dims[2], dims[1]}});
    TJ_EMIT(u, TJ_OP_TRANSPOSE, output, batches)->producer->attrs.perms = (tj_ints){perms, 3};
    return output;
}

static void rewrite_matmul(tj_rewriter *u, tj_op *op)
{
    restore_factors(u, op);
    tj_tensor *output = op->outputs[0], *a = op->inputs[0], *b = op->inputs[1];
    /* If all batches share B, they are just more rows of A. */
    bool shared =
        tj_shape_count(&b->shape) == b->shape.dims[b->shape.rank - 2] * b->shape.dims[b->shape.rank - 1];
    a = shared ? as_one_batch(u, a) : as_batches(u, a, &output->shape);
    b = shared ? as_one_batch(u, b) : as_batches(u, b, &output->shape);
    op->inputs[0] = a;
    op->inputs[1] = b = op->code == TJ_OP_MATMUL_T ? transposed(u, b) : b;
    op->code = TJ_OP_MATMUL;
    tj_shape shape = {3, {a->shape.dims[0], a->shape.dims[1], b->shape.dims[2]}};
    if (!tj_shape_equal(&shape, &output->shape))
        op->outputs[0] = tj_like(u, op->outputs[0], &shape);
    tj_keep(u, op);
    if (op->outputs[0] != output)
        tj_deliver(u, op->outputs[0], output);
}

/* Two pairs of values and scales become two fp32 inputs; zero points follow the first `kept` inputs. */
static void dequantize_pairs(tj_rewriter *u, tj_op *op, tj_opcode code, size_t kept)
{
    tj_tensor **inputs = op->inputs;
    inputs[0] = to_fp32(u, inputs[0], inputs[1]);
    inputs[1] = to_fp32(u, inputs[2], inputs[3]);
    if (kept == 3)
        inputs[2] = inputs[4];
    inputs[kept] = inputs[kept + 1] = tj_zero(u, TJ_FP32);
    op->input_count = kept + 2;
    op->code = code;
    op->attrs.acc_type = TJ_FP32;
    tj_rewrite_draft_op(u, op);
}

/* Each index, followed by those of the rows after it. */
static tj_tensor *spread_indices(tj_rewriter *u, tj_tensor *indices, const tj_tensor *row_count)
{
    int64_t rows = tj_element_int(TJ_INT32, row_count->data, 0);
    int64_t batches = indices->shape.dims[0], count = indices->shape.dims[1];
    if (rows == 1)
        return indices;
    tj_tensor *steps = tj_like(u, indices, &(tj_shape){3, {1, 1, rows}});
    void *data = tj_arena_alloc(&u->graph->arena, (size_t)rows * tj_type_size(steps->type));
    for (int64_t i = 0; i < rows; i++)
        tj_set_element_int(steps->type, data, (size_t)i, i);
    steps->data = data;
    tj_tensor *firsts = tj_reshape(u, indices, &(tj_shape){3, {batches, count, 1}});
    tj_tensor *all =
        TJ_EMIT(u, TJ_OP_ADD, tj_like(u, indices, &(tj_shape){3, {batches, count, rows}}), firsts, steps);
    return tj_reshape(u, all, &(tj_shape){2, {batches, count * rows}});
}

static void rewrite_row_gather(tj_rewriter *u, const tj_op *op)
{
    size_t members = op->output_count;
    tj_tensor *indices = spread_indices(u, op->inputs[members], op->inputs[members + 1]);
    for (size_t i = 0; i < members; i++)
        TJ_EMIT(u, TJ_OP_GATHER, op->outputs[i], op->inputs[i], indices);
    if (op->outputs[0]->scales)
        TJ_EMIT(u, TJ_OP_GATHER, op->outputs[0]->scales, op->inputs[0]->scales, indices);
}

/* An operator that moves values does the same to their scales. */
static void move_scales(tj_rewriter *u, const tj_op *op)
{
    tj_tensor *output = op->outputs[0]->scales;
    tj_op *twin = tj_add_op_for(u->graph, u->block, op->code, op);
    twin->attrs = op->attrs;
    for (size_t i = 0; i < op->input_count; i++)
        tj_add_input(u->graph, twin, op->inputs[i]->scales ? op->inputs[i]->scales : op->inputs[i]);
    tj_add_output(u->graph, twin, output);
    output->producer = twin;
    if (op->code == TJ_OP_RESHAPE || op->code == TJ_OP_SLICE)
        twin->inputs[twin->input_count - 1] = tj_shape_value(u, &output->shape);
    if (op->code == TJ_OP_SLICE) {
        tj_shape start = {output->shape.rank};
        for (int axis = 0; axis < start.rank; axis++)
            start.dims[axis] = tj_element_int(TJ_SHAPE, op->inputs[1]->data, (size_t)axis);
        start = tj_scales_shape(&start);
        twin->inputs[1] = tj_shape_value(u, &start);
    }
}

static void keep_with_scales(tj_rewriter *u, tj_op *op)
{
    if (op->code == TJ_OP_COND_IF || op->code == TJ_OP_WHILE_LOOP || op->code == TJ_OP_CUSTOM) {
        tj_list_scales(u->graph, &op->inputs, &op->input_count);
        tj_list_scales(u->graph, &op->outputs, &op->output_count);
    } else if (op->output_count && op->outputs[0]->scales) {
        move_scales(u, op);
    }
    tj_keep(u, op);
}

void tj_rewrite_draft_op(tj_rewriter *u, tj_op *op)
{
    switch (op->code) {
    case TJ_OP_CAST:
        rewrite_cast(u, op);
        break;
    case TJ_OP_CAST_TO_BLOCK_SCALED:
        quantize(u, op->inputs[0], op->outputs[0], op->outputs[1]);
        break;
    case TJ_OP_CAST_FROM_BLOCK_SCALED:
        tj_deliver(u, to_fp32(u, op->inputs[0], op->inputs[1]), op->outputs[0]);
        break;
    case TJ_OP_CONV2D:
    case TJ_OP_CONV3D:
    case TJ_OP_DEPTHWISE_CONV2D:
    case TJ_OP_TRANSPOSE_CONV2D:
        restore_factors(u, op);
        tj_keep(u, op);
        break;
    case TJ_OP_MATMUL:
    case TJ_OP_MATMUL_T:
        rewrite_matmul(u, op);
        break;
    case TJ_OP_CONV2D_BLOCK_SCALED:
        dequantize_pairs(u, op, TJ_OP_CONV2D, 3);
        break;
    case TJ_OP_MATMUL_T_BLOCK_SCALED:
        dequantize_pairs(u, op, TJ_OP_MATMUL_T, 2);
        break;
    case TJ_OP_MAX_POOL2D_ADAPTIVE:
    case TJ_OP_AVG_POOL2D_ADAPTIVE: /* the check has copied the last three inputs to attributes */
        op->code = op->code == TJ_OP_MAX_POOL2D_ADAPTIVE ? TJ_OP_MAX_POOL2D : TJ_OP_AVG_POOL2D;
        op->input_count -= 3;
        tj_keep(u, op);
        break;
    case TJ_OP_RESHAPE_BLOCK_SCALED:
        for (size_t i = 0; i < op->output_count; i++)
            tj_deliver(u, op->inputs[i], op->outputs[i]);
        break;
    case TJ_OP_ROW_GATHER:
    case TJ_OP_ROW_GATHER_BLOCK_SCALED:
        rewrite_row_gather(u, op);
        break;
    default:
        keep_with_scales(u, op);
    }
}
