/* Rules for the operators that compute shape values. Each also works out its value. */
#include "ir/passes/checker.h"
#include <stdckdint.h>

tj_status tj_rule_dim(tj_checker *c)
{
    TJ_TRY(tj_check_axis(c));
    TJ_TRY(tj_infer(c, &(tj_shape){c->version >= 100, {1}}, "DimensionMismatch"));
    c->op->outputs[0]->data = &tj_input_shape(c, 0)->dims[c->op->attrs.axis];
    return TJ_OK;
}

static int64_t length_of(const tj_tensor *value)
{
    return tj_shape_count(&value->shape);
}

static int64_t entry(const tj_tensor *value, int64_t index)
{
    return tj_element_int(TJ_SHAPE, value->data, (size_t)index);
}

/* The limit on lengths also keeps a chain of concatenations from growing without end. */
static tj_status new_entries(tj_checker *c, int64_t length, const char *rule, int64_t **entries)
{
    TJ_TRY(tj_infer(c, &(tj_shape){1, {length}}, rule));
    if (!tj_check_limit(c, TJ_LIMIT_SHAPE_LENGTH, "a shape's length", length))
        return TJ_UNPREDICTABLE;
    *entries = TJ_NEW(&c->graph->arena, int64_t, length);
    return TJ_OK;
}

static tj_status check_same_length(tj_checker *c)
{
    int64_t a = length_of(c->op->inputs[0]), b = length_of(c->op->inputs[c->op->input_count - 1]);
    TJ_ERROR_IF(c, a != b, "InputShapeRankMismatch", "the inputs have %jd and %jd entries", a, b);
    return TJ_OK;
}

static tj_status divide(tj_checker *c, int64_t a, int64_t b, int64_t *result)
{
    /* The draft forbids negative operands, but Arm's suite divides one by another. */
    if (c->op->code != TJ_OP_MOD_SHAPE && a <= 0 && b < 0 && tj_min(a, b) > INT64_MIN) {
        a = -a;
        b = -b;
    }
    TJ_REQUIRE(c, a >= 0 && b >= 1, "%jd is divided by %jd, expected 0 or more by 1 or more", a, b);
    *result = c->op->code == TJ_OP_MOD_SHAPE        ? a % b
              : c->op->code == TJ_OP_DIV_CEIL_SHAPE ? tj_ceil_div(a, b)
                                                    : a / b;
    return TJ_OK;
}

/* An entry has MAX_LOG2_SIZE bits and a sign. */
static tj_status compute(tj_checker *c, int64_t a, int64_t b, int64_t *result)
{
    tj_type range = c->level == TJ_LEVEL_8K ? TJ_INT32 : TJ_INT64;
    tj_opcode code = c->op->code;
    switch (code) {
    case TJ_OP_ADD_SHAPE:
    case TJ_OP_SUB_SHAPE: {
        bool adds = code == TJ_OP_ADD_SHAPE;
        bool overflows = adds ? ckd_add(result, a, b) : ckd_sub(result, a, b);
        TJ_REQUIRE(c, !overflows && *result == tj_wrap(range, *result), "%jd %c %jd does not fit a shape", a,
                   adds ? '+' : '-', b);
        return TJ_OK;
    }
    case TJ_OP_MUL_SHAPE:
        *result = tj_wrap(range, (int64_t)((uint64_t)a * (uint64_t)b));
        return TJ_OK;
    case TJ_OP_MAX_SHAPE:
    case TJ_OP_MIN_SHAPE:
        *result = code == TJ_OP_MAX_SHAPE ? tj_max(a, b) : tj_min(a, b);
        return TJ_OK;
    case TJ_OP_EXP2_SHAPE:
        TJ_REQUIRE(c, a >= 0 && a < tj_type_defs[range].bits - 1, "2 to the power %jd does not fit a shape",
                   a);
        *result = INT64_C(1) << a;
        return TJ_OK;
    case TJ_OP_LOG2_FLOOR_SHAPE:
    case TJ_OP_LOG2_CEIL_SHAPE:
        TJ_REQUIRE(c, a >= 1, "an entry is %jd, expected 1 or more", a);
        *result = 63 - __builtin_clzll((uint64_t)a) + (code == TJ_OP_LOG2_CEIL_SHAPE && (a & (a - 1)));
        return TJ_OK;
    default:
        return divide(c, a, b, result);
    }
}

