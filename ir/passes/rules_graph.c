/* Rules for constants, control flow, variables and CUSTOM. */
#include "ir/passes/checker.h"

typedef struct tensor_list {
    const char *name;
    tj_tensor *const *at;
    size_t count;
} tensor_list;

tj_status tj_rule_const(tj_checker *c)
{
    const tj_tensor *output = c->op->outputs[0];
    TJ_ERROR_IF(c, output->data_short, nullptr, "the data is %zu bytes too short for %s %s",
                output->data_short, tj_type_name(output->type), tj_text(c, &output->shape));
    TJ_ERROR_IF(c, !output->data && tj_shape_count(&output->shape) != 0, nullptr, "the constant has no data");
    return TJ_OK;
}

tj_status tj_rule_custom(tj_checker *c)
{
    for (size_t i = 0; i < c->op->output_count; i++)
        if (c->op->outputs[i]->type == TJ_SHAPE)
            return tj_blame(c, TJ_CANNOT_RUN, nullptr, "%s is a shape, which must be known at compile time",
                            c->op->outputs[i]->name);
    return TJ_OK;
}

static tensor_list inputs_of(const tj_checker *c, const tj_block *block)
{
    return (tensor_list){tj_format(c->arena, "the inputs of %.100s", block->name), block->inputs,
                         block->input_count};
}

static tensor_list outputs_of(const tj_checker *c, const tj_block *block)
{
    return (tensor_list){tj_format(c->arena, "the outputs of %.100s", block->name), block->outputs,
                         block->output_count};
}

/* Values pass from one list to the other by position, and unknown shapes are inferred on the way. */
static tj_status bind(tj_checker *c, tensor_list from, tensor_list to, const char *rule)
{
    TJ_ERROR_IF(c, from.count != to.count, rule, "%s number %zu, and %s number %zu", from.name, from.count,
                to.name, to.count);
    for (size_t i = 0; i < from.count; i++) {
        const tj_tensor *source = from.at[i];
        tj_tensor *target = to.at[i];
        if (source->undeclared || target->undeclared || !tj_shape_is_known(source))
            return TJ_ERROR; /* and it has been told why */
        bool differs =
            !tj_same_type(source, target) || (!target->unranked && source->shape.rank != target->shape.rank);
        for (int axis = 0; axis < source->shape.rank; axis++)
            differs |= tj_declares_other(target, axis, source->shape.dims[axis]);
        TJ_ERROR_IF(c, differs, rule, "number %zu of %s is %s %s, and of %s is %s %s", i, from.name,
                    tj_tensor_type_text(c->arena, source), tj_text(c, &source->shape), to.name,
                    tj_tensor_type_text(c->arena, target), tj_text(c, &target->shape));
        TJ_TRY(tj_infer_shape(c, target, &source->shape, rule));
    }
    return TJ_OK;
}

/* Checks one of the operator's blocks as if it were run on `inputs`. */
static tj_status enter(tj_checker *c, int which, tensor_list inputs, const char *rule)
{
    tj_block *block = c->op->attrs.blocks[which];
    tj_status status = bind(c, inputs, inputs_of(c, block), rule);
    int nesting = 1 + tj_check_block(c, block);
    TJ_TRY(status);
    /* The outermost operator speaks for all those inside it. */
    return c->op->origin.block
               ? TJ_OK
               : tj_check_strict_limit(c, TJ_LIMIT_NESTING, "MAX_NESTING", "the nesting", nesting);
}

static tj_status check_condition(tj_checker *c, const tj_tensor *condition, const char *type_rule,
                                 const char *shape_rule)
{
    TJ_ERROR_IF(c, condition->type != TJ_BOOL, type_rule, "the condition %s is %s, expected bool",
                condition->name, tj_type_name(condition->type));
    TJ_ERROR_IF(c, tj_shape_count(&condition->shape) != 1, shape_rule,
                "the condition %s has shape %s, expected one element", condition->name,
                tj_text(c, &condition->shape));
    return TJ_OK;
}

tj_status tj_rule_cond_if(tj_checker *c)
{
    static const char *const rules[2][2] = {
        {"CondIfInputListThenGraphMismatch", "CondIfOutputListThenGraphMismatch"},
        {"CondIfInputListElseGraphMismatch", "CondIfOutputListElseGraphMismatch"}};
    const tj_op *op = c->op;
    tensor_list inputs = {"the operator's inputs", op->inputs + 1, op->input_count - 1};
    tensor_list outputs = {"the operator's outputs", op->outputs, op->output_count};
    tj_status verdict =
        check_condition(c, op->inputs[0], "CondIfCondNotMatchingBool", "CondIfCondShapeNotSizeOne");
    for (int which = 0; which < 2; which++) {
        tj_status status = enter(c, which, inputs, rules[which][0]);
        if (status == TJ_OK)
            status = bind(c, outputs_of(c, op->attrs.blocks[which]), outputs, rules[which][1]);
        verdict = verdict == TJ_OK ? status : verdict;
    }
    return verdict;
}

tj_status tj_rule_while_loop(tj_checker *c)
{
    const tj_op *op = c->op;
    const tj_block *condition = op->attrs.blocks[0], *body = op->attrs.blocks[1];
    tensor_list inputs = {"the operator's inputs", op->inputs, op->input_count};
    tensor_list outputs = {"the operator's outputs", op->outputs, op->output_count};
    TJ_TRY(bind(c, inputs, outputs, "InputListOutputListMismatch"));
    TJ_TRY(enter(c, 0, inputs, "InputListCondGraphMismatch"));
    TJ_TRY(enter(c, 1, inputs, "InputListBodyGraphInputMismatch"));
    TJ_TRY(bind(c, inputs, outputs_of(c, body), "InputListBodyGraphOutputMismatch"));
    TJ_ERROR_IF(c, condition->output_count != 1, "CondGraphOutputShapeNotSizeOne",
                "%s has %zu outputs, expected 1", condition->name, condition->output_count);
    return check_condition(c, condition->outputs[0], "CondGraphOutputNotMatchingBool",
                           "CondGraphOutputShapeNotSizeOne");
}

tj_status tj_rule_variable(tj_checker *c)
{
    const tj_op *op = c->op;
    TJ_REQUIRE(c, op->attrs.variable < c->graph->variable_count, "it names no variable");
    const tj_tensor *variable = c->graph->variables[op->attrs.variable];
    tj_tensor *value = op->input_count ? op->inputs[0] : op->outputs[0];
    if (!tj_shape_is_known(value))
        TJ_TRY(tj_infer_shape(c, value, &variable->shape, "DimensionMismatch"));
    TJ_REQUIRE(c, value->type == variable->type && tj_shape_equal(&value->shape, &variable->shape),
               "%s is %s %s, and variable %s is %s %s", value->name, tj_type_name(value->type),
               tj_text(c, &value->shape), variable->name, tj_type_name(variable->type),
               tj_text(c, &variable->shape));
    return TJ_OK;
}
