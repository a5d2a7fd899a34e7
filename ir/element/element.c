/* Elementwise operators: the choice between integers and floats, and the float ones. */
#include "ir/element/element.h"
#include <math.h>

tj_prim tj_extreme(bool greatest, tj_type type, tj_nan_mode mode)
{
    if (tj_type_is_float(type) && mode == TJ_NAN_IGNORE)
        return greatest ? TJ_PRIM_MAX_NUMBER : TJ_PRIM_MIN_NUMBER;
    return greatest ? TJ_PRIM_MAX : TJ_PRIM_MIN;
}

static tj_node *clamp(tj_expr *x, tj_node *a, const tj_attrs *attrs)
{
    if (attrs->nan_mode != TJ_NAN_IGNORE)
        return tj_limit(x, a, attrs->min.f, attrs->max.f);
    tj_node *low = x_real(x, attrs->min.f);
    return tj_limit(x, x_select(x, x_lt(x, low, a), a, low), -INFINITY, attrs->max.f);
}

static tj_node *power(tj_expr *x, tj_node *a, tj_node *b)
{
    if (x->op->attrs.lax)
        return tj_pow_any(x, a, b);
    tj_node *zero = x_real(x, 0), *infinity = x_real(x, INFINITY);
    size_t first = x->kernel->check_count;
    tj_require(x, x_and(x, x_lt(x, tj_abs(x, a), infinity), x_lt(x, tj_abs(x, b), infinity)), "PowNotFinite",
               "base {0} and exponent {1} must both be finite", a, b);
    tj_require(x, x_le(x, zero, a), "PowNegativeBase", "base {0} is negative (exponent {1})", a, b);
    tj_require(x, x_or(x, x_lt(x, zero, a), x_lt(x, zero, b)), "PowZeroBase",
               "base {0} needs a positive exponent, not {1}", a, b);
    tj_node *logarithm = x_mul(x, b, tj_log(x, a));
    tj_set_doubt(x, first, x_not(x, x_lt(x, tj_abs(x, logarithm), infinity)));
    return tj_exp(x, logarithm);
}

static tj_node *float_element(tj_expr *x, tj_node *a, tj_node *b)
{
    const tj_op *op = x->op;
    switch (op->code) {
        // clang-format off
    case TJ_OP_ADD: return x_add(x, a, b);
    case TJ_OP_SUB: return x_sub(x, a, b);
    case TJ_OP_MUL: return x_mul(x, a, b);
    case TJ_OP_POW: return power(x, a, b);
    case TJ_OP_CLAMP: return clamp(x, a, &op->attrs);
    case TJ_OP_ABS: return tj_abs(x, a);
    case TJ_OP_NEGATE: return tj_negate(x, a);
    case TJ_OP_FLOOR: return tj_floor(x, a);
    case TJ_OP_CEIL: return tj_negate(x, tj_floor(x, tj_negate(x, a)));
    case TJ_OP_RECIPROCAL: return x_div(x, x_real(x, 1), a);
    case TJ_OP_RSQRT: return x_div(x, x_real(x, 1), x_unary(x, TJ_PRIM_SQRT, TJ_FP32, a));
    case TJ_OP_EXP: return tj_exp(x, a);
    case TJ_OP_LOG: return tj_log(x, a);
    case TJ_OP_SIGMOID: return tj_sigmoid(x, a);
    case TJ_OP_TANH: return tj_tanh(x, a);
    case TJ_OP_ERF: return tj_erf(x, a);
    default: return tj_sine(x, a, op->code == TJ_OP_COS);
        // clang-format on
    }
}

/* MUL's shift and NEGATE's zero points must be 0 for the types that have no use for them. */
static void check_idle_operands(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    if (op->code == TJ_OP_MUL && op->inputs[0]->type != TJ_INT32)
        tj_require(x, x_eq_k(x, inputs[2], 0), "MulShiftNotZero",
                   "shift is {0}; it must be 0 unless the inputs are int32", inputs[2], nullptr);
    if (op->code == TJ_OP_NEGATE && tj_type_is_float(op->inputs[0]->type)) {
        tj_zero_point(x, inputs[1], op->inputs[1]);
        tj_zero_point(x, inputs[2], op->inputs[2]);
    }
}

static tj_node *decoded_result(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    tj_type type = op->inputs[0]->type;
    tj_node *a = tj_decode(x, inputs[0], type);
    tj_node *b = op->input_count > 1 ? tj_decode(x, inputs[1], type) : a;
    switch (op->code) {
        // clang-format off
    case TJ_OP_EQUAL: return x_eq(x, a, b);
    case TJ_OP_GREATER: return x_lt(x, b, a);
    case TJ_OP_GREATER_EQUAL: return x_le(x, b, a);
    case TJ_OP_LOGICAL_AND: case TJ_OP_BITWISE_AND: return x_and(x, a, b);
    case TJ_OP_LOGICAL_OR: case TJ_OP_BITWISE_OR: return x_or(x, a, b);
    case TJ_OP_LOGICAL_XOR: case TJ_OP_BITWISE_XOR: return x_xor(x, a, b);
    case TJ_OP_LOGICAL_NOT: case TJ_OP_BITWISE_NOT: return x_not(x, a);
    // clang-format on
    case TJ_OP_MAXIMUM:
    case TJ_OP_MINIMUM:
        return x_binary(x, tj_extreme(op->code == TJ_OP_MAXIMUM, type, op->attrs.nan_mode), a, b);
    default:
        check_idle_operands(x, inputs);
        return tj_type_is_float(type) ? float_element(x, a, b) : tj_integer_element(x, inputs);
    }
}

tj_node *tj_element(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    tj_type from = op->inputs[0]->type, to = op->outputs[0]->type;
    if (op->code == TJ_OP_ABS && (to == TJ_FP16 || to == TJ_BF16))
        return x_and_k(x, inputs[0], INT16_MAX);
    switch (op->code) {
    case TJ_OP_SELECT:
        return x_select(x, tj_decode(x, inputs[0], TJ_BOOL), inputs[1], inputs[2]);
    case TJ_OP_CAST:
        return tj_cast_element(x, inputs[0], from, to);
    case TJ_OP_RESCALE:
        return tj_rescale(x, inputs);
    case TJ_OP_BLOCK_SCALE:
        return tj_block_scale(x, inputs[0], op->attrs.acc_type);
    case TJ_OP_ABS:
    case TJ_OP_CEIL:
    case TJ_OP_CLAMP:
    case TJ_OP_FLOOR:
    case TJ_OP_MAXIMUM:
    case TJ_OP_MINIMUM:
    case TJ_OP_NEGATE:
        return tj_encode_exact(x, decoded_result(x, inputs), to);
    default:
        return tj_encode(x, decoded_result(x, inputs), to);
    }
}
