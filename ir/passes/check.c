/* Walks the graph, applying to each operator what its signature says and then its own rule. */
#include "ir/passes/checker.h"

/* Far beyond any memory, and low enough that sums of sizes cannot overflow. */
constexpr int64_t MAX_TENSOR_BYTES = INT64_C(1) << 46;

static tj_rule *const rules[TJ_OP_COUNT] = {
#define TJ_OP(code, since, operands, types, rule, lowering) tj_rule_##rule,
#include "ir/ops.def"
#undef TJ_OP
};

static const struct {
    const char *name;
    int64_t at_level[2];
    int since; /* the first version whose reference model or specification has it */
} limits[] = {
    [TJ_LIMIT_RANK] = {"MAX_RANK", {6, 32}, 70},
    [TJ_LIMIT_KERNEL] = {"MAX_KERNEL", {8192, INT32_MAX}, 70},
    [TJ_LIMIT_STRIDE] = {"MAX_STRIDE", {8192, INT32_MAX}, 70},
    [TJ_LIMIT_SCALE] = {"MAX_SCALE", {256, 2048}, 70},
    [TJ_LIMIT_SIZE] = {"MAX_LOG2_SIZE", {INT32_MAX, INT64_MAX}, 80},
    [TJ_LIMIT_NESTING] = {"MAX_NESTING", {6, 256}, 80},
    [TJ_LIMIT_LIST] = {"MAX_TENSOR_LIST_SIZE", {64, 256}, 100},
    [TJ_LIMIT_SHAPE_LENGTH] = {"MAX_SHAPE_LEN", {16, 64}, 110},
};

tj_status tj_blame(tj_checker *c, tj_status status, const char *rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tj_add_fault(c->arena, c->faults, (tj_fault){status, c->op ? &c->op->origin : nullptr, rule}, format,
                 arguments);
    va_end(arguments);
    return status;
}

static bool within(tj_checker *c, tj_limit limit, tj_status status, const char *rule, const char *what,
                   int64_t value)
{
    int64_t at_8k = limit == TJ_LIMIT_SCALE && c->version == 70 ? 64 : limits[limit].at_level[TJ_LEVEL_8K];
    if (value <= at_8k)
        return true;
    tj_fault *first = &c->graph->usage.beyond_8k;
    if (status > first->status)
        *first =
            (tj_fault){status, c->op ? &c->op->origin : nullptr, rule,
                       tj_format(&c->graph->arena, "%s is %jd, and level 8K allows %jd", what, value, at_8k)};
    int64_t greatest = c->level == TJ_LEVEL_8K ? at_8k : limits[limit].at_level[TJ_LEVEL_NONE];
    if (value > greatest)
        tj_blame(c, status, rule, "%s is %jd, and level %s allows %jd", what, value,
                 c->level == TJ_LEVEL_8K ? "8K" : "none", greatest);
    return value <= greatest;
}

bool tj_check_limit(tj_checker *c, tj_limit limit, const char *what, int64_t value)
{
    return c->version < limits[limit].since ||
           within(c, limit, TJ_UNPREDICTABLE, limits[limit].name, what, value);
}

tj_status tj_check_strict_limit(tj_checker *c, tj_limit limit, const char *rule, const char *what,
                                int64_t value)
{
    bool exists = limit == TJ_LIMIT_RANK || c->version >= limits[limit].since;
    return !exists || within(c, limit, TJ_ERROR, rule, what, value) ? TJ_OK : TJ_ERROR;
}

bool tj_declares_other(const tj_tensor *tensor, int axis, int64_t size)
{
    if (tensor->unranked || axis >= tensor->shape.rank)
        return false;
    return tensor->shape.dims[axis] != size && tensor->shape.dims[axis] != -1;
}

