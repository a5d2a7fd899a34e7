/* Operators and their attributes. What 0.x held in an attribute becomes the input that it is in 1.x. */
#include "frontend/decode.h"
#include <string.h>

static const char *string_or_empty(const tj_node *node)
{
    return node->string ? node->string : "";
}

static void copy_attributes(const tj_node *fields, tj_attrs *attrs)
{
    *attrs = (tj_attrs){
        .axis = fields[TJ_F_AXIS].integer,
        .kernel = fields[TJ_F_KERNEL].ints,
        .stride = fields[TJ_F_STRIDE].ints,
        .dilation = fields[TJ_F_DILATION].ints,
        .perms = fields[TJ_F_PERMS].ints,
        .pad = fields[TJ_F_PAD].ints,
        .output_shape = fields[TJ_F_OUTPUT_SHAPE].ints,
        .acc_type = (tj_type)fields[TJ_F_ACC_TYPE].integer,
        .nan_mode = (tj_nan_mode)fields[TJ_F_NAN_MODE].integer,
        .rounding = (tj_rounding)fields[TJ_F_ROUNDING].integer,
        .resize_mode = (tj_resize_mode)fields[TJ_F_RESIZE_MODE].integer,
        .local_bound = fields[TJ_F_LOCAL_BOUND].integer,
        .inverse = fields[TJ_F_INVERSE].integer,
        .round = fields[TJ_F_ROUND].integer,
        .scale32 = fields[TJ_F_SCALE32].integer,
        .per_channel = fields[TJ_F_PER_CHANNEL].integer,
        .input_unsigned = fields[TJ_F_INPUT_UNSIGNED].integer,
        .output_unsigned = fields[TJ_F_OUTPUT_UNSIGNED].integer,
        .block_names = {fields[TJ_F_FIRST_BLOCK].string, fields[TJ_F_SECOND_BLOCK].string},
        .block_size = fields[TJ_F_BLOCK_SIZE].integer,
        .allow_broadcast = fields[TJ_F_BROADCAST].integer,
        .custom_name = string_or_empty(&fields[TJ_F_NAME]),
        .custom_domain = string_or_empty(&fields[TJ_F_DOMAIN]),
        .custom_data = fields[TJ_F_DATA].bytes.at,
        .custom_size = fields[TJ_F_DATA].bytes.size,
    };
}

static tj_type element_type(const tj_op *op)
{
    return op->output_count ? op->outputs[0]->type : TJ_UNKNOWN;
}

/* A 1.x bound is the bytes of one element. One that is too short is left for the type check to explain. */
static tj_scalar read_bound(tj_reader *r, const tj_node *node, const tj_op *op)
{
    tj_type type = element_type(op);
    if (node->bytes.size < tj_type_size(type)) {
        if (op->input_count == 1 && op->inputs[0]->type == type &&
            (type == TJ_INT8 || type == TJ_INT16 || tj_type_is_float(type)))
            tj_reader_fail(r, node, "has %zu bytes, which is too few for %s", node->bytes.size,
                           tj_type_name(type));
        return (tj_scalar){};
    }
    return tj_type_is_float(type) ? (tj_scalar){.f = tj_element_float(type, node->bytes.at, 0)}
                                  : (tj_scalar){.i = tj_element_int(type, node->bytes.at, 0)};
}

static void add_old_operands(const tj_table *table, const tj_node *fields, tj_graph *graph, tj_op *op)
{
    for (size_t i = 0; i < table->count; i++) {
        const tj_field *field = &table->fields[i];
        const tj_node *node = &fields[field->meaning];
        if (field->meaning >= TJ_F_OPERAND_0)
            tj_add_attribute_ints(graph, op,
                                  field->wire == TJ_WIRE_I32 ? (tj_ints){&node->integer, 1} : node->ints);
    }
}

static void finish_old_operator(const tj_table *table, const tj_node *fields, tj_graph *graph, tj_op *op)
{
    tj_attrs *attrs = &op->attrs;
    bool is_float = tj_type_is_float(element_type(op));
    if (op->code == TJ_OP_MAX_POOL2D) /* it shares AVG_POOL2D's table, and needs less */
        attrs->acc_type = TJ_UNKNOWN;
    else
        add_old_operands(table, fields, graph, op);
    if (op->code == TJ_OP_PAD && is_float)
        tj_add_attribute_float(graph, op, fields[TJ_F_FILL_FLOAT].real);
    else if (op->code == TJ_OP_PAD)
        tj_add_attribute_ints(graph, op, (tj_ints){&fields[TJ_F_FILL_INT].integer, 1});
    if (op->code == TJ_OP_RESCALE)
        attrs->rounding = fields[TJ_F_DOUBLE_ROUND].integer ? TJ_ROUND_DOUBLE : TJ_ROUND_SINGLE;
    attrs->min =
        is_float ? (tj_scalar){.f = fields[TJ_F_MIN_FLOAT].real} : (tj_scalar){fields[TJ_F_MIN_INT].integer};
    attrs->max =
        is_float ? (tj_scalar){.f = fields[TJ_F_MAX_FLOAT].real} : (tj_scalar){fields[TJ_F_MAX_INT].integer};
    tj_apply_old_defaults(graph, op);
}

static void decode_attributes(tj_reader *r, const tj_node *tag, const tj_node *node, tj_graph *graph,
                              tj_op *op)
{
    int expected = tj_attribute_tag(op->code, r->version);
    bool names_variable =
        tag->integer >= tj_tag(TJ_OP_VARIABLE) && tag->integer <= tj_tag(TJ_OP_VARIABLE_READ);
    if (tag->integer && tag->integer != expected && !(names_variable && op->code == TJ_OP_IDENTITY))
        tj_reader_fail(r, tag, "%s is given the attributes of %s", op->origin.name,
                       tj_op_defs[tag->integer - 1].name);
    const tj_table *table = tj_attribute_table(expected, r->version);
    tj_record record;
    tj_read_table(r, node, table, &record);
    if (r->failed)
        return;
    copy_attributes(record.fields, &op->attrs);
    if (op->attrs.acc_type && r->version == 50)
        graph->version = 50;
    if (r->version < 100) {
        finish_old_operator(table, record.fields, graph, op);
    } else if (op->code == TJ_OP_CLAMP) {
        op->attrs.min = read_bound(r, &record.fields[TJ_F_MIN], op);
        op->attrs.max = read_bound(r, &record.fields[TJ_F_MAX], op);
    }
}

void tj_decode_operator(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block)
{
    tj_record record, location;
    tj_read_table(r, node, &tj_operator_table, &record);
    const tj_node *fields = record.fields;
    if (fields[TJ_F_OP].integer == 0) {
        tj_reader_fail(r, node, "has no op");
        return;
    }
    tj_op *op = tj_add_op(graph, block, (tj_opcode)(fields[TJ_F_OP].integer - 1));
    tj_decode_names(r, &fields[TJ_F_INPUTS], graph, block, &op->inputs, &op->input_count);
    tj_decode_names(r, &fields[TJ_F_OUTPUTS], graph, block, &op->outputs, &op->output_count);
    decode_attributes(r, &fields[TJ_F_ATTRIBUTE_TYPE], &fields[TJ_F_ATTRIBUTE], graph, op);
    tj_read_table(r, &fields[TJ_F_LOCATION], &tj_location_table, &location);
    const char *text = location.fields[TJ_F_NAME].string;
    op->origin.location = text && *text && strcmp(text, "loc(unknown)") != 0 ? text : nullptr;
}
