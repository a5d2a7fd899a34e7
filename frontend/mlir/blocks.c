/* Regions become blocks, and their values become tensors. */
#include "frontend/mlir/builder.h"
#include <string.h>

constexpr int LONGEST_LOCATION = 200;
constexpr int DEEPEST_LOCATION = 8;

typedef struct scope {
    tj_block *block;
    const struct scope *outer;
} scope;

/* The first place or name in an exporter's location, which may be a tree of them; or an empty span. */
static tj_span first_source(const tj_scanner *s, tj_span location)
{
    for (int depth = 0; depth < DEEPEST_LOCATION && location.size; depth++) {
        const char *at = location.at, *end = at + tj_min((int64_t)location.size, LONGEST_LOCATION);
        while (at < end && *at != '"' && *at != '#')
            at++;
        const char *stop = at < end && *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : at;
        while (stop && stop < end && !strchr("()[], ", *stop))
            stop++;
        tj_span found = {at, (size_t)((stop ? stop : end) - at)};
        const tj_span *alias = tj_map_get(&s->aliases, found.at, found.size);
        if (!alias)
            return found;
        location = *alias;
    }
    return (tj_span){};
}

static const char *describe_place(tj_scanner *s, const tj_mlir_op *source)
{
    const char *place = tj_scan_place(s, source->at);
    tj_span origin = first_source(s, source->location);
    return origin.size ? tj_format(s->lasting, "%s, from %.*s", place, (int)origin.size, origin.at) : place;
}

/* The first of a group "%x:2" is both %x#0 and %x. */
static tj_tensor *find_value(tj_mlir_builder *b, const scope *inner, tj_span name)
{
    size_t size = name.size - (name.size > 2 && memcmp(name.at + name.size - 2, "#0", 2) == 0 ? 2 : 0);
    for (; inner; inner = inner->outer) {
        tj_tensor *tensor = tj_map_get(&inner->block->names, name.at, size);
        if (tensor)
            return tensor;
    }
    tj_scan_fail(b->s, name.at, "%.*s is not defined here", TJ_SPAN_ARGS(name));
    return nullptr;
}

static void check_use(tj_mlir_builder *b, const tj_tensor *tensor, tj_span name, tj_span type_text)
{
    tj_mlir_type type;
    tj_mlir_read_type(b->s, type_text, &type);
    if (type.element != tensor->type ||
        !(type.unranked || tensor->data || tj_shape_equal(&type.shape, &tensor->shape)))
        tj_scan_fail(b->s, type_text.at, "%.*s is %s %s, and is used as %s %s", TJ_SPAN_ARGS(name),
                     tj_type_name(tensor->type), tj_shape_text(b->s->scratch, &tensor->shape),
                     tj_type_name(type.element), tj_shape_text(b->s->scratch, &type.shape));
}

static void use_operands(tj_mlir_builder *b, const scope *here, const tj_mlir_op *source,
                         tj_tensor ***tensors, size_t *count)
{
    for (size_t i = 0; i < source->operands.count && !b->s->failed; i++) {
        tj_tensor *tensor = find_value(b, here, source->operands.at[i]);
        if (tensor && i < source->operand_types.count)
            check_use(b, tensor, source->operands.at[i], source->operand_types.at[i]);
        TJ_PUSH(&b->graph->arena, *tensors, *count, tensor);
    }
}

static void define_values(tj_mlir_builder *b, tj_block *block, tj_spans names, tj_spans types,
                          tj_tensor ***tensors, size_t *count)
{
    tj_scanner *s = b->s;
    if (names.count > types.count)
        tj_scan_fail(s, names.at[0].at, "there are %zu values and %zu types", names.count, types.count);
    size_t member = 0;
    for (size_t i = 0; i < types.count && !s->failed; i++) {
        tj_span span = i < names.count ? names.at[i] : types.at[i];
        member = i && i < names.count && span.at == names.at[i - 1].at ? member + 1 : 0;
        const char *name = i < names.count ? tj_arena_string(s->lasting, span.at, span.size)
                                           : tj_format(s->lasting, "unnamed%zu", b->graph->tensor_count);
        name = member ? tj_format(s->lasting, "%s#%zu", name, member) : name;
        if (tj_find_tensor(block, name))
            tj_scan_fail(s, span.at, "%s is defined twice", name);
        tj_mlir_type type;
        tj_mlir_read_type(s, types.at[i], &type);
        tj_tensor *tensor = tj_declare_tensor(b->graph, block, name, type.element, &type.shape);
        tensor->unranked = type.unranked;
        if (type.scale)
            tj_add_scales(b->graph, tensor, type.scale);
        TJ_PUSH(s->lasting, *tensors, *count, tensor);
        s->failed = s->failed || tj_check_graph_limits(b->graph, s->diag) != TJ_OK;
    }
}

static const char *variable_name(tj_mlir_builder *b, const tj_mlir_op *source)
{
    tj_span symbol = tj_mlir_find(&source->attributes, "sym_name");
    return tj_mlir_read_text(b->s, symbol.size ? symbol : tj_mlir_require(b, source, "name"), nullptr);
}

