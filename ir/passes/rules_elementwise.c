/* Rules for the operators that work on each element alone. */
#include "ir/passes/checker.h"
#include <math.h>

static tj_status broadcast(tj_checker *c, tj_shape *shape, const tj_shape *other)
{
    TJ_ERROR_IF(c, other->rank != shape->rank, "RankMismatch", "inputs of shapes %s and %s differ in rank",
                tj_text(c, shape), tj_text(c, other));
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t a = shape->dims[axis], b = other->dims[axis];
        TJ_ERROR_IF(c, a != b && a != 1 && b != 1, "BroadcastShapesMismatch",
                    "shapes %s and %s do not broadcast: axis %d is %jd and %jd", tj_text(c, shape),
                    tj_text(c, other), axis, a, b);
    }
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = shape->dims[axis] == 1 ? other->dims[axis] : shape->dims[axis];
    return TJ_OK;
}

tj_status tj_rule_broadcast(tj_checker *c)
{
    const tj_op *op = c->op;
    const tj_operand *operands = tj_signature_of(op)->inputs;
    const tj_shape *declared = &op->outputs[0]->shape;
    tj_shape shape = *tj_input_shape(c, 0);
    size_t count = 1;
    for (; count < op->input_count && !operands[count].constant; count++)
        TJ_TRY(broadcast(c, &shape, tj_input_shape(c, count)));
    /* Up to 0.60, inputs broadcast to whatever the output declares. */
    for (int axis = 0; c->version <= 60 && count > 1 && axis < shape.rank && axis < declared->rank; axis++)
        shape.dims[axis] = shape.dims[axis] == 1 ? declared->dims[axis] : shape.dims[axis];
    return tj_infer(c, &shape, "DimensionMismatch");
}

tj_status tj_rule_clamp(tj_checker *c)
{
    tj_scalar min = c->op->attrs.min, max = c->op->attrs.max;
    if (tj_type_is_float(c->op->outputs[0]->type)) {
        TJ_ERROR_IF(c, c->version >= 100 && (isnan(min.f) || isnan(max.f)), nullptr,
                    "the bounds are %g and %g, and neither may be NaN", min.f, max.f);
        TJ_ERROR_IF(c, max.f < min.f, "MaxSmallerMin", "the maximum %.9g is below the minimum %.9g", max.f,
                    min.f);
    } else {
        TJ_ERROR_IF(c, max.i < min.i, "MaxSmallerMin", "the maximum %jd is below the minimum %jd", max.i,
                    min.i);
    }
    return tj_rule_broadcast(c);
}

tj_status tj_rule_mul(tj_checker *c)
{
    TJ_TRY(tj_rule_broadcast(c));
    const tj_tensor *shift = c->op->inputs[2];
    tj_type type = c->op->inputs[0]->type;
    int64_t amount = shift->data ? tj_element_int(shift->type, shift->data, 0) : 0;
    if (amount == 0 || type == TJ_INT32)
        return TJ_OK;
    bool is_error = c->version <= 60;
    return tj_blame(c, is_error ? TJ_ERROR : TJ_UNPREDICTABLE, is_error ? nullptr : "REQUIRE",
                    "shift is %jd, and must be 0 for %s: only int32 takes a shift", amount,
                    tj_type_is_float(type) ? "floats" : tj_type_name(type));
}

tj_status tj_rule_table(tj_checker *c)
{
    tj_type type = c->op->inputs[0]->type;
    int64_t length = tj_input_shape(c, 1)->dims[0], expected = type == TJ_INT8 ? 256 : 513;
    TJ_ERROR_IF(c, length != expected && (type == TJ_INT8 || type == TJ_INT16), "WrongAttributeLength",
                "table has %jd entries, expected %jd for %s", length, expected, tj_type_name(type));
    return tj_rule_broadcast(c);
}

tj_status tj_rule_cast(tj_checker *c)
{
    tj_type type = c->op->inputs[0]->type;
    TJ_ERROR_IF(c, c->op->attrs.input_unsigned && c->version < 110, nullptr,
                "input_unsigned is set, which needs TOSA 1.1");
    TJ_ERROR_IF(c, c->op->attrs.input_unsigned && (tj_type_is_float(type) || type == TJ_BOOL),
                "CastInputUnsignedInvalidType", "input_unsigned is set, and the input is %s",
                tj_type_name(type));
    return tj_rule_broadcast(c);
}

/* RESCALE's input or its output. */
typedef struct rescale_side {
    const char *name, *title;
    tj_type type;
    bool is_unsigned;
    const tj_tensor *zero_point;
} rescale_side;

