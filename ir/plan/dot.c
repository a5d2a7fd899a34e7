/* The graph for Graphviz, with a box round the operators of each kernel. */
#include "ir/plan/plan.h"
#include <string.h>

typedef struct drawing {
    FILE *stream;
    tj_arena arena;
    tj_map numbers; /* of the operators drawn so far, and of the blocks */
    size_t count;
} drawing;

/* Safe inside a quoted label, where Graphviz reads both backslashes and entities. */
static const char *quoted(drawing *d, const char *name)
{
    const char *text = tj_printable(&d->arena, name);
    char *copy = tj_arena_alloc(&d->arena, strlen("&amp;") * strlen(text) + 1), *end = copy;
    for (; *text; text++)
        end += *text == '&' ? sprintf(end, "&amp;")
                            : sprintf(end, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    return copy;
}

/* Numbers `thing`, and says whether this is the first time. */
static bool number(drawing *d, const void *thing, size_t *result)
{
    void **slot = tj_map_slot(&d->arena, &d->numbers, &thing, sizeof thing);
    bool first = !*slot;
    if (first)
        *slot = tj_arena_copy(&d->arena, &(size_t){d->count++}, sizeof(size_t));
    *result = *(size_t *)*slot;
    return first;
}

static size_t draw_op(drawing *d, const tj_op *op)
{
    size_t id = 0;
    if (number(d, op, &id))
        fprintf(d->stream, "  n%zu [label=\"%s\\n%s\"];\n", id, quoted(d, op->origin.name),
                quoted(d, op->origin.tensor ? op->origin.tensor : ""));
    return id;
}

static size_t draw_port(drawing *d, const void *key, const tj_tensor *tensor)
{
    size_t id = 0;
    if (number(d, key, &id))
        fprintf(d->stream, "  n%zu [label=\"%s\", shape=ellipse];\n", id, quoted(d, tensor->name));
    return id;
}

static void draw_edge(drawing *d, const tj_tensor *tensor, size_t to)
{
    size_t from = tensor->producer ? draw_op(d, tensor->producer) : draw_port(d, tensor, tensor);
    fprintf(d->stream, "  n%zu -> n%zu [label=\"%s %s\"];\n", from, to, tj_type_name(tensor->type),
            tj_shape_text(&d->arena, &tensor->shape));
}

/* Constants are left out: they would double the picture and tell little. */
static void draw_block(drawing *d, const tj_block *block)
{
    size_t id = 0;
    if (!number(d, block, &id))
        return;
    for (size_t i = 0; i < block->op_count; i++) {
        const tj_op *op = block->ops[i];
        for (size_t j = 0; j < op->input_count; j++)
            if (!op->inputs[j]->data)
                draw_edge(d, op->inputs[j], draw_op(d, op));
        for (size_t j = 0; j < TJ_COUNT(op->attrs.blocks) && op->attrs.blocks[j]; j++)
            draw_block(d, op->attrs.blocks[j]);
    }
    for (size_t i = 0; i < block->output_count; i++)
        draw_edge(d, block->outputs[i], draw_port(d, &block->outputs[i], block->outputs[i]));
}

void tj_print_dot(FILE *stream, const tj_graph *graph, const tj_plan *plan)
{
    drawing d = {stream};
    fputs("digraph tosa {\n  node [shape=box, style=rounded];\n", stream);
    /* Earlier kernels only prepare an operator's operands, so it is drawn in its last. */
    for (size_t i = plan->step_count; i-- > 0;) {
        const tj_kernel *kernel = plan->steps[i].kernel;
        if (!kernel)
            continue;
        fprintf(stream, "  subgraph cluster_%zu {\n  label=\"%s\";\n", i, tj_kernel_method(&d.arena, kernel));
        for (size_t j = 0; j < kernel->op_count; j++)
            draw_op(&d, kernel->ops[j]);
        fputs("  }\n", stream);
    }
    draw_block(&d, graph->main);
    fputs("}\n", stream);
    tj_arena_free(&d.arena);
}
