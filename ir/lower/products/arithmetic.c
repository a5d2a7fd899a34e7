/* The arithmetic of dot products: the narrowest operands that give exact sums, and the bias after them. */
#include "ir/lower/products/products.h"

/* The operands of every convolution and of MATMUL end with the two zero points. */
static const tj_tensor *zero_point_of(const tj_op *op, size_t factor)
{
    return op->inputs[op->input_count - 2 + factor];
}

static tj_range zero_point_range(const tj_tensor *zero_point)
{
    if (zero_point->type == TJ_INT8 && !zero_point->data)
        return tj_type_range(TJ_INT8);
    int64_t value = zero_point->type == TJ_INT8 ? tj_entry(zero_point, 0) : 0;
    return (tj_range){value, value};
}

static bool is_number(tj_range range)
{
    return range.low == range.high;
}

/* The range of elements less their zero point, and of padding. */
static tj_range centred(tj_range elements, tj_range zero_point)
{
    return (tj_range){tj_min(elements.low - zero_point.high, 0), tj_max(elements.high - zero_point.low, 0)};
}

/* The sums of a column's positive and negative weights. */
typedef struct column {
    int64_t positive, negative;
} column;

static column sum_column(const int8_t *weights, int64_t depth, int zero_point)
{
    constexpr int BLOCK = 64; /* a fixed count, so that the C compiler vectorises it */
    int64_t sum = 0, magnitude = 0, k = 0;
    for (; k + BLOCK <= depth; k += BLOCK) {
        int16_t block_sum = 0, block_magnitude = 0;
        for (int i = 0; i < BLOCK; i++) {
            int16_t weight = (int16_t)(weights[k + i] - zero_point);
            block_sum += weight;
            block_magnitude += weight < 0 ? -weight : weight;
        }
        sum += block_sum;
        magnitude += block_magnitude;
    }
    for (; k < depth; k++) {
        sum += weights[k] - zero_point;
        magnitude += tj_max(weights[k] - zero_point, zero_point - weights[k]);
    }
    return (column){(sum + magnitude) / 2, (sum - magnitude) / 2};
}

/* For inputs whose range includes 0. */
static tj_range column_range(column c, tj_range inputs)
{
    return (tj_range){inputs.low * c.positive + inputs.high * c.negative,
                      inputs.high * c.positive + inputs.low * c.negative};
}

/* Bounds the sums by the weights themselves, and corrects each column for inputs that are p->offset too
 * great.
 */
static void study_weights(tj_lowering *l, tj_product *p, tj_view weights, int64_t depth, tj_range inputs)
{
    weights = tj_dense(l, weights);
    int64_t columns = tj_layout_count(&weights.layout) / depth;
    int zero_point = (int)zero_point_range(p->weights.zero_point).low;
    uint32_t *corrections = tj_plan_memory(l->plan, TJ_INT32, columns);
    const int8_t *data = (const int8_t *)weights.buffer->data + weights.layout.offset;
    tj_range shifted = {tj_min(inputs.low + p->offset, 0), tj_max(inputs.high + p->offset, 0)};
    p->raw = p->sums = (tj_range){0, 0};
    for (int64_t i = 0; i < columns; i++) {
        column c = sum_column(data + i * depth, depth, zero_point);
        p->sums = tj_range_union(p->sums, column_range(c, inputs));
        p->raw = tj_range_union(p->raw, column_range(c, shifted));
        corrections[i] = (uint32_t)(-p->offset * (c.positive + c.negative));
    }
    p->correction = tj_whole(tj_constant(l->plan, TJ_INT32, columns, corrections, "correction"));
}

/* Bytes are multiplied as they are. With inputs u = x + offset, the sum of x (w - zero point) is that of u w,
 * less offset times that of (w - zero point), less the zero point times that of u. */
static void use_bytes(const tj_machine *machine, tj_product *p)
{
    bool mixed = machine->byte_dot == TJ_BYTE_DOT_MIXED;
    p->operand = mixed ? TJ_UINT8 : TJ_INT8;
    p->group = 4;
    p->sum_type = TJ_INT32;
    p->weight_zp = zero_point_range(p->weights.zero_point).low;
    p->input = (tj_form){TJ_INT8, TJ_INT8, .flips = mixed, .fill = {tj_wrap(TJ_INT8, p->offset)}};
    p->weights = (tj_form){TJ_INT8, TJ_INT8};
}

/* Doubles hold every sum that TOSA allows, exactly. */
static void use_wide(tj_product *p, tj_type operand)
{
    p->operand = p->input.to = p->weights.to = operand;
    p->group = operand == TJ_INT16 ? 2 : 1;
    p->sum_type = operand == TJ_INT16 ? TJ_INT32 : TJ_INT64;
    p->raw = p->sums;
    p->offset = 0;
}

