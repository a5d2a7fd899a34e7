/* One operator's name and attributes, in each spelling that the dialect has had. */
#include "frontend/mlir/builder.h"
#include <string.h>

constexpr int LONGEST_NAME = 48;

static void name_opcodes(tj_mlir_builder *b)
{
    static const struct {
        const char *name;
        tj_opcode code;
    } old_names[] = {{"DIV", TJ_OP_INTDIV}, {"INT_DIV", TJ_OP_INTDIV}, {"REDUCE_PROD", TJ_OP_REDUCE_PRODUCT}};
    for (size_t i = 0; i < TJ_OP_COUNT + TJ_COUNT(old_names); i++) {
        const tj_op_def *def = &tj_op_defs[i < TJ_OP_COUNT ? i : old_names[i - TJ_OP_COUNT].code];
        const char *name = i < TJ_OP_COUNT ? def->name : old_names[i - TJ_OP_COUNT].name;
        *tj_map_slot(b->s->scratch, &b->opcodes, name, strlen(name)) = (void *)def;
    }
}

tj_opcode tj_mlir_opcode(tj_mlir_builder *b, const tj_mlir_op *source)
{
    if (!b->opcodes.table)
        name_opcodes(b);
    char name[LONGEST_NAME];
    size_t size = 0;
    for (size_t i = strlen("tosa."); i < source->name.size && size < sizeof name; i++) {
        char c = source->name.at[i];
        name[size++] = (char)(c == '.' ? '_' : c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
    }
    const tj_op_def *def = tj_map_get(&b->opcodes, name, size);
    if (!def || def == &tj_op_defs[TJ_OP_BLOCK_SCALE])
        tj_scan_fail(b->s, source->at, "%.*s is not a TOSA operator that a graph can run",
                     TJ_SPAN_ARGS(source->name));
    return def ? (tj_opcode)(def - tj_op_defs) : TJ_OP_IDENTITY;
}

tj_span tj_mlir_require(tj_mlir_builder *b, const tj_mlir_op *source, const char *name)
{
    tj_span value = tj_mlir_find(&source->attributes, name);
    if (!value.size)
        tj_scan_fail(b->s, source->at, "%.*s lacks its attribute %s", TJ_SPAN_ARGS(source->name), name);
    return value;
}

/* Returns 1 for the first name, and so on, as the enumerations of tj_attrs count. */
static int read_choice(tj_scanner *s, const tj_mlir_attribute *attribute, const char *const *names)
{
    const char *text = tj_mlir_read_text(s, attribute->value, nullptr);
    for (int i = 0; names[i]; i++)
        if (strcmp(text, names[i]) == 0)
            return i + 1;
    tj_scan_fail(s, attribute->value.at, "%.100s is not a value of %.*s", text,
                 TJ_SPAN_ARGS(attribute->name));
    return 0;
}

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, nullptr})

static void read_special_attribute(tj_mlir_builder *b, const tj_mlir_attribute *attribute, tj_attrs *attrs)
{
    tj_scanner *s = b->s;
    tj_span name = attribute->name, value = attribute->value;
    if (tj_span_is(name, "axis")) {
        attrs->axis = tj_mlir_read_int(s, value);
    } else if (tj_span_is(name, "acc_type")) {
        tj_mlir_type type;
        tj_mlir_read_type(s, value, &type);
        attrs->acc_type = type.element;
    } else if (tj_span_is(name, "nan_mode")) {
        attrs->nan_mode = (tj_nan_mode)read_choice(s, attribute, CHOICES("PROPAGATE", "IGNORE"));
    } else if (tj_span_is(name, "mode")) {
        attrs->resize_mode =
            (tj_resize_mode)read_choice(s, attribute, CHOICES("NEAREST_NEIGHBOR", "BILINEAR"));
    } else if (tj_span_is(name, "rounding_mode")) {
        attrs->rounding =
            (tj_rounding)read_choice(s, attribute, CHOICES("SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"));
    } else if (tj_span_is(name, "block_size")) {
        attrs->block_size =
            read_choice(s, attribute, CHOICES("BLOCK_SIZE_1", "BLOCK_SIZE_32")) == 1 ? 1 : TJ_BLOCK_SIZE;
    } else if (tj_span_is(name, "double_round")) {
        attrs->rounding = tj_mlir_read_int(s, value) ? TJ_ROUND_DOUBLE : TJ_ROUND_SINGLE;
    } else if (tj_span_is(name, "operator_name") || tj_span_is(name, "identifier")) {
        attrs->custom_name = tj_mlir_read_text(s, value, nullptr);
    } else if (tj_span_is(name, "domain_name") || tj_span_is(name, "config")) {
        attrs->custom_domain = tj_mlir_read_text(s, value, nullptr);
    } else if (tj_span_is(name, "implementation_attrs")) {
        attrs->custom_data = tj_mlir_read_text(s, value, &attrs->custom_size);
    }
}

