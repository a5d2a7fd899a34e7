/* Rules for reductions and for the operators that only move data. */
#include "ir/passes/checker.h"

/* The upgrade lists the numbers of the rows. */
constexpr int MAX_ROW_COUNT = 1 << 20;

tj_status tj_rule_argmax(tj_checker *c)
{
    TJ_TRY(tj_check_axis(c));
    const tj_tensor *output = c->op->outputs[0];
    tj_shape shape = *tj_input_shape(c, 0);
    shape.rank--;
    for (int64_t axis = c->op->attrs.axis; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis + 1];
    bool greatest = c->op->code == TJ_OP_ARGMAX;
    TJ_ERROR_IF(c, !output->unranked && output->shape.rank != shape.rank,
                greatest ? "ArgmaxOutputRankMismatch" : "ArgminOutputRankMismatch",
                "%s has rank %d, expected %d", output->name, output->shape.rank, shape.rank);
    return tj_infer(c, &shape, greatest ? "ArgmaxOutputShapeMismatch" : "ArgminOutputShapeMismatch");
}

tj_status tj_rule_reduce(tj_checker *c)
{
    TJ_TRY(tj_check_axis(c));
    int axis = (int)c->op->attrs.axis;
    tj_shape shape = *tj_input_shape(c, 0);
    shape.dims[axis] = 1;
    return tj_infer(
        c, &shape, tj_declares_other(c->op->outputs[0], axis, 1) ? "ShapeOfAxisNotOne" : "DimensionMismatch");
}

tj_status tj_rule_concat(tj_checker *c)
{
    TJ_ERROR_IF(c, c->op->input_count == 0, "ConcatNoInputList", "there are no inputs");
    TJ_TRY(tj_check_axis(c));
    const tj_shape *first = tj_input_shape(c, 0);
    int64_t joined = c->op->attrs.axis;
    tj_shape shape = *first;
    for (size_t i = 1; i < c->op->input_count; i++) {
        const tj_shape *next = tj_input_shape(c, i);
        bool differs = next->rank != first->rank;
        for (int axis = 0; axis < first->rank; axis++)
            differs |= axis != joined && next->dims[axis] != first->dims[axis];
        TJ_ERROR_IF(c, differs,
                    next->rank != first->rank ? "ConcatInputRankMismatch" : "ConcatInputDimMismatch",
                    "input %zu has shape %s, which cannot join %s along axis %jd", i, tj_text(c, next),
                    tj_text(c, first), joined);
        shape.dims[joined] += next->dims[joined];
    }
    return tj_infer(c, &shape, "ConcatShapeSumMismatch");
}

tj_status tj_rule_pad(tj_checker *c)
{
    tj_shape shape = *tj_input_shape(c, 0);
    tj_ints padding;
    TJ_TRY(tj_shape_input(c, 1, 2 * (size_t)shape.rank, "RankMismatch", &padding));
    TJ_TRY(tj_check_list(c, "padding", padding, padding.count, 0, "PadSmallerZero"));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] += padding.at[2 * axis] + padding.at[2 * axis + 1];
    return tj_infer(c, &shape, "PadOutputShapeMismatch");
}

/* Replaces a -1 by the size that makes the shape hold `count` elements. */
static tj_status fill_wildcard(tj_checker *c, tj_shape *shape, int64_t count)
{
    tj_shape others = *shape;
    int wildcard = -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != -1)
            continue;
        TJ_ERROR_IF(c, wildcard >= 0, "ReshapeOutputSizeMultiInference",
                    "the new shape %s has more than one -1", tj_text(c, shape));
        others.dims[wildcard = axis] = 1;
    }
    int64_t known = tj_shape_count(&others);
    if (wildcard < 0 || known <= 0)
        return TJ_OK;
    TJ_ERROR_IF(c, count % known != 0, "ReshapeOutputSizeNonInteger",
                "%jd elements do not divide into shape %s", count, tj_text(c, shape));
    shape->dims[wildcard] = count / known;
    return TJ_OK;
}

