#include "ir/ops.h"
#include "ir/signatures.def"
#include "ir/type_rows.def"

const tj_op_def tj_op_defs[TJ_OP_COUNT] = {
#define TJ_OP(code, since, operands, types, ...) \
    {#code, since, &operands##_signature, types##_rows, TJ_COUNT(types##_rows)},
#include "ir/ops.def"
#undef TJ_OP
};

const tj_operand *tj_operand_at(const tj_operand *operands, size_t index)
{
    for (; operands->name; operands++, index--)
        if (index == 0 || operands->list)
            return operands;
    return NULL;
}

tj_type tj_input_type(const tj_op *op, size_t index)
{
    const tj_signature *signature = tj_op_defs[op->code].signature;
    const tj_operand *operand = tj_operand_at(signature->inputs, index);
    if (op->code == TJ_OP_RESCALE && index == 1)
        return op->attrs.scale32 ? TJ_INT32 : TJ_INT16;
    if (operand->column == TJ_COLUMN_NONE)
        return operand->type;
    for (size_t i = 0; i < index; i++)
        if (tj_operand_at(signature->inputs, i)->column == operand->column)
            return op->inputs[i]->type;
    return op->outputs[0]->type;
}

tj_type_set tj_version_types(int version)
{
    tj_type_set set = BOOL | I4 | INTS | I48 | F32;
    set |= version >= 50 ? F16 | BF16 : 0;
    set |= version >= 80 ? TJ_SET(TJ_SHAPE) : 0;
    set |= version >= 100 ? FP8 : U8 | U16;
    set |= version >= 110 ? I64 | MX | SCALE | BS : 0;
    return set;
}

bool tj_row_applies(const tj_type_row *row, int version)
{
    return version >= row->since && (!row->until || version <= row->until);
}

const char *tj_type_set_text(tj_arena *arena, tj_type_set set)
{
    const char *text = "";
    while (set) {
        int type = __builtin_ctz(set);
        set &= set - 1;
        const char *separator = !*text ? "" : set ? ", " : " or ";
        text = tj_format(arena, "%s%s%s", text, separator,
                         type == TJ_TYPE_COUNT ? "block-scaled" : tj_type_name((tj_type)type));
    }
    return text;
}

const char *tj_version_text(tj_arena *arena, int version)
{
    return tj_format(arena, "%d.%d", version / 100, version < 100 ? version : version % 100 / 10);
}