tj_status tj_infer_shape(tj_checker *c, tj_tensor *tensor, const tj_shape *shape, const char *rule)
{
    bool other_rank = !tensor->unranked && tensor->shape.rank != shape->rank, differs = other_rank;
    for (int axis = 0; axis < shape->rank; axis++)
        differs |= tj_declares_other(tensor, axis, shape->dims[axis]);
    TJ_ERROR_IF(c, differs, other_rank ? "RankMismatch" : rule, "%s has shape %s, expected %s", tensor->name,
                tj_tensor_shape_text(c->arena, tensor), tj_text(c, shape));
    if (tj_shape_is_known(tensor))
        return TJ_OK;
    for (int axis = 0; axis < shape->rank; axis++) {
        TJ_ERROR_IF(c, shape->dims[axis] < 0, rule, "%s would have shape %s", tensor->name,
                    tj_text(c, shape));
        if (shape->dims[axis] > INT32_MAX)
            return tj_blame(c, TJ_CANNOT_RUN, nullptr,
                            "%s would have shape %s, and the limit for an axis is %d", tensor->name,
                            tj_text(c, shape), INT32_MAX);
    }
    tj_set_shape(tensor, shape);
    return TJ_OK;
}

tj_status tj_infer(tj_checker *c, const tj_shape *shape, const char *rule)
{
    return tj_infer_shape(c, c->op->outputs[0], shape, rule);
}

static const tj_operand *input_operand(const tj_checker *c, size_t index)
{
    return tj_operand_at(tj_signature_of(c->op)->inputs, index);
}

tj_status tj_shape_input(tj_checker *c, size_t index, size_t count, const char *rule, tj_ints *values)
{
    const tj_tensor *tensor = c->op->inputs[index];
    const char *name = input_operand(c, index)->name;
    int64_t length = tj_shape_count(&tensor->shape);
    TJ_ERROR_IF(c, length != (int64_t)count, rule, "%s has %jd entries, expected %zu", name, length, count);
    int64_t *entries = TJ_NEW(&c->graph->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        entries[i] = tj_element_int(tensor->type, tensor->data, i);
        TJ_ERROR_IF(c, entries[i] != (int32_t)entries[i], rule,
                    "%s[%zu] is %jd, which no tensor's size can match", name, i, entries[i]);
    }
    *values = (tj_ints){entries, count};
    return TJ_OK;
}

tj_status tj_constant_input(tj_checker *c, size_t index, int64_t *value)
{
    const tj_tensor *tensor = c->op->inputs[index];
    TJ_ERROR_IF(c, !tensor->data, nullptr, "%s must be a constant", input_operand(c, index)->name);
    *value = tj_wrap(TJ_INT32, tj_element_int(tensor->type, tensor->data, 0));
    return TJ_OK;
}

tj_status tj_check_list(tj_checker *c, const char *name, tj_ints values, size_t count, int64_t least,
                        const char *rule)
{
    TJ_ERROR_IF(c, values.count != count, "WrongAttributeLength", "%s has %zu entries, expected %zu", name,
                values.count, count);
    for (size_t i = 0; i < count; i++)
        TJ_ERROR_IF(c, values.at[i] < least, rule, "%s[%zu] is %jd, expected %jd or more", name, i,
                    values.at[i], least);
    return TJ_OK;
}

tj_status tj_check_axis(tj_checker *c)
{
    int64_t axis = c->op->attrs.axis;
    int rank = tj_input_shape(c, 0)->rank;
    TJ_ERROR_IF(c, axis < 0 || axis >= rank, axis < 0 ? "AxisSmallerZero" : "AxisLargerRank",
                "axis is %jd, expected 0 to %d", axis, rank - 1);
    return TJ_OK;
}

static tj_status check_count(tj_checker *c, const char *kind, const char *rule, const tj_operand *operands,
                             tj_tensor *const *tensors, size_t count)
{
    size_t least = 0, hidden = 0;
    while (operands[least].name && !operands[least].list)
        least++;
    for (size_t i = 0; i < count; i++)
        hidden += tensors[i]->from_attribute;
    bool open = operands[least].list;
    TJ_ERROR_IF(c, open ? count < least : count != least, rule, "the number of %ss is %zu, expected %zu%s",
                kind, count - hidden, least - hidden, open ? " or more" : "");
    if (open)
        tj_check_limit(c, TJ_LIMIT_LIST, "the length of a list of tensors", (int64_t)(count - least));
    return TJ_OK;
}

