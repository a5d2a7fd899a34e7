/* Chooses the TOSA version of a graph read from MLIR, and fits the graph to it. */
#include "frontend/mlir/builder.h"

#define UNSIGNED_TYPES (TJ_SET(TJ_UINT8) | TJ_SET(TJ_UINT16))

typedef struct survey {
    bool *used; /* for each tensor */
    tj_type_set types;
    int newest_operator;
    bool sign_matters; /* to an operator other than RESCALE and CAST, which can be told of it */
} survey;

static tj_type_set types_of(tj_tensor *const *tensors, size_t count)
{
    tj_type_set types = 0;
    for (size_t i = 0; i < count; i++)
        if (!tensors[i]->from_attribute)
            types |= tensors[i]->scales ? TJ_SET_BLOCK_SCALED : TJ_SET(tensors[i]->type);
    return types;
}

static void mark_used(survey *found, tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        found->used[tensors[i]->id] = true;
}

static bool only_moves_bits(tj_opcode code)
{
    return (code >= TJ_OP_CONCAT && code <= TJ_OP_SCATTER) || code == TJ_OP_SELECT ||
           (code >= TJ_OP_CONST && code <= TJ_OP_VARIABLE_READ);
}

static void survey_op(survey *found, const tj_op *op)
{
    tj_type_set inputs = types_of(op->inputs, op->input_count);
    tj_type_set outputs = types_of(op->outputs, op->output_count);
    found->types |= inputs | outputs;
    bool casts_unsigned = op->code == TJ_OP_CAST && ((inputs & UNSIGNED_TYPES) || op->attrs.input_unsigned);
    if (op->code != TJ_OP_CONST_SHAPE)
        found->newest_operator =
            (int)tj_max(found->newest_operator, casts_unsigned ? 110 : tj_op_defs[op->code].since);
    if (op->code != TJ_OP_RESCALE && !only_moves_bits(op->code))
        found->sign_matters |= ((op->code == TJ_OP_CAST ? 0 : inputs) | outputs) & UNSIGNED_TYPES;
}

/* Unused constants are dropped: those that became attributes may have a type that the version lacks. */
static void survey_block(survey *found, tj_block *block)
{
    size_t kept = 0;
    for (size_t i = 0; i < block->op_count; i++) {
        tj_op *op = block->ops[i];
        if (op->code == TJ_OP_CONST && op->output_count == 1 && !found->used[op->outputs[0]->id])
            continue;
        survey_op(found, op);
        block->ops[kept++] = op;
    }
    block->op_count = kept;
    found->types |= types_of(block->inputs, block->input_count);
}

static int choose(const tj_mlir_builder *b, const survey *found)
{
    tj_type_set types = found->types & ~UNSIGNED_TYPES;
    if (b->stated_version)
        return b->stated_version;
    if (b->old_spelling && found->newest_operator <= 80 && !(types & ~tj_version_types(80)))
        return 80;
    return found->newest_operator <= 100 && !(types & tj_version_types(110) & ~tj_version_types(100)) ? 100
                                                                                                      : 110;
}

static void drop_signs(tj_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tensors[i]->type == TJ_UINT8)
            tensors[i]->type = TJ_INT8;
        else if (tensors[i]->type == TJ_UINT16)
            tensors[i]->type = TJ_INT16;
    }
}

/* TOSA 1.x has no unsigned tensors: operators that read the bits as unsigned have flags that say so.
 * Later operators go first, so that each sees its inputs' types before their producers change them. */
static void move_signs_to_flags(tj_block *block)
{
    for (size_t i = block->op_count; i-- > 0;) {
        tj_op *op = block->ops[i];
        for (int which = 0; which < 2; which++)
            if (op->attrs.blocks[which])
                move_signs_to_flags(op->attrs.blocks[which]);
        if ((op->code == TJ_OP_RESCALE || op->code == TJ_OP_CAST) && op->input_count && op->output_count) {
            op->attrs.input_unsigned |= (types_of(op->inputs, 1) & UNSIGNED_TYPES) != 0;
            op->attrs.output_unsigned |= (types_of(op->outputs, 1) & UNSIGNED_TYPES) != 0;
        }
        drop_signs(op->outputs, op->output_count);
    }
    drop_signs(block->inputs, block->input_count);
}

void tj_mlir_settle_version(tj_mlir_builder *b)
{
    tj_graph *graph = b->graph;
    survey found = {TJ_NEW(b->s->scratch, bool, graph->tensor_count)};
    for (size_t i = 0; i < graph->block_count; i++) {
        const tj_block *block = graph->blocks[i];
        mark_used(&found, block->outputs, block->output_count);
        for (size_t j = 0; j < block->op_count; j++)
            mark_used(&found, block->ops[j]->inputs, block->ops[j]->input_count);
    }
    for (size_t i = 0; i < graph->block_count; i++)
        survey_block(&found, graph->blocks[i]);
    graph->version = choose(b, &found);
    if (graph->version >= 100 && !found.sign_matters)
        move_signs_to_flags(graph->main);
    for (size_t i = 0; i < graph->block_count && graph->version < 100; i++)
        for (size_t j = 0; j < graph->blocks[i]->op_count; j++)
            if (graph->blocks[i]->ops[j]->code == TJ_OP_CONST_SHAPE)
                graph->blocks[i]->ops[j]->code = TJ_OP_CONST;
}
