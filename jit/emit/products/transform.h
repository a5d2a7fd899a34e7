/* What the stages of Winograd's method share. */
#ifndef TJ_JIT_EMIT_PRODUCTS_TRANSFORM_H
#define TJ_JIT_EMIT_PRODUCTS_TRANSFORM_H

#include "ir/kernel/winograd.h"
#include "jit/emit/products/tile.h"

constexpr int TJ_MAX_PATCH = TJ_MAX_POINTS * TJ_MAX_POINTS;
/* Patches of one point are brought in so many at a time, to share the work of folding their lanes. */
constexpr int TJ_PATCHES_TOGETHER = 4;

/* The patches that a thread has in hand. */
typedef struct tj_patches {
    const tj_contraction *c;
    const tj_winograd *w;
    LLVMValueRef first, count;
    /* Scratch, as [points, block, depth]; rows are `pitch` elements apart, and points `plane`. */
    LLVMValueRef inputs;
    int64_t pitch, plane;
    /* Scratch for paired products: each row's own term, as [block, points], and the units that undo each
     * patch's scaling; NaN for one that must be summed again. */
    LLVMValueRef terms, units;
} tj_patches;

/* sum + value * by; `sum` may be null. */
LLVMValueRef v_add_multiple(tj_emitter *e, tj_type type, LLVMValueRef sum, LLVMValueRef value, int by);
/* Folds values as a tree, and overwrites them. */
LLVMValueRef v_fold(tj_emitter *e, tj_prim prim, LLVMValueRef *values, int count);
/* The patch of inputs at `source`, between B' and B. The results go row by row. */
void tj_transform_inputs(tj_emitter *e, LLVMValueRef source, int lanes, LLVMValueRef *results);
/* The same for sums, which lie as `points` says, between A' and A. */
void tj_transform_sums(tj_emitter *e, LLVMValueRef source, const tj_layout *points, int lanes,
                       LLVMValueRef *results);

/* Where a patch starts in the input. */
LLVMValueRef tj_patch_corner(tj_emitter *e, LLVMValueRef patch);
/* Fills `rows` of the scratch memory, repeating the last patch if need be (patches.c). */
void tj_emit_patches(tj_emitter *e, const tj_patches *p, LLVMValueRef rows);

/* ---- Sums that infinities and NaNs have spoilt (wild.c) ---- */

/* Each output of a patch, for the panel that starts at `first_column`, from the plain weights. */
void tj_sum_directly(tj_emitter *e, LLVMValueRef patch, LLVMValueRef first_column, LLVMValueRef results);
/* A patch of one point, from its row of the scratch memory and a panel's paired weights. */
void tj_sum_unpaired(tj_emitter *e, LLVMValueRef row, LLVMValueRef weights, LLVMValueRef results);

#endif