void tj_mlir_declare_variable(tj_mlir_builder *b, const tj_mlir_op *source)
{
    tj_scanner *s = b->s;
    const char *name = variable_name(b, source);
    tj_span initial = tj_mlir_find(&source->attributes, "initial_value");
    tj_span shape = tj_mlir_find(&source->attributes, "var_shape");
    tj_mlir_type type;
    const void *data = initial.size ? tj_mlir_read_dense(s, initial, &type) : nullptr;
    if (!initial.size)
        tj_mlir_read_type(s, tj_mlir_require(b, source, "type"), &type);
    tj_ints dims = shape.size && !initial.size ? tj_mlir_read_ints(s, shape) : (tj_ints){};
    if (dims.count > TJ_MAX_RANK)
        tj_scan_fail(s, shape.at, "the limit for a tensor's rank is %d", TJ_MAX_RANK);
    for (size_t i = 0; i < dims.count && !s->failed; i++) {
        type.shape.rank = (int)dims.count;
        type.shape.dims[i] = dims.at[i];
    }
    void **slot = tj_map_slot(s->scratch, &b->variables, name, strlen(name));
    if (*slot)
        tj_scan_fail(s, source->at, "variable %s is declared twice", name);
    tj_tensor *tensor = *slot = tj_new_tensor(b->graph, name, type.element, &type.shape);
    tensor->data = data;
    tj_declare_variable(b->graph, tensor);
}

/* The graph names a variable by an operand that stands for it. */
static void attach_variable(tj_mlir_builder *b, const tj_mlir_op *source, tj_op *op)
{
    const char *name = variable_name(b, source);
    tj_tensor *variable = tj_map_get(&b->variables, name, strlen(name));
    if (variable)
        (op->code == TJ_OP_VARIABLE_READ ? tj_add_input : tj_add_output)(b->graph, op, variable);
    else
        tj_scan_fail(b->s, source->at, "variable %s is not declared", name);
}

static tj_block *build_block(tj_mlir_builder *b, const scope *outer, const tj_mlir_op *owner, size_t index,
                             const char *name);

static void build_inner_blocks(tj_mlir_builder *b, const scope *here, const tj_mlir_op *source, tj_op *op)
{
    static const char *const roles[2][2] = {{"then", "else"}, {"cond", "body"}};
    size_t expected = op->code == TJ_OP_COND_IF || op->code == TJ_OP_WHILE_LOOP ? 2 : 0;
    if (source->region_count != expected)
        tj_scan_fail(b->s, source->at, "%.*s has %zu regions, expected %zu", TJ_SPAN_ARGS(source->name),
                     source->region_count, expected);
    for (size_t i = 0; i < expected && !b->s->failed; i++) {
        const char *role = roles[op->code == TJ_OP_WHILE_LOOP][i];
        op->attrs.block_names[i] = tj_format(b->s->lasting, "%s%zu", role, b->graph->block_count);
        op->attrs.blocks[i] = build_block(b, here, source, i, op->attrs.block_names[i]);
    }
}

static void build_op(tj_mlir_builder *b, const scope *here, tj_mlir_op *source)
{
    tj_opcode code = tj_mlir_opcode(b, source);
    if (code == TJ_OP_VARIABLE) {
        tj_mlir_declare_variable(b, source);
        return;
    }
    tj_op *op = tj_add_op(b->graph, here->block, code);
    op->origin.location = describe_place(b->s, source);
    use_operands(b, here, source, &op->inputs, &op->input_count);
    build_inner_blocks(b, here, source, op);
    define_values(b, here->block, source->results, source->result_types, &op->outputs, &op->output_count);
    if (b->s->failed)
        return;
    if (code == TJ_OP_VARIABLE_READ || code == TJ_OP_VARIABLE_WRITE)
        attach_variable(b, source, op);
    else
        tj_mlir_finish_operator(b, source, op);
}

static tj_block *build_block(tj_mlir_builder *b, const scope *outer, const tj_mlir_op *owner, size_t index,
                             const char *name)
{
    const tj_mlir_region *region = &owner->regions[index];
    tj_block *block = tj_add_block(b->graph, name);
    const scope here = {block, outer};
    const char *terminator = outer ? "tosa.yield" : "func.return";
    define_values(b, block, region->arguments, region->argument_types, &block->inputs, &block->input_count);
    tj_mlir_op *op = region->first;
    for (; op && op->next && !b->s->failed; op = op->next)
        build_op(b, &here, op);
    if (op && tj_span_is(op->name, terminator))
        use_operands(b, &here, op, &block->outputs, &block->output_count);
    else
        tj_scan_fail(b->s, op ? op->at : owner->at, "this region must end with %s", terminator);
    return block;
}

tj_block *tj_mlir_build_function(tj_mlir_builder *b, const tj_mlir_op *function)
{
    return build_block(b, nullptr, function, 0, "main");
}
