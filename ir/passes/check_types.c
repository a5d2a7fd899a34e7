/* Matches an operator's types with its rows in ir/type_rows.def, one operand at a time, so that a message
 * can name the first operand that fits no row and say what would have. */
#include "ir/passes/checker.h"
#include <string.h>

typedef struct matcher {
    tj_checker *c;
    const tj_op_def *def;
    uint64_t rows; /* one bit for each that still fits */
    struct choice {
        const char *name; /* of the operand that chose the column's type, or NULL */
        tj_type type;
    } chosen[TJ_COLUMN_ACC + 1];
} matcher;

static const unsigned type_needs[TJ_TYPE_COUNT] = {
    [TJ_INT4] = TJ_NEED_INT4,          [TJ_INT48] = TJ_NEED_INT16,        [TJ_INT64] = TJ_NEED_INT64,
    [TJ_BF16] = TJ_NEED_BF16,          [TJ_FP8E4M3] = TJ_NEED_FP8E4M3,    [TJ_FP8E5M2] = TJ_NEED_FP8E5M2,
    [TJ_FP6E2M3] = TJ_NEED_MX_FP6E2M3, [TJ_FP6E3M2] = TJ_NEED_MX_FP6E3M2, [TJ_FP4E2M1] = TJ_NEED_MX_FP4E2M1,
    [TJ_FP8UE8M0] = TJ_NEED_MX_COMMON, [TJ_MXINT8] = TJ_NEED_MX_INT8,
};

/* Such as " with input int8 and weight int4". */
static const char *choices_text(const matcher *m)
{
    const char *text = "";
    for (int column = TJ_COLUMN_A; column < TJ_COLUMN_ACC; column++)
        if (m->chosen[column].name)
            text = tj_format(m->c->arena, "%s %s %s %s", text, *text ? "and" : "with", m->chosen[column].name,
                             tj_type_name(m->chosen[column].type));
    return text;
}

static tj_status choose(matcher *m, tj_column column, const char *name, tj_type type, const char *rule)
{
    tj_checker *c = m->c;
    const struct choice *choice = &m->chosen[column];
    if (choice->name) {
        TJ_ERROR_IF(c, type != choice->type, rule, "%s is %s, expected %s like %s", name, tj_type_name(type),
                    tj_type_name(choice->type), choice->name);
        return TJ_OK;
    }
    tj_type_set allowed = 0;
    for (size_t i = 0; i < m->def->row_count; i++) {
        tj_type_set set = m->rows >> i & 1 ? m->def->rows[i].columns[column - 1] : 0;
        allowed |= set & tj_version_types(c->version);
        if (!(set & TJ_SET(type)))
            m->rows &= ~(UINT64_C(1) << i);
    }
    TJ_ERROR_IF(c, !(allowed & TJ_SET(type)), rule, "%s is %s, expected %s%s", name, tj_type_name(type),
                tj_type_set_text(c->arena, allowed), choices_text(m));
    m->chosen[column] = (struct choice){name, type};
    c->graph->usage.needs |= type_needs[type];
    return TJ_OK;
}

static tj_status match(matcher *m, const tj_operand *operand, const tj_tensor *tensor, tj_type fixed,
                       const char *rule)
{
    if (tensor->from_attribute)
        return TJ_OK;
    if (operand->column)
        return choose(m, operand->column, operand->name, tensor->type, rule);
    TJ_ERROR_IF(m->c, fixed && tensor->type != fixed, rule, "%s is %s, expected %s", operand->name,
                tj_type_name(tensor->type), tj_type_name(fixed));
    return TJ_OK;
}

/* Whether some version of the row has all its types: {int8 -> int64} is no row at all in TOSA 1.0. */
static bool row_exists(const tj_type_row *row, int version)
{
    for (size_t i = 0; i < TJ_COUNT(row->columns); i++)
        if (row->columns[i] && !(row->columns[i] & tj_version_types(version)))
            return false;
    return tj_row_applies(row, version);
}

static tj_status match_rows(tj_checker *c)
{
    const tj_op *op = c->op;
    matcher m = {c, &tj_op_defs[op->code]};
    for (size_t i = 0; i < m.def->row_count; i++)
        m.rows |= (uint64_t)row_exists(&m.def->rows[i], c->version) << i;
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_operand *operand = tj_operand_at(m.def->signature->inputs, i);
        const char *rule = strcmp(operand->name, "bias") == 0 ? "WrongBiasType" : "WrongInputType";
        TJ_TRY(match(&m, operand, op->inputs[i], operand->column ? TJ_UNKNOWN : tj_input_type(op, i), rule));
    }
    for (size_t i = 0; i < op->output_count; i++) {
        const tj_operand *operand = tj_operand_at(m.def->signature->outputs, i);
        TJ_TRY(match(&m, operand, op->outputs[i], operand->type, "WrongOutputType"));
    }
    if (m.def->rows[0].columns[TJ_COLUMN_ACC - 1])
        TJ_TRY(choose(&m, TJ_COLUMN_ACC, "acc_type", op->attrs.acc_type, "WrongAccumulatorType"));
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
        TJ_ERROR_IF(c, value < least || value > greatest, NULL, "%s holds %jd, which is no %s", values->name,
                    value, tj_type_name(type));
    }
    return TJ_OK;
}

void tj_check_types(tj_checker *c)
{
    const tj_op *op = c->op;
    bool legal = match_rows(c) == TJ_OK;
    for (size_t i = 0; i < op->input_count; i++) {
        const tj_operand *operand = tj_operand_at(tj_op_defs[op->code].signature->inputs, i);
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