static void read_attribute(tj_mlir_builder *b, const tj_mlir_attribute *attribute, tj_attrs *attrs)
{
    const struct {
        const char *name;
        tj_ints *list;
        bool *flag;
    } fields[] = {{"kernel", &attrs->kernel},
                  {"stride", &attrs->stride},
                  {"dilation", &attrs->dilation},
                  {"pad", &attrs->pad},
                  {"out_pad", &attrs->pad},
                  {"out_shape", &attrs->output_shape},
                  {"perms", &attrs->perms},
                  {"local_bound", .flag = &attrs->local_bound},
                  {"allow_broadcast", .flag = &attrs->allow_broadcast},
                  {"inverse", .flag = &attrs->inverse},
                  {"round", .flag = &attrs->round},
                  {"scale32", .flag = &attrs->scale32},
                  {"per_channel", .flag = &attrs->per_channel},
                  {"input_unsigned", .flag = &attrs->input_unsigned},
                  {"output_unsigned", .flag = &attrs->output_unsigned}};
    for (size_t i = 0; i < TJ_COUNT(fields); i++) {
        if (!tj_span_is(attribute->name, fields[i].name))
            continue;
        if (fields[i].list)
            *fields[i].list = tj_mlir_read_ints(b->s, attribute->value);
        else
            *fields[i].flag = tj_mlir_read_int(b->s, attribute->value);
        return;
    }
    read_special_attribute(b, attribute, attrs);
}

/* An attribute whose absence the checks could not tell from 0 or false; or null. */
static const char *needed_attribute(tj_opcode code)
{
    switch (code) {
    case TJ_OP_ARGMAX:
    case TJ_OP_ARGMIN:
    case TJ_OP_CONCAT:
    case TJ_OP_DIM:
    case TJ_OP_REVERSE:
        return "axis";
    case TJ_OP_ARITHMETIC_RIGHT_SHIFT:
        return "round";
    case TJ_OP_FFT2D:
        return "inverse";
    default:
        return code >= TJ_OP_REDUCE_ALL && code <= TJ_OP_REDUCE_SUM ? "axis" : nullptr;
    }
}

static void read_constant(tj_mlir_builder *b, const tj_mlir_op *source, tj_tensor *tensor)
{
    tj_span old = tj_mlir_find(&source->attributes, "value");
    b->old_spelling |= old.size > 0;
    tj_mlir_type type;
    tensor->data = tj_mlir_read_dense(b->s, old.size ? old : tj_mlir_require(b, source, "values"), &type);
    if (tensor->unranked || tj_shape_count(&tensor->shape) < 0)
        tj_set_shape(tensor, &type.shape);
    if (tensor->scales && tensor->data && type.scale_values.size && type.scale == tensor->scales->type)
        tensor->scales->data = tj_mlir_read_scales(b->s, &type);
    /* A quantised constant's values have its storage type, whose sign may be spelt differently. */
    bool same_type =
        type.element == tensor->type || (!tj_type_is_float(type.element) && !tj_type_is_float(tensor->type) &&
                                         tj_type_defs[type.element].bits == tj_type_defs[tensor->type].bits);
    if (tensor->type == TJ_SHAPE && tj_shape_count(&tensor->shape) == 0)
        tensor->data = "";
    else if (!same_type || tj_shape_count(&type.shape) != tj_shape_count(&tensor->shape))
        tj_scan_fail(b->s, source->at, "the values are %s %s, and the result is %s %s",
                     tj_type_name(type.element), tj_shape_text(b->s->scratch, &type.shape),
                     tj_type_name(tensor->type), tj_shape_text(b->s->scratch, &tensor->shape));
}

/* `side` is "min" or "max". Before 1.0 each bound was given twice, as an integer and as a float. */
static tj_scalar read_bound(tj_mlir_builder *b, const tj_mlir_op *source, const char *side, bool is_float)
{
    const char *old_name = tj_format(b->s->scratch, "%s_%s", side, is_float ? "fp" : "int");
    tj_span text = tj_mlir_find(&source->attributes, old_name);
    b->old_spelling |= text.size > 0;
    if (!text.size)
        text = tj_mlir_require(b, source, tj_format(b->s->scratch, "%s_val", side));
    if (!is_float)
        return (tj_scalar){.i = tj_mlir_read_int(b->s, text)};
    tj_type type;
    tj_scalar value = tj_mlir_read_scalar(b->s, text, &type);
    return tj_type_is_float(type) ? value : (tj_scalar){.f = (double)value.i};
}

