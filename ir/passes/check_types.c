/* Matches an operator's types with its rows in ir/type_rows.def, one operand at a time, so that a message
 * can name the first operand that fits no row and say what would have. */
#include "ir/passes/checker.h"
#include <string.h>

typedef struct matcher {
    tj_checker *c;
    const tj_op_def *def;
    uint64_t rows;   /* one bit for each that still fits */
    bool has_scales; /* as operands of their own */
    struct choice {
        const char *name; /* of the operand that chose the column's type, or null */
        const tj_tensor *tensor;
    } chosen[TJ_COLUMN_ACC + 1];
} matcher;

/* Such as " with input int8 and weight int4". */
static const char *choices_text(const matcher *m)
{
    const char *text = "";
    for (int column = TJ_COLUMN_A; column < TJ_COLUMN_ACC; column++)
        if (m->chosen[column].name)
            text = tj_format(m->c->arena, "%s %s %s %s", text, *text ? "and" : "with", m->chosen[column].name,
                             tj_tensor_type_text(m->c->arena, m->chosen[column].tensor));
    return text;
}

static tj_status choose(matcher *m, tj_column column, const char *name, const tj_tensor *tensor,
                        const char *rule)
{
    tj_checker *c = m->c;
    const struct choice *choice = &m->chosen[column];
    if (choice->name) {
        TJ_ERROR_IF(c, !tj_same_type(tensor, choice->tensor), rule, "%s is %s, expected %s like %s", name,
                    tj_tensor_type_text(c->arena, tensor), tj_tensor_type_text(c->arena, choice->tensor),
                    choice->name);
        return TJ_OK;
    }
    tj_type_set allowed = 0, type = tensor->scales ? TJ_SET_BLOCK_SCALED : TJ_SET(tensor->type);
    for (size_t i = 0; i < m->def->row_count; i++) {
        tj_type_set set = m->rows >> i & 1 ? m->def->rows[i].columns[column - 1] : 0;
        allowed |= set & tj_version_types(c->version);
        if (!(set & type))
            m->rows &= ~(UINT64_C(1) << i);
    }
    TJ_ERROR_IF(c, !(allowed & type), rule, "%s is %s, expected %s%s", name,
                tj_tensor_type_text(c->arena, tensor), tj_type_set_text(c->arena, allowed), choices_text(m));
    m->chosen[column] = (struct choice){name, tensor};
    c->graph->usage.needs |=
        tj_type_needs(tensor->type, tensor->scales || (m->has_scales && column == TJ_COLUMN_A));
    return TJ_OK;
}

/* `type` is the one that the operand must have, if it is in no column or is a zero point. */
static tj_status match(matcher *m, const tj_operand *operand, const tj_tensor *tensor, tj_type type,
                       const char *rule)
{
    if (tensor->from_attribute)
        return TJ_OK;
    if (operand->column && !operand->zero_point)
        return choose(m, operand->column, operand->name, tensor, rule);
    TJ_ERROR_IF(m->c, type && (tensor->type != type || tensor->scales), rule, "%s is %s, expected %s",
                operand->name, tj_tensor_type_text(m->c->arena, tensor), tj_type_name(type));
    return TJ_OK;
}

static bool has_scales(const tj_operand *operands)
{
    return operands[0].name && operands[1].name && operands[1].type == TJ_FP8UE8M0;
}

static tj_status match_rows(tj_checker *c)
{
    const tj_op *op = c->op;
    const tj_signature *signature = tj_signature_of(op);
    matcher m = {c, &tj_op_defs[op->code],
                 .has_scales = has_scales(signature->inputs) || has_scales(signature->outputs)};
    for (size_t i = 0; i < m.def->row_count; i++)
        m.rows |= (uint64_t)tj_row_applies(m.def, i, c->version) << i;
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_operand *operand = tj_operand_at(signature->inputs, i);
        const char *rule = operand->type == TJ_SHAPE            ? "WrongInputShapeType"
                           : strcmp(operand->name, "bias") == 0 ? "WrongBiasType"
                                                                : "WrongInputType";
        TJ_TRY(match(&m, operand, op->inputs[i], operand->list ? operand->type : tj_input_type(op, i), rule));
    }
    for (size_t i = 0; i < op->output_count; i++) {
        const tj_operand *operand = tj_operand_at(signature->outputs, i);
        TJ_TRY(match(&m, operand, op->outputs[i], operand->type,
                     operand->type == TJ_SHAPE ? "WrongOutputShapeType" : "WrongOutputType"));
    }
    const tj_tensor accumulator = {.type = op->attrs.acc_type};
    if (m.def->rows[0].columns[TJ_COLUMN_ACC - 1])
        TJ_TRY(choose(&m, TJ_COLUMN_ACC, "acc_type", &accumulator, "WrongAccumulatorType"));
    c->graph->usage.needs |= m.def->rows[__builtin_ctzll(m.rows)].needs;
    return TJ_OK;
}

static tj_status check_zero_point(tj_checker *c, size_t index, const char *name)
{
    const tj_tensor *zero_point = c->op->inputs[index];
    tj_type type = tj_input_type(c->op, index);
    double value = tj_element_float(zero_point->type, zero_point->data, 0);
    const char *rule = name[0] == 'w'   ? "WeightZeroPointNotZero"
                       : name[0] == 'o' ? "OutputZeroPointNotZero"
                                        : "InputZeroPointNotZero";
    TJ_ERROR_IF(c, value != 0 && type != TJ_INT8, rule, "%s is %g, and must be 0 for %s", name, value,
                tj_type_name(type));
    return TJ_OK;
}

/* Old attributes are all 32 bits wide, whatever their operand's type. RESCALE may read one as unsigned. */
static tj_status check_attribute_fits(tj_checker *c, size_t index)
{
    const tj_op *op = c->op;
    const tj_tensor *values = op->inputs[index];
    tj_type type = tj_input_type(op, index);
    if (values->type != TJ_INT64 || tj_type_is_float(type) || type == TJ_BOOL)
        return TJ_OK;
    bool is_unsigned = op->code == TJ_OP_RESCALE && ((index == 3 && op->attrs.input_unsigned) ||
                                                     (index == 4 && op->attrs.output_unsigned));
    int64_t least = tj_type_min(type);
    int64_t greatest = is_unsigned && tj_type_size(type) <= 2 ? tj_type_max(type) - least : tj_type_max(type);
    for (int64_t i = 0; i < values->shape.dims[0]; i++) {
        int64_t value = tj_element_int(TJ_INT64, values->data, (size_t)i);
        TJ_ERROR_IF(c, value < least || value > greatest, nullptr, "%s holds %jd, which is no %s",
                    values->name, value, tj_type_name(type));
    }
    return TJ_OK;
}

void tj_check_types(tj_checker *c)
{
    const tj_op *op = c->op;
    bool legal = match_rows(c) == TJ_OK;
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_operand *operand = tj_operand_at(tj_signature_of(op)->inputs, i);
        const tj_tensor *input = op->inputs[i];
        if (operand->constant && !input->data)
            c->graph->usage.needs |= TJ_NEED_DYNAMIC;
        if (operand->zero_point && input->data && tj_shape_count(&input->shape) == 1 &&
            check_zero_point(c, i, operand->name) != TJ_OK)
            continue;
        if (legal && input->from_attribute)
            check_attribute_fits(c, i);
    }
}