tj_status tj_rule_reshape(tj_checker *c)
{
    size_t last = c->op->input_count - 1;
    int64_t rank = tj_shape_count(tj_input_shape(c, last)), count = tj_shape_count(tj_input_shape(c, 0));
    TJ_ERROR_IF(c, rank > TJ_MAX_RANK, "WrongRank",
                "the new shape has rank %jd, and no level allows more than %d", rank, TJ_MAX_RANK);
    tj_ints dims;
    TJ_TRY(tj_shape_input(c, last, (size_t)rank, "TensorSizeInputOutputMismatch", &dims));
    tj_shape shape = {(int)rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dims.at[axis];
    /* The 1.x specification has no wildcard, but exporters write one and the reference model accepts it. */
    if (c->version >= 70 || !tj_shape_is_known(c->op->outputs[0]))
        TJ_TRY(fill_wildcard(c, &shape, count));
    TJ_ERROR_IF(c, tj_shape_count(&shape) != count, "TensorSizeInputOutputMismatch",
                "the input has %jd elements, which do not make shape %s", count, tj_text(c, &shape));
    bool same_count = tj_shape_count(&c->op->outputs[0]->shape) == count;
    return tj_infer(c, &shape,
                    same_count ? "ReshapeNewShapeOutputMismatch" : "TensorSizeInputOutputMismatch");
}

tj_status tj_rule_reverse(tj_checker *c)
{
    TJ_TRY(tj_check_axis(c));
    return tj_infer(c, tj_input_shape(c, 0), "DimensionMismatch");
}

/* In MLIR a size of -1 takes the rest of its axis. */
static tj_ints fill_to_end(tj_checker *c, const tj_shape *shape, tj_ints start, tj_ints size)
{
    int64_t *filled = TJ_NEW(c->arena, int64_t, size.count);
    for (size_t axis = 0; axis < size.count; axis++)
        filled[axis] = size.at[axis] == -1 ? shape->dims[axis] - start.at[axis] : size.at[axis];
    return (tj_ints){filled, size.count};
}

tj_status tj_rule_slice(tj_checker *c)
{
    tj_shape shape = *tj_input_shape(c, 0);
    tj_ints start, size;
    TJ_TRY(tj_shape_input(c, 1, (size_t)shape.rank, "InputSizeStartLengthMismatch", &start));
    TJ_TRY(tj_shape_input(c, 2, (size_t)shape.rank, "InputSizeStartLengthMismatch", &size));
    TJ_TRY(tj_check_list(c, "start", start, start.count, 0, "StartSmallerZero"));
    if (c->op->attrs.lax)
        size = fill_to_end(c, &shape, start, size);
    TJ_TRY(tj_check_list(c, "size", size, size.count, 1, "SizeSmallerEqualZero"));
    for (int axis = 0; axis < shape.rank; axis++) {
        TJ_ERROR_IF(c, start.at[axis] + size.at[axis] > shape.dims[axis], "StartSizeOutsideBounds",
                    "start %jd + size %jd passes the end of axis %d, whose size is %jd", start.at[axis],
                    size.at[axis], axis, shape.dims[axis]);
        shape.dims[axis] = size.at[axis];
    }
    TJ_ERROR_IF(c, c->op->inputs[0]->scales && start.at[shape.rank - 1] % TJ_BLOCK_SIZE,
                "WrongScaledBlockShapeDimension", "the last axis starts at %jd, inside a block of %d",
                start.at[shape.rank - 1], TJ_BLOCK_SIZE);
    return tj_infer(c, &shape, "SizeOutputShapeMismatch");
}

tj_status tj_rule_tile(tj_checker *c)
{
    tj_shape shape = *tj_input_shape(c, 0);
    tj_ints multiples;
    TJ_TRY(tj_shape_input(c, 1, (size_t)shape.rank, "RankMismatch", &multiples));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] *= multiples.at[axis];
    return tj_infer(c, &shape, "TileMultiplesOutputShapeMismatch");
}

