#include "ir/print.h"
#include "ir/ops.h"

constexpr int SHOWN_ELEMENTS = 8;

typedef struct printer {
    FILE *out;
    tj_arena arena; /* emptied after each line */
} printer;

static void print_name(printer *p, const char *name)
{
    fputs(tj_printable(&p->arena, name), p->out);
}

static void print_values(printer *p, tj_type type, const void *data, int64_t count)
{
    fputc('[', p->out);
    for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        fputs(i ? ", " : "", p->out);
        if (tj_type_is_float(type))
            fprintf(p->out, "%g", tj_element_float(type, data, (size_t)i));
        else
            fprintf(p->out, "%jd", tj_element_int(type, data, (size_t)i));
    }
    fputs(count > SHOWN_ELEMENTS ? ", ...]" : "]", p->out);
}

static void print_data(printer *p, const char *before, const tj_tensor *tensor)
{
    if (!tensor->data)
        return;
    fputs(before, p->out);
    print_values(p, tensor->type, tensor->data, tj_shape_count(&tensor->shape));
}

static void print_definitions(printer *p, tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const tj_tensor *tensor = tensors[i];
        fputs(i ? ", " : "", p->out);
        print_name(p, tensor->name);
        fprintf(p->out, ": %s%s", tj_tensor_type_text(&p->arena, tensor),
                tj_tensor_shape_text(&p->arena, tensor));
    }
}

static void print_uses(printer *p, tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", p->out);
        print_name(p, tensors[i]->name);
        if (tensors[i]->synthetic)
            print_data(p, "=", tensors[i]);
    }
}

static void print_list(printer *p, const char *name, tj_ints values)
{
    if (!values.count)
        return;
    fprintf(p->out, " %s=", name);
    print_values(p, TJ_INT64, values.at, (int64_t)values.count);
}

static void print_word(printer *p, const char *name, const char *word)
{
    if (word && *word)
        fprintf(p->out, " %s=%s", name, tj_printable(&p->arena, word));
}

static void print_flags(printer *p, const tj_attrs *attrs)
{
    const struct {
        const char *name;
        bool set;
    } flags[] = {{"local_bound", attrs->local_bound},
                 {"inverse", attrs->inverse},
                 {"round", attrs->round},
                 {"allow_broadcast", attrs->allow_broadcast},
                 {"scale32", attrs->scale32},
                 {"per_channel", attrs->per_channel},
                 {"input_unsigned", attrs->input_unsigned},
                 {"output_unsigned", attrs->output_unsigned}};
    for (size_t i = 0; i < TJ_COUNT(flags); i++)
        if (flags[i].set)
            fprintf(p->out, " %s", flags[i].name);
}

static bool has_axis(tj_opcode code)
{
    return tj_op_defs[code].signature->inputs[0].rank == TJ_RANK_SOME && code != TJ_OP_PAD &&
           code != TJ_OP_SLICE && code != TJ_OP_TILE && code != TJ_OP_TRANSPOSE &&
           code != TJ_OP_CAST_FROM_BLOCK_SCALED && code != TJ_OP_CAST_TO_BLOCK_SCALED;
}

static void print_attributes(printer *p, const tj_op *op)
{
    static const char *const nan_modes[] = {nullptr, "PROPAGATE", "IGNORE"};
    static const char *const roundings[] = {nullptr, "SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"};
    static const char *const resize_modes[] = {nullptr, "NEAREST", "BILINEAR"};
    const tj_attrs *attrs = &op->attrs;
    if (has_axis(op->code))
        fprintf(p->out, " axis=%jd", attrs->axis);
    if (op->code == TJ_OP_CLAMP && op->output_count && tj_type_is_float(op->outputs[0]->type))
        fprintf(p->out, " min=%g max=%g", attrs->min.f, attrs->max.f);
    else if (op->code == TJ_OP_CLAMP)
        fprintf(p->out, " min=%jd max=%jd", attrs->min.i, attrs->max.i);
    print_list(p, "kernel", attrs->kernel);
    print_list(p, "stride", attrs->stride);
    print_list(p, "dilation", attrs->dilation);
    print_list(p, "pad", attrs->pad);
    print_list(p, "perms", attrs->perms);
    print_list(p, "output_shape", attrs->output_shape);
    print_word(p, "acc_type", attrs->acc_type ? tj_type_name(attrs->acc_type) : nullptr);
    print_word(p, "nan_mode", nan_modes[attrs->nan_mode]);
    print_word(p, "rounding_mode", roundings[attrs->rounding]);
    print_word(p, "mode", resize_modes[attrs->resize_mode]);
    print_word(p, "domain", attrs->custom_domain);
    print_word(p, "name", attrs->custom_name);
    for (int i = 0; i < 2; i++)
        print_word(p, op->code == TJ_OP_COND_IF ? (i ? "else" : "then") : (i ? "body" : "condition"),
                   attrs->blocks[i] ? attrs->blocks[i]->name : attrs->block_names[i]);
    print_flags(p, attrs);
}

static void end_line(printer *p)
{
    fputc('\n', p->out);
    tj_arena_free(&p->arena);
}

static void print_op(printer *p, const tj_op *op)
{
    fprintf(p->out, "%5jd  ", op->origin.index);
    print_definitions(p, op->outputs, op->output_count);
    fprintf(p->out, "%s%s(", op->output_count ? " = " : "", tj_op_defs[op->code].name);
    print_uses(p, op->inputs, op->input_count);
    if (op->input_count == 0 && op->output_count == 1)
        print_data(p, "", op->outputs[0]);
    fputc(')', p->out);
    print_attributes(p, op);
    end_line(p);
}

static void print_block(printer *p, const tj_block *block)
{
    fputs("\nblock ", p->out);
    print_name(p, block->name);
    fputc('(', p->out);
    print_definitions(p, block->inputs, block->input_count);
    fputc(')', p->out);
    end_line(p);
    for (size_t i = 0; i < block->op_count; i++)
        print_op(p, block->ops[i]);
    fputs("       return ", p->out);
    print_uses(p, block->outputs, block->output_count);
    end_line(p);
}

void tj_print_graph(FILE *out, const tj_graph *graph)
{
    printer p = {out};
    fprintf(out, "TOSA %s", tj_version_text(&p.arena, graph->version));
    end_line(&p);
    for (size_t i = 0; i < graph->variable_count; i++) {
        fputs("variable ", out);
        print_definitions(&p, &graph->variables[i], 1);
        print_data(&p, " = ", graph->variables[i]);
        end_line(&p);
    }
    for (size_t i = 0; i < graph->block_count; i++)
        print_block(&p, graph->blocks[i]);
}
