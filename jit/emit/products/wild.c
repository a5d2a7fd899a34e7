/* Transforms smear an infinity or NaN over a patch, and can overflow where the sums do not; pairs turn an
 * infinity into NaN. Such sums are made again in the ordinary way. */
#include "jit/emit/products/transform.h"

static LLVMValueRef dot_product(tj_emitter *e, const tj_layout *window, LLVMValueRef inputs,
                                LLVMValueRef weights)
{
    tj_mode run = tj_layout_inner(window);
    int lanes = run.stride == 1 ? (int)tj_min(run.size & -run.size, tj_lanes(e->machine, TJ_FP32)) : 1;
    tj_var sums = tj_var_new(e, LLVMConstNull(v_type(e, TJ_FP32, lanes)), "sum");
    TJ_FOR(e, terms, tj_layout_count(window) / lanes) {
        LLVMValueRef first = v_times(e, terms.index, lanes);
        LLVMValueRef input = v_load(e, TJ_FP32, lanes, v_at(e, TJ_FP32, inputs, v_offset(e, window, first)));
        LLVMValueRef weight = v_load(e, TJ_FP32, lanes, v_at(e, TJ_FP32, weights, first));
        tj_var_set(e, sums, v_mul_add(e, input, weight, tj_var_get(e, sums)));
    }
    return v_join_ways(e, TJ_PRIM_ADD, tj_var_get(e, sums), lanes);
}

void tj_sum_directly(tj_emitter *e, LLVMValueRef patch, LLVMValueRef first_column, LLVMValueRef results)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_winograd *w = c->winograd;
    LLVMValueRef corner = tj_patch_corner(e, patch);
    LLVMValueRef weights = v_address(e, w->plain_weights.buffer, w->plain_weights.layout.offset);
    tj_layout outputs = {};
    tj_layout_push(&outputs, w->axes[0].outputs, tj_layout_at(&c->taps, w->axes[1].points));
    tj_layout_push(&outputs, w->axes[1].outputs, tj_layout_at(&c->taps, 1));
    TJ_FOR(e, result, tj_layout_count(&outputs) * c->tile_columns) {
        LLVMValueRef output = result.index, lane = v_digit(e, &output, c->tile_columns);
        LLVMValueRef inputs = v_at(e, TJ_FP32, corner, v_offset(e, &outputs, output));
        LLVMValueRef column = v_at_most(e, v_plus(e, first_column, lane), c->columns - 1);
        LLVMValueRef own = v_at(e, TJ_FP32, weights, v_times(e, column, tj_layout_count(&w->window)));
        LLVMValueRef sum = dot_product(e, &w->window, inputs, own);
        v_store(e, sum, v_at(e, TJ_FP32, results, result.index));
    }
}

/* Every one of these sums is infinite or NaN, so the scaling need not be undone. */
void tj_sum_unpaired(tj_emitter *e, LLVMValueRef row, LLVMValueRef weights, LLVMValueRef results)
{
    const tj_contraction *c = e->kernel->contraction;
    int64_t third = tj_third(c), overlap = 3 * third - c->depth;
    int lanes = (int)c->tile_columns;
    tj_layout order = tj_layout_line(3, c->tile_columns);
    tj_layout_push(&order, third, 3 * c->tile_columns);
    tj_var sums = tj_var_new(e, LLVMConstNull(v_type(e, TJ_FP32, lanes)), "sum");
    TJ_FOR(e, term, c->depth) {
        LLVMValueRef late = v_compare(e, LLVMIntSGE, term.index, 2 * third);
        LLVMValueRef place =
            LLVMBuildSelect(e->builder, late, v_plus_k(e, term.index, overlap), term.index, "");
        LLVMValueRef weight =
            v_load(e, TJ_FP32, lanes, v_at(e, TJ_FP32, weights, v_offset(e, &order, place)));
        LLVMValueRef input = v_spread(e, v_load(e, TJ_FP32, 1, v_at(e, TJ_FP32, row, term.index)), lanes);
        tj_var_set(e, sums, v_mul_add(e, input, weight, tj_var_get(e, sums)));
    }
    v_store(e, tj_var_get(e, sums), results);
}
