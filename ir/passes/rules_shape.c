/* Rules for the operators that compute shape values. Each also works out its value. */
#include "ir/passes/checker.h"

tj_status tj_rule_dim(tj_checker *c)
{
    TJ_TRY(tj_check_axis(c));
    TJ_TRY(tj_infer(c, &(tj_shape){c->version >= 100, {1}}, "DimensionMismatch"));
    c->op->outputs[0]->data = &tj_input_shape(c, 0)->dims[c->op->attrs.axis];
    return TJ_OK;
}
