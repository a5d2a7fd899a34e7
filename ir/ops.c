#include "ir/ops.h"
#include "ir/signatures.def"
#include "ir/type_rows.def"

const tj_op_def tj_op_defs[TJ_OP_COUNT] = {
#define TJ_OP(code, since, operands, types, ...) \
    {#code, since, &operands##_signature, types##_rows, TJ_COUNT(types##_rows)},
#include "ir/ops.def"
#undef TJ_OP
};

const char *const tj_need_names[TJ_NEED_COUNT] = {
    "PRO-INT",        "PRO-FP",          "EXT-INT16",        "EXT-INT4",       "EXT-BF16",
    "EXT-FP8E4M3",    "EXT-FP8E5M2",     "EXT-FFT",          "EXT-VARIABLE",   "EXT-CONTROLFLOW",
    "EXT-DYNAMIC",    "EXT-DOUBLEROUND", "EXT-INEXACTROUND", "EXT-INT64",      "EXT-SHAPE",
    "EXT-MX-COMMON",  "EXT-MX-FP4E2M1",  "EXT-MX-FP6E2M3",   "EXT-MX-FP6E3M2", "EXT-MX-FP8E4M3",
    "EXT-MX-FP8E5M2", "EXT-MX-INT8",     "EXT-MXFP-CONV",    "EXT-ARGMIN"};

unsigned tj_type_needs(tj_type type, bool block_scaled)
{
    static const unsigned needs[TJ_TYPE_COUNT] = {
        [TJ_INT4] = TJ_NEED_INT4,          [TJ_INT48] = TJ_NEED_INT16,
        [TJ_INT64] = TJ_NEED_INT64,        [TJ_BF16] = TJ_NEED_BF16,
        [TJ_FP8E4M3] = TJ_NEED_FP8E4M3,    [TJ_FP8E5M2] = TJ_NEED_FP8E5M2,
        [TJ_FP6E2M3] = TJ_NEED_MX_FP6E2M3, [TJ_FP6E3M2] = TJ_NEED_MX_FP6E3M2,
        [TJ_FP4E2M1] = TJ_NEED_MX_FP4E2M1, [TJ_FP8UE8M0] = TJ_NEED_MX_COMMON,
        [TJ_MXINT8] = TJ_NEED_MX_INT8,
    };
    if (!block_scaled)
        return needs[type];
    return TJ_NEED_MX_COMMON | (type == TJ_FP8E4M3   ? TJ_NEED_MX_FP8E4M3
                                : type == TJ_FP8E5M2 ? TJ_NEED_MX_FP8E5M2
                                                     : needs[type]);
}

const tj_signature *tj_signature_of(const tj_op *op)
{
    const tj_signature *signature = tj_op_defs[op->code].signature;
    bool has_scales =
        signature->with_scales && op->input_count && !tj_operand_at(signature->inputs, op->input_count - 1);
    return has_scales ? signature->with_scales : signature;
}

const tj_operand *tj_operand_at(const tj_operand *operands, size_t index)
{
    for (; operands->name; operands++, index--)
        if (index == 0 || operands->list)
            return operands;
    return nullptr;
}

tj_type tj_input_type(const tj_op *op, size_t index)
{
    const tj_signature *signature = tj_signature_of(op);
    const tj_operand *operand = tj_operand_at(signature->inputs, index);
    if (op->code == TJ_OP_RESCALE && index == 1)
        return op->attrs.scale32 ? TJ_INT32 : TJ_INT16;
    if (operand->column == TJ_COLUMN_NONE)
        return operand->type;
    for (size_t i = 0; i < index; i++)
        if (tj_operand_at(signature->inputs, i)->column == operand->column)
            return op->inputs[i]->scales ? TJ_FP32 : op->inputs[i]->type;
    return operand->constant ? op->outputs[0]->type : TJ_UNKNOWN;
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

bool tj_row_applies(const tj_op_def *def, size_t row, int version)
{
    const tj_type_row *types = &def->rows[row];
    for (size_t i = 0; i < TJ_COUNT(types->columns); i++)
        if (types->columns[i] && !(types->columns[i] & tj_version_types(version)))
            return false;
    return version >= def->since && version >= types->since && (!types->until || version <= types->until);
}

const char *tj_tensor_type_text(tj_arena *arena, const tj_tensor *tensor)
{
    return tj_format(arena, "%s%s", tensor->scales ? "block-scaled " : "", tj_type_name(tensor->type));
}

const char *tj_tensor_shape_text(tj_arena *arena, const tj_tensor *tensor)
{
    const char *text = tensor->unranked ? "*" : "";
    for (int i = 0; !tensor->unranked && i < tensor->shape.rank; i++) {
        int64_t size = tensor->shape.dims[i];
        text =
            tj_format(arena, "%s%s%s", text, i ? ", " : "", size == -1 ? "?" : tj_format(arena, "%jd", size));
    }
    return tj_format(arena, "[%s]", text);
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