tj_status tj_rule_shape_map(tj_checker *c)
{
    const tj_tensor *a = c->op->inputs[0], *b = c->op->inputs[c->op->input_count - 1];
    int64_t *entries = nullptr;
    TJ_TRY(check_same_length(c));
    TJ_TRY(new_entries(c, length_of(a), "OutputShapeRankMismatch", &entries));
    for (int64_t i = 0; i < length_of(a); i++)
        TJ_TRY(compute(c, entry(a, i), entry(b, i), &entries[i]));
    c->op->outputs[0]->data = entries;
    return TJ_OK;
}

tj_status tj_rule_concat_shape(tj_checker *c)
{
    const tj_op *op = c->op;
    TJ_ERROR_IF(c, op->input_count == 0, "ConcatNoInputList", "there are no inputs");
    int64_t length = 0, *entries = nullptr;
    for (size_t i = 0; i < op->input_count; i++) {
        TJ_ERROR_IF(c, length_of(op->inputs[i]) == 0, "ConcatShapeRankZeroInput", "input %zu is empty", i);
        length += length_of(op->inputs[i]);
    }
    TJ_TRY(new_entries(c, length, "OutputShapeRankMismatch", &entries));
    op->outputs[0]->data = entries;
    for (size_t i = 0; i < op->input_count; i++)
        for (int64_t j = 0; j < length_of(op->inputs[i]); j++)
            *entries++ = entry(op->inputs[i], j);
    return TJ_OK;
}

tj_status tj_rule_slice_shape(tj_checker *c)
{
    const tj_tensor *input = c->op->inputs[0];
    int64_t start = 0, size = 0, *entries = nullptr;
    TJ_TRY(tj_constant_input(c, 1, &start));
    TJ_TRY(tj_constant_input(c, 2, &size));
    TJ_ERROR_IF(c, start < 0, "StartSmallerZero", "start is %jd, expected 0 or more", start);
    TJ_ERROR_IF(c, size < 1, "SizeSmallerEqualZero", "size is %jd, expected 1 or more", size);
    TJ_ERROR_IF(c, start + size > length_of(input), "StartSizeOutsideBounds",
                "start %jd + size %jd passes the end of a shape of %jd entries", start, size,
                length_of(input));
    TJ_TRY(new_entries(c, size, "SizeOutputShapeMismatch", &entries));
    tj_check_limit(c, TJ_LIMIT_SHAPE_LENGTH, "a shape's length", length_of(input));
    for (int64_t i = 0; i < size; i++)
        entries[i] = entry(input, start + i);
    c->op->outputs[0]->data = entries;
    return TJ_OK;
}

tj_status tj_rule_assert_shape(tj_checker *c)
{
    const tj_tensor *a = c->op->inputs[0], *b = c->op->inputs[1];
    TJ_TRY(check_same_length(c));
    if (!tj_check_limit(c, TJ_LIMIT_SHAPE_LENGTH, "a shape's length", length_of(a)))
        return TJ_UNPREDICTABLE;
    for (int64_t i = 0; i < length_of(a); i++) {
        bool broadcasts = c->op->attrs.allow_broadcast && (entry(a, i) == 1 || entry(b, i) == 1);
        TJ_ERROR_IF(c, entry(a, i) != entry(b, i) && !broadcasts, "AssertShapesNotEqual",
                    "entry %jd is %jd in one shape and %jd in the other", i, entry(a, i), entry(b, i));
    }
    return TJ_OK;
}