static tj_span find_old_attribute(const tj_mlir_op *source, const char *operand)
{
    static const char *const renamed[][2] = {{"shape", "new_shape"},
                                             {"input1_zp", "input_zp"},
                                             {"pad_const", "input_zp"},
                                             {"A_zp", "a_zp"},
                                             {"B_zp", "b_zp"}};
    tj_span value = tj_mlir_find(&source->attributes, operand);
    for (size_t i = 0; i < TJ_COUNT(renamed) && !value.size; i++)
        if (strcmp(operand, renamed[i][0]) == 0)
            value = tj_mlir_find(&source->attributes, renamed[i][1]);
    return value;
}

/* Appends the operands that used to be attributes. Those of one element could be left out, meaning 0. */
static void add_old_attributes(tj_mlir_builder *b, tj_mlir_op *source, tj_op *op)
{
    static const int64_t zero = 0;
    tj_span zero_points = tj_mlir_find(&source->attributes, "quantization_info");
    if (zero_points.size) {
        tj_scan_seek(b->s, zero_points);
        tj_mlir_dictionary(b->s, &source->attributes);
    }
    const tj_operand *operand;
    while ((operand = tj_operand_at(tj_op_defs[op->code].signature->inputs, op->input_count)) &&
           !operand->list) {
        tj_span value = find_old_attribute(source, operand->name);
        if (!value.size && (operand->rank != TJ_RANK_SINGLE || !operand->constant))
            return;
        tj_add_attribute_ints(b->graph, op,
                              value.size ? tj_mlir_read_ints(b->s, value) : (tj_ints){&zero, 1});
        b->old_spelling = true;
    }
}

static tj_ints take_last_operand(tj_mlir_builder *b, const tj_mlir_op *source, tj_op *op)
{
    const tj_tensor *last = op->inputs[--op->input_count];
    b->old_spelling = true;
    return tj_mlir_ints_of(b->s, source->at, last->type, &last->shape, last->data);
}

/* Constants that are now an attribute, a shape, or of shape [1] where they had rank 0. */
static void convert_old_operands(tj_mlir_builder *b, const tj_mlir_op *source, tj_op *op)
{
    if (op->code == TJ_OP_TRANSPOSE && op->input_count == 2)
        op->attrs.perms = take_last_operand(b, source, op);
    if (op->code != TJ_OP_PAD || op->input_count < 2 || op->input_count > 3)
        return;
    tj_tensor *fill = op->input_count == 3 ? op->inputs[--op->input_count] : nullptr;
    if (op->inputs[1]->type != TJ_SHAPE || op->inputs[1]->shape.rank != 1)
        tj_add_attribute_ints(b->graph, op, take_last_operand(b, source, op));
    if (fill && fill->data && fill->shape.rank == 0) {
        const void *data = fill->data;
        fill = tj_new_tensor(b->graph, fill->name, fill->type, &(tj_shape){1, {1}});
        fill->data = data;
    }
    if (fill)
        tj_add_input(b->graph, op, fill);
}

static void apply_defaults(const tj_mlir_builder *b, tj_op *op)
{
    static const int64_t any_shape[4] = {-1, -1, -1, -1};
    tj_attrs *attrs = &op->attrs;
    if (op->code == TJ_OP_AVG_POOL2D && !attrs->acc_type && op->input_count)
        attrs->acc_type = tj_type_is_float(op->inputs[0]->type) ? TJ_FP32 : TJ_INT32;
    tj_apply_old_defaults(b->graph, op);
    if (op->code == TJ_OP_TRANSPOSE_CONV2D && !attrs->output_shape.count)
        attrs->output_shape = (tj_ints){any_shape, 4};
    attrs->lax = op->code == TJ_OP_SLICE;
}

void tj_mlir_finish_operator(tj_mlir_builder *b, tj_mlir_op *source, tj_op *op)
{
    op->attrs.custom_name = op->attrs.custom_domain = "";
    for (size_t i = 0; i < source->attributes.count; i++)
        read_attribute(b, &source->attributes.at[i], &op->attrs);
    if (needed_attribute(op->code))
        tj_mlir_require(b, source, needed_attribute(op->code));
    if ((op->code == TJ_OP_CONST || op->code == TJ_OP_CONST_SHAPE) && op->output_count == 1)
        read_constant(b, source, op->outputs[0]);
    if (op->code == TJ_OP_CLAMP && op->output_count == 1) {
        op->attrs.min = read_bound(b, source, "min", tj_type_is_float(op->outputs[0]->type));
        op->attrs.max = read_bound(b, source, "max", tj_type_is_float(op->outputs[0]->type));
    }
    convert_old_operands(b, source, op);
    add_old_attributes(b, source, op);
    apply_defaults(b, op);
}
