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
    return (part){v_add_multiple(e, type, v_add_multiple(e, type, nullptr, a.value, a.by), b.value, b.by), 1};
}

/* Which terms are combined first. The rows of B' share the sums of their even and of their odd terms; those
 * of A' share neighbouring pairs. */
static const int by_parity[TJ_MAX_POINTS] = {2, 4, 1, 3, 0, 5},
                 by_neighbours[TJ_MAX_POINTS] = {1, 2, 3, 4, 0, 5};

static LLVMValueRef times_row(tj_emitter *e, tj_type type, const int *row, const LLVMValueRef *values,
                              const int *order)
{
    part pairs[3];
    for (int i = 0; i < 3; i++) {
        int a = order[2 * i], b = order[2 * i + 1];
        pairs[i] = combine(e, type, (part){values[a], row[a]}, (part){values[b], row[b]});
    }
    LLVMValueRef sum = nullptr;
    for (int units = 1; units >= 0; units--)
        for (int i = 0; i < 3; i++)
            if (pairs[i].by && (pairs[i].by == 1) == units)
                sum = v_add_multiple(e, type, sum, pairs[i].value, pairs[i].by);
    return sum;
}

/* A matrix for each axis, and how many rows it has. */
typedef struct matrices {
    tj_type type;
    const int (*down)[TJ_MAX_POINTS], (*across)[TJ_MAX_POINTS];
    int rows, columns;
    const int *order;
} matrices;

static void transform(tj_emitter *e, matrices m, LLVMValueRef source, const tj_layout *points, int lanes,
                      LLVMValueRef *results)
{
    const tj_transforms *axes = e->kernel->contraction->winograd->axes;
    LLVMValueRef half[TJ_MAX_POINTS][TJ_MAX_POINTS] = {};
    for (int x = 0; x < axes[1].points; x++) {
        LLVMValueRef column[TJ_MAX_POINTS] = {};
        for (int y = 0; y < axes[0].points; y++)
            column[y] = v_load(e, m.type, lanes,
                               v_at_k(e, m.type, source, tj_layout_at(points, y * axes[1].points + x)));
        for (int y = 0; y < m.rows; y++)
            half[y][x] = times_row(e, m.type, m.down[y], column, m.order);
    }
    for (int y = 0; y < m.rows; y++)
        for (int x = 0; x < m.columns; x++)
            results[y * m.columns + x] = times_row(e, m.type, m.across[x], half[y], m.order);
}

void tj_transform_inputs(tj_emitter *e, LLVMValueRef source, int lanes, LLVMValueRef *results)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_transforms *t = c->winograd->axes;
    matrices m = {c->operand, t[0].inputs, t[1].inputs, t[0].points, t[1].points, by_parity};
    transform(e, m, source, &c->taps, lanes, results);
}

void tj_transform_sums(tj_emitter *e, LLVMValueRef source, const tj_layout *points, int lanes,
                       LLVMValueRef *results)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_transforms *t = c->winograd->axes;
    matrices m = {tj_tile_type(c), t[0].sums, t[1].sums, t[0].outputs, t[1].outputs, by_neighbours};
    transform(e, m, source, points, lanes, results);
}