static tj_status check_signature(tj_checker *c)
{
    const tj_op *op = c->op;
    const tj_op_def *def = &tj_op_defs[op->code];
    bool exists = false;
    for (size_t i = 0; i < def->row_count; i++)
        exists |= tj_row_applies(def, i, c->version);
    TJ_ERROR_IF(c, !exists, nullptr, "TOSA %s has no such operator", tj_version_text(c->arena, c->version));
    TJ_TRY(
        check_count(c, "input", "WrongInputList", tj_signature_of(op)->inputs, op->inputs, op->input_count));
    return check_count(c, "output", "WrongOutputList", tj_signature_of(op)->outputs, op->outputs,
                       op->output_count);
}

/* Old versions stop some operators at rank 4. */
static bool stops_at_rank_4(const tj_checker *c)
{
    tj_opcode code = c->op->code;
    bool reduces = rules[code] == tj_rule_reduce;
    return c->version <= (reduces ? 70 : code == TJ_OP_ARGMAX ? 60 : code == TJ_OP_SLICE ? 50 : 0);
}

static tj_status check_input_shape(tj_checker *c, const tj_operand *operand, const tj_tensor *input)
{
    const tj_shape *shape = &input->shape;
    if (operand->type == TJ_SHAPE) {
        TJ_ERROR_IF(c, !input->data && !input->producer, nullptr, "%s is not known at compile time",
                    operand->name);
        /* A fault that has been told already left it without a value. */
        return input->data && (input->type == TJ_SHAPE || input->from_attribute) ? TJ_OK : TJ_ERROR;
    }
    TJ_ERROR_IF(c, operand->rank > 0 && shape->rank != operand->rank, "WrongRank",
                "%s has rank %d, expected %d", operand->name, shape->rank, operand->rank);
    TJ_ERROR_IF(c, operand->rank == TJ_RANK_SINGLE && (shape->rank != 1 || shape->dims[0] != 1),
                "InputRank1WrongRank", "%s has shape %s, expected [1]", operand->name, tj_text(c, shape));
    if (operand->rank != TJ_RANK_SOME)
        return TJ_OK;
    TJ_ERROR_IF(c, shape->rank == 0, "WrongRank", "%s has rank 0, expected 1 or more", operand->name);
    TJ_ERROR_IF(c, shape->rank > 4 && stops_at_rank_4(c), "WrongRank",
                "%s has rank %d, and TOSA %s allows 1 to 4", operand->name, shape->rank,
                tj_version_text(c->arena, c->version));
    return tj_check_strict_limit(c, TJ_LIMIT_RANK, "WrongRank", "the input's rank", shape->rank);
}

static tj_status check_size(tj_checker *c, const tj_tensor *tensor)
{
    if (c->sized[tensor->id] || tensor->is_scales || tensor->type == TJ_SHAPE || tensor->from_attribute ||
        tensor->undeclared)
        return TJ_OK;
    c->sized[tensor->id] = true;
    const tj_shape *shape = &tensor->shape;
    if (!tj_shape_is_known(tensor))
        return c->faults->count
                   ? TJ_ERROR
                   : tj_blame(c, TJ_CANNOT_RUN, nullptr, "the shape of %s cannot be inferred", tensor->name);
    TJ_ERROR_IF(c, !(TJ_SET(tensor->type) & tj_version_types(c->version)), "WrongInputType",
                "%s is %s, which is not a type of TOSA %s", tensor->name, tj_type_name(tensor->type),
                tj_version_text(c->arena, c->version));
    if (tensor->scales)
        TJ_TRY(tj_check_block_scaled(c, tensor));
    for (int axis = 0; axis < shape->rank; axis++)
        TJ_REQUIRE(c, shape->dims[axis] >= 1, "%s has shape %s, and every dimension must be 1 or more",
                   tensor->name, tj_text(c, shape));
    tj_check_limit(c, TJ_LIMIT_RANK, "a tensor's rank", shape->rank);
    int64_t count = tj_shape_count(shape), width = tj_ceil_div(tj_type_defs[tensor->type].bits, 8);
    int64_t bytes = count < 0 || count > INT64_MAX / width ? INT64_MAX : count * width;
    if (tj_check_limit(c, TJ_LIMIT_SIZE, "a tensor's size in bytes", bytes) && bytes > MAX_TENSOR_BYTES)
        return tj_blame(c, TJ_CANNOT_RUN, nullptr, "%s has shape %s, and the limit for a tensor is %jd bytes",
                        tensor->name, tj_text(c, shape), MAX_TENSOR_BYTES);
    return TJ_OK;
}