static int bits_of(const rescale_side *side)
{
    return tj_type_defs[side->type].bits;
}

static tj_status check_rescale_zero_point(tj_checker *c, const rescale_side *side)
{
    if (!side->zero_point->data || bits_of(side) == 8)
        return TJ_OK;
    int64_t value = tj_element_int(side->zero_point->type, side->zero_point->data, 0);
    if (bits_of(side) == 16 && side->is_unsigned) {
        value = value < 0 ? tj_wrap(TJ_UINT16, value) : value;
        TJ_ERROR_IF(c, value != 0 && value != 32768,
                    tj_format(c->arena, "U16%sZeroPointNotValid", side->title),
                    "%s_zp is %jd, and must be 0 or 32768 for unsigned 16-bit data", side->name, value);
        return TJ_OK;
    }
    TJ_ERROR_IF(c, value != 0, tj_format(c->arena, "%sZeroPointNotZero", side->title),
                "%s_zp is %jd, and must be 0 for %s", side->name, value, tj_type_name(side->type));
    return TJ_OK;
}

static tj_status check_rescale_signs(tj_checker *c, const rescale_side sides[2])
{
    bool modern = c->version >= 100;
    TJ_ERROR_IF(c, modern && sides[0].is_unsigned && sides[1].is_unsigned,
                "RescaleInputUnsignedOutputUnsigned", "input_unsigned and output_unsigned are both set");
    for (int i = 0; i < 4; i++) {
        const rescale_side *wide = &sides[i / 2], *flagged = &sides[i % 2];
        bool forbidden = modern ? bits_of(wide) >= 32 : bits_of(wide) == 32 && bits_of(flagged) == 16;
        TJ_ERROR_IF(c, forbidden && flagged->is_unsigned,
                    tj_format(c->arena, "RescaleI%d%s%sUnsigned", bits_of(wide), wide->title,
                              wide == flagged ? "" : flagged->title),
                    "%s_unsigned is set, and the %s is %s", flagged->name, wide->name,
                    tj_type_name(wide->type));
    }
    return TJ_OK;
}

static tj_status check_rescale_factors(tj_checker *c)
{
    const tj_attrs *attrs = &c->op->attrs;
    const tj_shape *shape = tj_input_shape(c, 0);
    TJ_ERROR_IF(c, attrs->scale32 && c->op->inputs[0]->type == TJ_INT48, "ScaleTrue",
                "scale32 is set, and the input is int48");
    TJ_ERROR_IF(c, attrs->rounding == TJ_ROUND_UNSET, nullptr, "rounding_mode is not set");
    TJ_ERROR_IF(c, attrs->rounding == TJ_ROUND_DOUBLE && !attrs->scale32, "ScaleNotTrue",
                "double rounding is asked for, and scale32 is not set");
    TJ_ERROR_IF(c, attrs->per_channel && shape->rank == 0 && c->version >= 100, "RescalePerChannelRank0",
                "per_channel is set, and the input has rank 0");
    int64_t channels = attrs->per_channel && shape->rank ? shape->dims[shape->rank - 1] : 1;
    int64_t multipliers = tj_input_shape(c, 1)->dims[0], shifts = tj_input_shape(c, 2)->dims[0];
    TJ_ERROR_IF(c, multipliers != channels || shifts != channels, "WrongAttributeLength",
                "multiplier has %jd entries and shift has %jd, expected %jd", multipliers, shifts, channels);
    c->graph->usage.needs |= attrs->rounding == TJ_ROUND_DOUBLE    ? TJ_NEED_DOUBLEROUND
                             : attrs->rounding == TJ_ROUND_INEXACT ? TJ_NEED_INEXACTROUND
                                                                   : 0;
    return TJ_OK;
}

tj_status tj_rule_rescale(tj_checker *c)
{
    const tj_op *op = c->op;
    rescale_side sides[2] = {
        {"input", "Input", op->inputs[0]->type, op->attrs.input_unsigned, op->inputs[3]},
        {"output", "Output", op->outputs[0]->type, op->attrs.output_unsigned, op->inputs[4]}};
    TJ_TRY(check_rescale_signs(c, sides));
    for (int i = 0; i < 2; i++) {
        sides[i].is_unsigned |= tj_type_defs[sides[i].type].is_unsigned;
        check_rescale_zero_point(c, &sides[i]);
    }
    TJ_TRY(check_rescale_factors(c));
    return tj_rule_broadcast(c);
}
