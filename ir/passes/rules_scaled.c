/* Rules for block-scaled tensors, and for the operators that take values and scales as two operands. */
#include "ir/passes/checker.h"

static tj_status check_blocks(tj_checker *c, const tj_tensor *values, const char *rule)
{
    const tj_shape *shape = &values->shape;
    TJ_ERROR_IF(
        c, !tj_type_is_float(values->type) || tj_type_size(values->type) != 1 || values->type == TJ_FP8UE8M0,
        "WrongInputType", "%s is %s, which cannot be block-scaled", values->name, tj_type_name(values->type));
    TJ_ERROR_IF(c, shape->rank == 0 || shape->dims[shape->rank - 1] % TJ_BLOCK_SIZE, rule,
                "%s has shape %s, whose last axis does not divide into blocks of %d", values->name,
                tj_text(c, shape), TJ_BLOCK_SIZE);
    return TJ_OK;
}

tj_status tj_check_block_scaled(tj_checker *c, const tj_tensor *tensor)
{
    const tj_tensor *scales = tensor->scales;
    TJ_ERROR_IF(c, scales->type != TJ_FP8UE8M0 || c->version < 110, "WrongInputType",
                "%s has scales of %s, expected fp8ue8m0 and TOSA 1.1", tensor->name,
                tj_type_name(scales->type));
    TJ_TRY(check_blocks(c, tensor, "WrongScaledBlockShapeDimension"));
    TJ_ERROR_IF(c, tensor->data && !scales->data, nullptr, "the scales of constant %s are missing or too few",
                tensor->name);
    return TJ_OK;
}

static tj_status check_block_size(tj_checker *c, int64_t expected)
{
    TJ_ERROR_IF(c, c->op->attrs.block_size != expected, "UnknownBlockSizeEnum",
                "block_size is %jd, expected %jd", c->op->attrs.block_size, expected);
    return TJ_OK;
}

/* `pair` is values, then their scales. */
static tj_status check_pair(tj_checker *c, tj_tensor *const *pair)
{
    TJ_TRY(check_block_size(c, TJ_BLOCK_SIZE));
    TJ_TRY(check_blocks(c, pair[0], "WrongBlockSizeDimension"));
    tj_shape shape = tj_scales_shape(&pair[0]->shape);
    return tj_infer_shape(c, pair[1], &shape, "InputDimensionMismatch");
}

tj_status tj_rule_quantize(tj_checker *c)
{
    TJ_TRY(tj_infer(c, tj_input_shape(c, 0), "DimensionMismatch"));
    return check_pair(c, c->op->outputs);
}

tj_status tj_rule_dequantize(tj_checker *c)
{
    TJ_TRY(check_pair(c, c->op->inputs));
    return tj_infer(c, tj_input_shape(c, 0), "DimensionMismatch");
}

tj_status tj_rule_scaled_matmul(tj_checker *c)
{
    const tj_shape *a = tj_input_shape(c, 0), *b = tj_input_shape(c, 2);
    TJ_TRY(check_pair(c, c->op->inputs));
    TJ_TRY(check_pair(c, c->op->inputs + 2));
    TJ_ERROR_IF(c, b->dims[0] != 1 && b->dims[0] != a->dims[0], "MatmulTBlockScaledBroadcastShapeMismatch",
                "B has %jd batches, expected 1 or %jd", b->dims[0], a->dims[0]);
    TJ_ERROR_IF(c, a->dims[2] != b->dims[2], "MatmulInputShapeMismatch", "A has rows of %jd, and B of %jd",
                a->dims[2], b->dims[2]);
    return tj_infer(c, &(tj_shape){3, {a->dims[0], a->dims[1], b->dims[1]}}, "MatmulOutputShapeMismatch");
}

tj_status tj_rule_scaled_conv(tj_checker *c)
{
    tj_attrs *attrs = &c->op->attrs;
    TJ_TRY(check_pair(c, c->op->inputs));
    TJ_TRY(check_pair(c, c->op->inputs + 2));
    TJ_TRY(tj_shape_input(c, 5, 4, "WrongAttributeLength", &attrs->pad));
    TJ_TRY(tj_shape_input(c, 6, 2, "WrongAttributeLength", &attrs->stride));
    TJ_TRY(tj_shape_input(c, 7, 2, "WrongAttributeLength", &attrs->dilation));
    return tj_check_conv(c, 2, 4);
}

/* For an operator whose first input and output may each be followed by scales. */
static tj_status check_optional_scales(tj_checker *c)
{
    if (c->op->output_count == 1)
        return check_block_size(c, 1);
    TJ_TRY(check_pair(c, c->op->inputs));
    return check_pair(c, c->op->outputs);
}

tj_status tj_rule_list_reshape(tj_checker *c)
{
    TJ_TRY(tj_rule_reshape(c));
    return check_optional_scales(c);
}

tj_status tj_rule_list_gather(tj_checker *c)
{
    TJ_TRY(tj_check_row_gather(c, c->op->output_count));
    return check_optional_scales(c);
}
