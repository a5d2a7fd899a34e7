/* What each operator does to one element, written once as an expression. Unless a comment says otherwise,
 * nodes go in and come out as their tensors store them (tj_stored_type). */
#ifndef TJ_IR_ELEMENT_ELEMENT_H
#define TJ_IR_ELEMENT_ELEMENT_H

#include "ir/kernel/expr.h"

/* The result of the elementwise operator x->op, given one node for each input. Not for TABLE. */
tj_node *tj_element(tj_expr *x, tj_node *const *inputs);
/* TABLE's result; `table` is dense. */
tj_node *tj_table(tj_expr *x, tj_node *input, const tj_view *table);

/* ---- Types (convert.c) ---- */

/* To and from the form that arithmetic works on: FP32 for every float, BOOL for bools. */
tj_node *tj_decode(tj_expr *x, tj_node *stored, tj_type type);
tj_node *tj_encode(tj_expr *x, tj_node *value, tj_type type);
/* For a value that the type holds, which needs no rounding. */
tj_node *tj_encode_exact(tj_expr *x, tj_node *value, tj_type type);
/* The stored scale of a block of `values` whose greatest magnitude is the FP32 `greatest`. */
tj_node *tj_block_scale(tj_expr *x, tj_node *greatest, tj_type values);
tj_node *tj_cast_element(tj_expr *x, tj_node *stored, tj_type from, tj_type to);
/* An integer's bits as an unsigned number in the wider `type`. */
tj_node *tj_zero_extend(tj_expr *x, tj_node *a, tj_type type);

/* ---- Integers (integer.c, rescale.c, requantize.c, plane.c) ---- */

/* ADD or SUB, required to fit the operands' type. */
tj_node *tj_checked(tj_expr *x, tj_prim prim, tj_node *a, tj_node *b);
/* `a`, required to fit `type` and converted to it. */
tj_node *tj_narrow(tj_expr *x, tj_node *a, tj_type type);
/* `a`, clamped to `type` and converted to it. */
tj_node *tj_saturate(tj_expr *x, tj_node *a, tj_type type);
/* A zero point as an INT32, with the rule that only int8 may have one. */
tj_node *tj_zero_point(tj_expr *x, tj_node *stored, const tj_tensor *tensor);
tj_node *tj_integer_element(tj_expr *x, tj_node *const *inputs);

/* The specification's apply_scale_32 without its checks, plus `offset`; all are INT32. With
 * `negatives_matter` false, a result below `offset` need only be no greater than it. */
typedef struct tj_scale {
    tj_node *multiplier, *shift, *offset;
    bool double_round, negatives_matter;
} tj_scale;

tj_node *tj_scale32(tj_expr *x, tj_node *value, tj_scale scale);
/* The same where only the result saturated to `to` matters, if that allows a cheaper form; else null. */
tj_node *tj_requantize(tj_expr *x, tj_node *value, tj_scale scale, tj_type to);
/* For a quantised ADD or SUB, the same from a plane through its two bytes, if one is found; else null. */
tj_node *tj_scale_by_plane(tj_expr *x, tj_node *value, tj_scale scale, tj_type to);
tj_node *tj_rescale(tj_expr *x, tj_node *const *inputs);

/* ---- FP32 (math.c) ---- */

/* Adding this leaves a small number's nearest integer in the low bits. */
constexpr double TJ_ROUNDER = 0x1.8p23;

tj_node *tj_is_nan(tj_expr *x, tj_node *a);
tj_node *tj_abs(tj_expr *x, tj_node *a);
tj_node *tj_negate(tj_expr *x, tj_node *a);
/* A NaN stays one. */
tj_node *tj_limit(tj_expr *x, tj_node *a, double low, double high);
tj_node *tj_round_even(tj_expr *x, tj_node *a);
tj_node *tj_floor(tj_expr *x, tj_node *a);
tj_node *tj_exp(tj_expr *x, tj_node *a);
tj_node *tj_log(tj_expr *x, tj_node *a);
/* As C's pow, for any operands. */
tj_node *tj_pow_any(tj_expr *x, tj_node *a, tj_node *b);
tj_node *tj_sigmoid(tj_expr *x, tj_node *a);
tj_node *tj_tanh(tj_expr *x, tj_node *a);
tj_node *tj_erf(tj_expr *x, tj_node *a);
tj_node *tj_sine(tj_expr *x, tj_node *a, bool cosine);

/* The primitive for a maximum or minimum of `type` under an operator's NaN mode. */
tj_prim tj_extreme(bool greatest, tj_type type, tj_nan_mode mode);

/* ---- Maxima and minima of narrow floats (order.c) ---- */

/* Whether it is a narrow float with a sign and NaNs, which is compared by rank instead of being decoded. */
bool tj_is_ranked(tj_type type);
/* Whether it is not a NaN. */
tj_node *tj_is_number(tj_expr *x, tj_node *stored, tj_type type);
/* Integers whose tj_rank_prim(prim) picks the element that `prim`, from tj_extreme, would; and back. */
tj_node *tj_rank(tj_expr *x, tj_node *stored, tj_type type, tj_prim prim);
tj_node *tj_unrank(tj_expr *x, tj_node *rank, tj_type type, tj_prim prim);
tj_prim tj_rank_prim(tj_prim prim);
/* The stored element that has the least rank. */
int64_t tj_least_ranked(tj_type type, tj_prim prim);
/* For any float, an integer that is greatest where `prim` picks. The two zeros tie, as do all NaNs. */
tj_node *tj_tied_rank(tj_expr *x, tj_node *stored, tj_type type, tj_prim prim);

#endif
