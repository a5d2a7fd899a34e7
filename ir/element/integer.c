/* Integer elementwise operators. Each states its REQUIREs; those that ranges prove cost nothing. */
#include "ir/element/element.h"

tj_node *tj_checked(tj_expr *x, tj_prim prim, tj_node *a, tj_node *b)
{
    tj_node *result = x_binary(x, prim, a, b);
    if (tj_never_wraps(prim, a, b))
        return result;
    /* It wrapped if its sign is not a's, although a and the term added to it have the same sign. */
    bool adds = prim == TJ_PRIM_ADD;
    tj_node *wrapped = x_and(x, x_xor(x, a, result), x_xor(x, b, adds ? result : a));
    const char *text =
        tj_format(&x->plan->arena, "{0} %c {1} does not fit %s", adds ? '+' : '-', tj_type_name(a->type));
    tj_require(x, x_ge_k(x, wrapped, 0), "IntegerOverflow", text, a, b);
    return result;
}

tj_node *tj_narrow(tj_expr *x, tj_node *a, tj_type type)
{
    if (tj_bits(type) < tj_bits(a->type))
        tj_require(x, x_between(x, a, tj_type_min(type), tj_type_max(type)), "IntegerOverflow",
                   tj_format(&x->plan->arena, "{0} does not fit %s", tj_type_name(type)), a, nullptr);
    return x_convert(x, a, tj_stored_type(type));
}

tj_node *tj_saturate(tj_expr *x, tj_node *a, tj_type type)
{
    return x_convert(x, x_clamp(x, a, tj_type_min(type), tj_type_max(type)), tj_stored_type(type));
}

tj_node *tj_zero_point(tj_expr *x, tj_node *stored, const tj_tensor *tensor)
{
    if (tensor->type == TJ_INT8)
        return x_convert(x, stored, TJ_INT32);
    tj_node *value = tj_decode(x, stored, tensor->type);
    tj_insist(
        x, x_eq_k(x, value, 0), "ZeroPointNotZero",
        tj_format(&x->plan->arena, "zero point is {0}, but %s allows only 0", tj_type_name(tensor->type)),
        value);
    return x_int(x, TJ_INT32, 0);
}

static tj_node *divide(tj_expr *x, tj_node *a, tj_node *b)
{
    tj_require(x, x_not(x, x_eq_k(x, b, 0)), "DivisionByZero", "{0} is divided by {1}", a, b);
    tj_node *overflows = x_and(x, x_eq_k(x, a, tj_type_min(a->type)), x_eq_k(x, b, -1));
    tj_require(x, x_not(x, overflows), "IntegerOverflow", "the quotient of {0} and {1} does not fit", a, b);
    if (a->type == TJ_INT64)
        return x_div(x, a, b);
    /* No CPU divides vectors of integers, but a quotient of doubles truncates to the same int32. */
    return x_convert(x, x_div(x, x_convert(x, a, TJ_FP64), x_convert(x, b, TJ_FP64)), a->type);
}

static void require_product(tj_expr *x, tj_node *fits, tj_node *a, tj_node *b)
{
    tj_require(x, fits, "IntegerOverflow", "the shifted product of {0} and {1} does not fit int32", a, b);
}

/* From the two halves of the rounded product, so that no lane is wider than 32 bits. */
static tj_node *multiply_and_shift_by(tj_expr *x, tj_node *a, tj_node *b, int64_t shift)
{
    int64_t half = INT64_C(1) << (shift - 1);
    if (shift < 32 &&
        tj_range_within(tj_range_product(a->range, b->range), (tj_range){INT32_MIN, INT32_MAX - half}))
        return x_shr_k(x, x_add_k(x, x_mul(x, a, b), half), shift);
    tj_node *high = x_mul_high(x, a, b, x_int(x, TJ_INT64, half));
    if (shift >= 32)
        return x_shr_k(x, high, shift - 32);
    require_product(x, x_between(x, high, -half, half - 1), a, b);
    tj_node *low = x_add_k(x, x_mul(x, a, b), half);
    low = x_binary(x, TJ_PRIM_SHR_ZERO, low, x_int(x, TJ_INT32, shift));
    /* The parts have no bit in common, and a sum has a closer range than an OR. */
    return x_add(x, x_shl_k(x, high, 32 - shift), low);
}

static tj_node *multiply(tj_expr *x, tj_node *a, tj_node *b, tj_node *shift)
{
    tj_type type = x->op->outputs[0]->type;
    tj_node *low_bits = x_mul(x, x_convert(x, a, type), x_convert(x, b, type));
    if (a->type != TJ_INT32 || tj_is_const(shift, 0))
        return low_bits;
    if (shift->prim == TJ_PRIM_CONST && tj_range_within(shift->range, (tj_range){1, 62}))
        return multiply_and_shift_by(x, a, b, shift->value.i);
    tj_require(x, x_between(x, shift, 0, 63), "MulShiftOutOfRange", "shift is {0}, expected 0 to 63", shift,
               nullptr);
    /* Shifting in two steps rounds as adding half would, but cannot overflow. */
    tj_node *product = x_mul(x, x_convert(x, a, TJ_INT64), x_convert(x, b, TJ_INT64));
    tj_node *halves = x_shr(x, product, x_sub_k(x, x_convert(x, shift, TJ_INT64), 1));
    tj_node *rounded = x_shr_k(x, x_add_k(x, halves, 1), 1);
    tj_node *unshifted = x_eq_k(x, shift, 0);
    require_product(x, x_or(x, unshifted, x_between(x, rounded, INT32_MIN, INT32_MAX)), a, b);
    return x_select(x, unshifted, low_bits, x_convert(x, rounded, type));
}

