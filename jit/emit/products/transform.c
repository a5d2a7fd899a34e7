/* Multiplies a patch by Winograd's matrices, in few operations. */
#include "jit/emit/products/transform.h"

static LLVMValueRef factor(tj_emitter *e, tj_type type, LLVMValueRef like, int value)
{
    return v_spread(e, v_const(e, type, tj_is_real(type) ? (tj_scalar){.f = value} : (tj_scalar){.i = value}),
                    v_lanes(like));
}

LLVMValueRef v_add_multiple(tj_emitter *e, tj_type type, LLVMValueRef sum, LLVMValueRef value, int by)
{
    if (!sum)
        return by == 1 ? value : v_binary(e, TJ_PRIM_MUL, value, factor(e, type, value, by));
    if (by == 1 || by == -1)
        return v_binary(e, by == 1 ? TJ_PRIM_ADD : TJ_PRIM_SUB, sum, value);
    return v_mul_add(e, value, factor(e, type, value, by), sum);
}

LLVMValueRef v_fold(tj_emitter *e, tj_prim prim, LLVMValueRef *values, int count)
{
    for (; count > 1; count -= count / 2)
        for (int i = 0; i < count / 2; i++)
            values[i] = v_binary(e, prim, values[i], values[count - 1 - i]);
    return values[0];
}

/* A part of a row of a matrix, with its common factor taken out so that other rows can share it. */
typedef struct part {
    LLVMValueRef value;
    int by;
} part;

static part combine(tj_emitter *e, tj_type type, part a, part b)
{
    if (!a.by || !b.by)
        return a.by ? a : b;
    if (b.by * b.by <= a.by * a.by && a.by % b.by == 0)
        return (part){v_add_multiple(e, type, b.value, a.value, a.by / b.by), b.by};
    if (b.by % a.by == 0)
        return (part){v_add_multiple(e, type, a.value, b.value, b.by / a.by), a.by};
    return (part){v_add_multiple(e, type, v_add_multiple(e, type, NULL, a.value, a.by), b.value, b.by), 1};
}

/* The rows of B' share the sums of their even and of their odd terms; those of A' share neighbouring pairs.
 */
static LLVMValueRef times_row(tj_emitter *e, tj_type type, const int *row, const LLVMValueRef *values,
                              bool by_parity)
{
    static const int groups[2][TJ_MAX_POINTS] = {{1, 2, 3, 4, 0, 5}, {2, 4, 1, 3, 0, 5}};
    const int *order = groups[by_parity];
    part pairs[3];
    for (int i = 0; i < 3; i++) {
        int a = order[2 * i], b = order[2 * i + 1];
        pairs[i] = combine(e, type, (part){values[a], row[a]}, (part){values[b], row[b]});
    }
    LLVMValueRef sum = NULL;
    for (int units = 1; units >= 0; units--)
        for (int i = 0; i < 3; i++)
            if (pairs[i].by && (pairs[i].by == 1) == units)
                sum = v_add_multiple(e, type, sum, pairs[i].value, pairs[i].by);
    return sum;
}

void tj_emit_transform(tj_emitter *e, bool inputs, LLVMValueRef source, const tj_layout *points, int lanes,
                       LLVMValueRef *results)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_transforms *down = &c->winograd->axes[0], *across = down + 1;
    tj_type type = inputs ? c->operand : tj_tile_type(c);
    int rows = inputs ? down->points : down->outputs, columns = inputs ? across->points : across->outputs;
    LLVMValueRef half[TJ_MAX_POINTS][TJ_MAX_POINTS] = {0};
    for (int x = 0; x < across->points; x++) {
        LLVMValueRef column[TJ_MAX_POINTS] = {0};
        for (int y = 0; y < down->points; y++)
            column[y] =
                v_load(e, type, lanes, v_at_k(e, type, source, tj_layout_at(points, y * across->points + x)));
        for (int y = 0; y < rows; y++)
            half[y][x] = times_row(e, type, inputs ? down->inputs[y] : down->sums[y], column, inputs);
    }
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            results[y * columns + x] =
                times_row(e, type, inputs ? across->inputs[x] : across->sums[x], half[y], inputs);
}