static void check_sizes(tj_checker *c, tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_size(c, tensors[i]);
}

static tj_status check_op(tj_checker *c)
{
    const tj_op *op = c->op;
    TJ_TRY(check_signature(c));
    tj_check_types(c);
    for (size_t i = 0; i < op->input_count; i++) {
        if (!tj_shape_is_known(op->inputs[i]))
            return check_size(c, op->inputs[i]);
        TJ_TRY(check_input_shape(c, input_operand(c, i), op->inputs[i]));
    }
    return rules[op->code](c);
}

/* An operator in error has nothing to say about limits: its numbers mean little. */
static bool keep_only_errors(tj_faults *faults, size_t first, const tj_op *op)
{
    bool erred = false;
    for (size_t i = first; i < faults->count; i++)
        erred |= faults->at[i].status == TJ_ERROR && faults->at[i].origin == &op->origin;
    size_t kept = first;
    for (size_t i = first; erred && i < faults->count; i++)
        if (faults->at[i].status == TJ_ERROR || faults->at[i].origin != &op->origin)
            faults->at[kept++] = faults->at[i];
    faults->count = erred ? kept : faults->count;
    return erred;
}

static void mark_sized(tj_checker *c, tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        c->sized[tensors[i]->id] = true;
}

int tj_check_block(tj_checker *c, tj_block *block)
{
    if (c->heights[block->id])
        return c->heights[block->id] - 1;
    tj_op *outer = c->op;
    int height = 0;
    for (size_t i = 0; i < block->op_count; i++) {
        tj_op *op = c->op = block->ops[i];
        size_t first = c->faults->count;
        bool passed = !op->broken && check_op(c) == TJ_OK;
        bool sound = !keep_only_errors(c->faults, first, op) && passed;
        (sound ? check_sizes : mark_sized)(c, op->inputs, op->input_count);
        (sound ? check_sizes : mark_sized)(c, op->outputs, op->output_count);

        for (int which = 0; which < 2 && op->attrs.blocks[which]; which++)
            height = (int)tj_max(height, c->heights[op->attrs.blocks[which]->id]);
    }
    c->op = outer;
    check_sizes(c, block->inputs, block->input_count);
    check_sizes(c, block->outputs, block->output_count);
    c->heights[block->id] = height + 1;
    return height;
}

static void check_interface(tj_checker *c)
{
    const tj_graph *graph = c->graph;
    for (size_t i = 0; i < graph->main->input_count; i++)
        if (graph->main->inputs[i]->type == TJ_SHAPE && c->faults->count == 0)
            tj_blame(c, TJ_ERROR, "WrongInputType",
                     "input %s is a shape, which must be known at compile time",
                     graph->main->inputs[i]->name);
    for (size_t i = 0; i < graph->variable_count; i++)
        if (graph->variables[i]->data_short)
            tj_blame(c, TJ_ERROR, nullptr, "the initial value of variable %s is %zu bytes too short",
                     graph->variables[i]->name, graph->variables[i]->data_short);
    check_sizes(c, graph->variables, graph->variable_count);
}

void tj_pass_check(tj_graph *graph, tj_level level, tj_arena *arena, tj_faults *faults)
{
    tj_checker c = {graph, graph->version, level, arena, faults};
    c.heights = TJ_NEW(arena, int, graph->block_count);
    c.sized = TJ_NEW(arena, bool, graph->tensor_count);
    graph->usage = (tj_usage){};
    tj_check_block(&c, graph->main);
    check_interface(&c);
}