static tj_node *shift(tj_expr *x, tj_prim prim, tj_node *a, tj_node *count)
{
    int width = tj_bits(a->type);
    int limit = x->op->attrs.lax && prim != TJ_PRIM_SHR ? 31 : width - 1;
    tj_require(x, x_between(x, count, 0, limit), "ShiftOutOfRange",
               tj_format(&x->plan->arena, "{0} is shifted by {1}, expected 0 to %d", limit), a, count);
    tj_node *result = x_binary(x, prim, a, count), *zero = x_int(x, a->type, 0);
    if (limit >= width)
        return x_select(x, x_lt_k(x, count, width), result, zero);
    if (prim != TJ_PRIM_SHR || !x->op->attrs.round)
        return result;
    /* The last bit shifted out; doubling first makes that 0 for a count of 0, and loses only the sign. */
    return x_add(x, result, x_and_k(x, x_shr(x, x_add(x, a, a), count), 1));
}

static tj_node *negate(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    tj_node *input_zp = tj_zero_point(x, inputs[1], op->inputs[1]);
    tj_node *output_zp = tj_zero_point(x, inputs[2], op->inputs[2]);
    tj_type type = inputs[0]->type, wide = type == TJ_INT8 ? TJ_INT16 : type == TJ_INT16 ? TJ_INT32 : type;
    tj_node *offset = x_convert(x, x_add(x, input_zp, output_zp), wide);
    return tj_saturate(x, tj_checked(x, TJ_PRIM_SUB, offset, x_convert(x, inputs[0], wide)), type);
}

static tj_node *magnitude(tj_expr *x, tj_node *a)
{
    tj_require(x, x_ge_k(x, a, tj_type_min(a->type) + 1), "IntegerOverflow",
               "the magnitude of {0} does not fit", a, nullptr);
    return x_max(x, a, x_sub(x, x_int(x, a->type, 0), a));
}

tj_node *tj_integer_element(tj_expr *x, tj_node *const *inputs)
{
    const tj_op *op = x->op;
    tj_node *a = inputs[0], *b = op->input_count > 1 ? inputs[1] : a;
    switch (op->code) {
        // clang-format off
    case TJ_OP_ADD: return tj_checked(x, TJ_PRIM_ADD, a, b);
    case TJ_OP_SUB: return tj_checked(x, TJ_PRIM_SUB, a, b);
    case TJ_OP_MUL: return multiply(x, a, b, inputs[2]);
    case TJ_OP_INTDIV: return divide(x, a, b);
    case TJ_OP_LOGICAL_LEFT_SHIFT: return shift(x, TJ_PRIM_SHL, a, b);
    case TJ_OP_LOGICAL_RIGHT_SHIFT: return shift(x, TJ_PRIM_SHR_ZERO, a, b);
    case TJ_OP_ARITHMETIC_RIGHT_SHIFT: return shift(x, TJ_PRIM_SHR, a, b);
    case TJ_OP_CLAMP: return x_clamp(x, a, op->attrs.min.i, op->attrs.max.i);
    case TJ_OP_NEGATE: return negate(x, inputs);
    case TJ_OP_ABS: return magnitude(x, a);
    default: return x_unary(x, TJ_PRIM_CLZ, a->type, a);
        // clang-format on
    }
}

static tj_node *table_entry(tj_expr *x, const tj_view *table, tj_type type, tj_node *index)
{
    tj_layout start = tj_layout_line(x->kernel->count, 0);
    start.offset = table->layout.offset;
    return tj_lookup(x, table->buffer, &start, type, index);
}

/* An int16's high bits pick one of 512 intervals, and its low ones say how far along it to go. */
static tj_node *interpolate(tj_expr *x, tj_node *value, const tj_view *table)
{
    constexpr int FRACTION_BITS = 7;
    constexpr int INTERVALS = 512;
    tj_node *index = x_add_k(x, x_shr_k(x, value, FRACTION_BITS), INTERVALS / 2);
    tj_node *fraction = x_and_k(x, value, (1 << FRACTION_BITS) - 1);
    /* One 32-bit load fetches both neighbours. */
    tj_node *pair = table_entry(x, table, TJ_INT32, index);
    tj_node *base = x_shr_k(x, x_shl_k(x, pair, 16), 16), *next = x_shr_k(x, pair, 16);
    tj_node *slope = x_sub(x, next, base);
    tj_require(x, x_between(x, slope, INT16_MIN, INT16_MAX), "TableSlopeOutOfRange",
               "the step between table entries {0} and {1} does not fit int16", base, next);
    return x_add(x, x_shl_k(x, base, FRACTION_BITS), x_mul(x, slope, fraction));
}

tj_node *tj_table(tj_expr *x, tj_node *input, const tj_view *table)
{
    if (input->type == TJ_INT16)
        return interpolate(x, x_convert(x, input, TJ_INT32), table);
    return table_entry(x, table, TJ_INT8, tj_zero_extend(x, x_xor_k(x, input, INT8_MIN), TJ_INT32));
}