static void choose_integers(tj_lowering *l, tj_product *p, tj_view input, tj_view weights, int64_t depth,
                            tj_bytes bytes)
{
    const tj_machine *machine = &l->plan->machine;
    tj_range input_zp = zero_point_range(p->input.zero_point),
             weight_zp = zero_point_range(p->weights.zero_point);
    tj_range inputs = centred(input.buffer->range, input_zp);
    bool known = weights.buffer->data && weights.buffer->type == TJ_INT8 && is_number(weight_zp);
    bool simple = known && !weight_zp.low;
    bool as_bytes = bytes >= (simple ? TJ_BYTES_IF_SIMPLE : TJ_BYTES_ALWAYS) && machine->byte_dot &&
                    p->input.from == TJ_INT8 && is_number(input_zp) && is_number(weight_zp);
    if (as_bytes)
        p->offset = input_zp.low + (machine->byte_dot == TJ_BYTE_DOT_MIXED ? 128 : 0);
    if (known)
        study_weights(l, p, weights, depth, inputs);
    else
        p->sums = tj_range_sum(tj_range_product(inputs, centred(weights.buffer->range, weight_zp)), depth);

    /* Only now is it known whether the sums fit. */
    if (!tj_range_within(p->sums, tj_type_range(TJ_INT32)))
        use_wide(p, TJ_FP64);
    else if (as_bytes)
        use_bytes(machine, p);
    else
        use_wide(p, TJ_INT16);
    if (tj_type_size(p->operand) == 1 && !simple)
        p->raw = tj_range_sum(tj_range_product(tj_type_range(p->operand), tj_type_range(TJ_INT8)), depth);
    if (!p->offset)
        p->correction.buffer = nullptr;
    if (!tj_range_within(p->raw, tj_type_range(p->sum_type)))
        p->raw = tj_type_range(p->sum_type);
}

tj_product tj_choose_product(tj_lowering *l, tj_view input, tj_view weights, int64_t depth, tj_bytes bytes)
{
    const tj_op *op = l->op;
    tj_product p = {.operand = TJ_FP32, .group = 1, .sum_type = TJ_FP32};
    p.raw = p.sums = tj_type_range(TJ_FP32);
    p.input = (tj_form){op->inputs[0]->type, TJ_FP32, zero_point_of(op, 0)};
    p.weights = (tj_form){op->inputs[1]->type, TJ_FP32, zero_point_of(op, 1)};
    if (!tj_type_is_float(p.input.from))
        choose_integers(l, &p, input, weights, depth, bytes);
    return p;
}

/* (sums + plus) * times */
static tj_view adjusted(tj_lowering *l, tj_view sums, int64_t plus, int64_t times)
{
    tj_view result = tj_blank(l, TJ_INT32, tj_layout_count(&sums.layout), "correction");
    tj_expr x = tj_join(l, &sums, 1, &result.layout);
    tj_node *value = x_mul_k(&x, x_add_k(&x, tj_read(&x, sums), plus), times);
    tj_write(&x, result, value);
    result.buffer->range = value->range;
    return result;
}

void tj_correct_bytes(tj_lowering *l, tj_product *p, tj_view windows, tj_view weights, int64_t depth)
{
    if (p->offset && !p->correction.buffer)
        p->correction =
            adjusted(l, tj_sum_bytes(l, weights, depth, false), -depth * p->weight_zp, -p->offset);
    if (p->weight_zp)
        p->row_correction =
            adjusted(l, tj_sum_bytes(l, windows, depth, p->operand == TJ_UINT8), 0, -p->weight_zp);
}

void tj_finish_sums(tj_lowering *l, tj_view sums)
{
    const tj_op *op = l->op;
    const tj_tensor *output = op->outputs[0], *bias = op->input_count > 4 ? op->inputs[2] : nullptr;
    tj_view operands[2] = {sums};
    if (bias)
        operands[1] = tj_broadcast(l, bias, &output->shape);
    tj_expr x = tj_join(l, operands, bias ? 2 : 1, nullptr);
    tj_node *sum = tj_read(&x, sums);
    tj_node *addend = bias ? tj_decode(&x, tj_read(&x, operands[1]), bias->type) : nullptr;
    if (tj_type_is_float(output->type)) {
        sum = tj_encode(&x, addend ? x_add(&x, sum, addend) : sum, output->type);
    } else if (output->type == TJ_INT32) {
        sum = tj_narrow(&x, sum, TJ_INT32);
        sum = addend ? tj_checked(&x, TJ_PRIM_ADD, sum, addend) : sum;
    } else {
        sum = x_convert(&x, sum, TJ_INT64);
        sum = tj_narrow(&x, addend ? x_add(&x, sum, addend) : sum, output->type);
    }
    tj_define(l, output, tj_yield(&x, sum));
}