tj_status tj_rule_transpose(tj_checker *c)
{
    const tj_shape *input = tj_input_shape(c, 0), *declared = &c->op->outputs[0]->shape;
    tj_ints perms = c->op->attrs.perms;
    TJ_TRY(tj_check_list(c, "perms", perms, (size_t)input->rank, 0, "IndexOutsideBounds"));
    tj_shape shape = {input->rank};
    bool used[TJ_MAX_RANK] = {};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t from = perms.at[axis];
        TJ_ERROR_IF(c, from >= shape.rank, "IndexOutsideBounds", "perms[%d] is %jd, expected 0 to %d", axis,
                    from, shape.rank - 1);
        TJ_ERROR_IF(c, used[from], "IndexUsedTwice", "perms has %jd twice", from);
        used[from] = true;
        shape.dims[axis] = input->dims[from];
    }
    TJ_ERROR_IF(c, c->op->inputs[0]->scales && perms.at[shape.rank - 1] != shape.rank - 1,
                "WrongScaledBlockShapeDimension", "the last axis of a block-scaled tensor must stay last");
    bool other_count = tj_shape_count(declared) != tj_shape_count(input);
    return tj_infer(c, &shape,
                    other_count ? "TensorSizeInputOutputMismatch" : "TransposePermsOutputShapeMismatch");
}

/* The shape of the rows that the indices pick out of the first input. */
static tj_status picked_shape(tj_checker *c, size_t index, tj_shape *picked)
{
    const tj_shape *values = tj_input_shape(c, 0), *indices = tj_input_shape(c, index);
    TJ_ERROR_IF(c, values->dims[0] != indices->dims[0], "BatchMismatch",
                "the values have shape %s and the indices have %s: the batches differ", tj_text(c, values),
                tj_text(c, indices));
    *picked = (tj_shape){3, {values->dims[0], indices->dims[1], values->dims[2]}};
    return TJ_OK;
}

tj_status tj_rule_gather(tj_checker *c)
{
    tj_shape shape;
    TJ_TRY(picked_shape(c, 1, &shape));
    return tj_infer(c, &shape, "DimensionMismatch");
}

tj_status tj_check_row_gather(tj_checker *c, size_t indices)
{
    tj_shape shape;
    int64_t rows = 0, height = tj_input_shape(c, 0)->dims[1];
    TJ_TRY(picked_shape(c, indices, &shape));
    TJ_TRY(tj_constant_input(c, indices + 1, &rows));
    TJ_ERROR_IF(c, rows < 1, nullptr, "row_count is %jd, expected 1 or more", rows);
    shape.dims[1] *= rows;
    TJ_TRY(tj_infer(c, &shape, "DimensionMismatch"));
    TJ_REQUIRE(c, rows <= height, "row_count is %jd, and the values have %jd rows", rows, height);
    if (rows > MAX_ROW_COUNT)
        return tj_blame(c, TJ_CANNOT_RUN, nullptr, "row_count is %jd, and the limit is %d", rows,
                        MAX_ROW_COUNT);
    return TJ_OK;
}

tj_status tj_rule_row_gather(tj_checker *c)
{
    return tj_check_row_gather(c, 1);
}

tj_status tj_rule_scatter(tj_checker *c)
{
    const tj_shape *values = tj_input_shape(c, 0);
    tj_shape rows;
    TJ_TRY(picked_shape(c, 1, &rows));
    TJ_TRY(tj_infer_shape(c, c->op->inputs[2], &rows, "DimensionMismatch"));
    TJ_TRY(tj_infer(c, values, "DimensionMismatch"));
    TJ_REQUIRE(c, c->version <= 70 || rows.dims[1] <= values->dims[1],
               "%jd indices into %jd rows must repeat one, and none may be repeated", rows.dims[1],
               values->dims[1]);
    return TJ_OK;
}
