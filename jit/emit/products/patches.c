/* The first stage of Winograd's method: transforms a block of patches into scratch memory. */
#include "jit/emit/products/transform.h"

LLVMValueRef tj_patch_corner(tj_emitter *e, LLVMValueRef patch)
{
    const tj_contraction *c = e->kernel->contraction;
    LLVMValueRef start = v_address(e, c->input.buffer, c->input.layout.offset);
    return v_at(e, c->operand, start, v_offset(e, &c->input.layout, patch));
}

/* A point's depth, cut into vectors. */
typedef struct pieces {
    int64_t run, in_run, count;
    int lanes;
} pieces;

static pieces cut_depth(const tj_emitter *e, const tj_patches *p)
{
    int64_t lanes = tj_run_lanes(e->machine, p->c), in_run = tj_ceil_div(p->w->run, lanes);
    return (pieces){p->w->run, in_run, tj_layout_count(&p->w->runs) * in_run, (int)lanes};
}

/* Where a piece lies, if the runs start as `runs` says. */
static LLVMValueRef piece_at(tj_emitter *e, const pieces *d, const tj_layout *runs, LLVMValueRef start,
                             LLVMValueRef piece)
{
    LLVMValueRef own = v_digit(e, &piece, d->in_run);
    LLVMValueRef first = d->in_run > 1 ? v_piece(e, own, d->lanes, d->run) : own;
    return v_at(e, e->kernel->contraction->operand, start, v_plus(e, v_offset(e, runs, piece), first));
}

/* A few patches that are brought in together. */
typedef struct batch {
    int count;
    LLVMValueRef first; /* in the block */
    LLVMValueRef corners[TJ_PATCHES_TOGETHER];
} batch;

/* The greatest magnitude in each patch of floats, as its bits. */
static LLVMValueRef greatest_inputs(tj_emitter *e, const tj_patches *p, const batch *b)
{
    pieces d = cut_depth(e, p);
    int64_t masks[TJ_MAX_LANES] = {};
    for (int i = 0; i < tj_min(d.run, d.lanes); i++)
        masks[i] = INT32_MAX;
    LLVMValueRef mask = v_ints(e, TJ_INT32, masks, d.lanes), values[TJ_MAX_PATCH + 1];
    tj_var most[TJ_PATCHES_TOGETHER];
    for (int i = 0; i < b->count; i++)
        most[i] = tj_var_new(e, v_like(mask, 0), "greatest");
    int points = (int)tj_points(p->w);
    TJ_FOR(e, piece, d.count) {
        for (int i = 0; i < b->count; i++) {
            LLVMValueRef source = piece_at(e, &d, &p->w->runs, b->corners[i], piece.index);
            for (int point = 0; point < points; point++) {
                LLVMValueRef at = v_at_k(e, TJ_INT32, source, tj_layout_at(&p->c->taps, point));
                values[point] = v_binary(e, TJ_PRIM_AND, v_load(e, TJ_INT32, d.lanes, at), mask);
            }
            values[points] = tj_var_get(e, most[i]);
            tj_var_set(e, most[i], v_fold(e, TJ_PRIM_MAX, values, points + 1));
        }
    }
    for (int i = 0; i < b->count; i++)
        values[i] = tj_var_get(e, most[i]);
    return v_join_ways(e, TJ_PRIM_MAX, v_concat(e, values, b->count), d.lanes);
}

/* The most that an input transform adds to an exponent. */
constexpr int TRANSFORM_BITS = 8;

/* The powers of two that bring each patch's greatest input to between 1/2 and 1. Their inverses are stored: 0
 * for a patch of zeros, whose sums are then exact. */
static LLVMValueRef find_scales(tj_emitter *e, const tj_patches *p, const batch *b)
{
    constexpr int FRACTION_BITS = 23;
    constexpr int ONE = 127;
    constexpr int NOT_FINITE = 255;
    constexpr int LARGEST = 252;
    LLVMValueRef top = greatest_inputs(e, p, b), shift = v_like(top, FRACTION_BITS);
    LLVMValueRef exponent = v_binary(e, TJ_PRIM_SHR, top, shift);
    LLVMValueRef wild =
        v_compare(e, LLVMIntSGE, exponent, NOT_FINITE - (tj_points(p->w) > 1 ? TRANSFORM_BITS : 0));
    exponent = v_at_most(e, exponent, LARGEST);
    LLVMValueRef units = v_binary(e, TJ_PRIM_SHL, v_plus_k(e, exponent, 1), shift);
    units = LLVMBuildSelect(e->builder, v_compare(e, LLVMIntEQ, top, 0), top, units, "");
    units = LLVMBuildSelect(e->builder, wild, v_like(top, INT32_MAX), units, "units");
    v_store(e, units, v_at(e, TJ_FP32, p->units, b->first));
    exponent = v_binary(e, TJ_PRIM_SUB, v_like(top, 2 * ONE - 1), exponent);
    return v_named(v_recast(e, v_binary(e, TJ_PRIM_SHL, exponent, shift), TJ_FP32), "scales");
}

static void transform_patches(tj_emitter *e, const tj_patches *p, const batch *b, LLVMValueRef scales,
                              LLVMValueRef rows)
{
    pieces d = cut_depth(e, p);
    tj_layout dense = tj_layout_line(p->c->depth / d.run, d.run);
    /* What is written past a short run's end must be written over afterwards, so such rows go one by one. */
    int at_once = d.run < d.lanes ? 1 : b->count;
    for (int first = 0; first < b->count; first += at_once) {
        TJ_FOR(e, piece, d.count) {
            for (int i = first; i < first + at_once; i++) {
                LLVMValueRef points[TJ_MAX_PATCH] = {},
                             scale = scales ? v_slice(e, scales, i, 0, d.lanes) : nullptr;
                LLVMValueRef source = piece_at(e, &d, &p->w->runs, b->corners[i], piece.index);
                LLVMValueRef target = piece_at(e, &d, &dense, rows, piece.index);
                tj_transform_inputs(e, source, d.lanes, points);
                for (int j = 0; j < tj_points(p->w); j++) {
                    LLVMValueRef value = scale ? v_binary(e, TJ_PRIM_MUL, points[j], scale) : points[j];
                    v_store(e, value, v_at_k(e, p->c->operand, target, i * p->pitch + j * p->plane));
                }
            }
        }
    }
}

/* sum + x1 x2, for `used` lanes of the first two thirds of a row, from `first` on. */
static LLVMValueRef add_pairs(tj_emitter *e, LLVMValueRef sum, LLVMValueRef first, int64_t used)
{
    const tj_contraction *c = e->kernel->contraction;
    tj_type type = tj_tile_type(c);
    int lanes = v_lanes(sum);
    LLVMValueRef left = v_load(e, type, lanes, first);
    LLVMValueRef right = v_load(e, type, lanes, v_at_k(e, type, first, tj_third(c)));
    int64_t mask[TJ_MAX_LANES] = {};
    for (int i = 0; i < used; i++)
        mask[i] = 1;
    LLVMValueRef more = v_dot(e, c->operand, sum, left, right);
    return used == lanes ? more : LLVMBuildSelect(e->builder, v_ints(e, TJ_BOOL, mask, lanes), more, sum, "");
}

/* Of `points` rows that lie `apart`. Several share the work of adding their lanes together. */
static void find_row_terms(tj_emitter *e, const tj_patches *p, LLVMValueRef row, int64_t points,
                           int64_t apart, LLVMValueRef terms)
{
    constexpr int TOGETHER = 8;
    tj_type type = tj_tile_type(p->c);
    int64_t third = tj_third(p->c);
    int lanes = tj_lanes(e->machine, type),
        count = points % TOGETHER && points % 4 == 0 ? 4 : tj_power_below(tj_min(points, TOGETHER));
    TJ_FOR(e, some, tj_ceil_div(points, count)) {
        LLVMValueRef point = v_piece(e, some.index, count, points), rows[TOGETHER], sums[TOGETHER];
        LLVMValueRef start = v_at(e, p->c->operand, row, v_times(e, point, apart));
        tj_var carried[TOGETHER];
        for (int i = 0; i < count; i++) {
            rows[i] = v_at_k(e, p->c->operand, start, i * apart);
            int64_t whole = (third - 1) / lanes * lanes;
            LLVMValueRef zero = LLVMConstNull(v_type(e, type, lanes));
            carried[i] =
                tj_var_new(e, add_pairs(e, zero, v_at_k(e, type, rows[i], whole), third - whole), "term");
        }
        if (third > lanes) {
            TJ_FOR(e, pairs, (third - 1) / lanes) {
                for (int i = 0; i < count; i++) {
                    LLVMValueRef first = v_at(e, type, rows[i], v_times(e, pairs.index, lanes));
                    tj_var_set(e, carried[i], add_pairs(e, tj_var_get(e, carried[i]), first, lanes));
                }
            }
        }
        for (int i = 0; i < count; i++)
            sums[i] = tj_var_get(e, carried[i]);
        LLVMValueRef totals = v_join_ways(e, TJ_PRIM_ADD, v_concat(e, sums, count), lanes);
        v_store(e, totals, v_at(e, type, terms, point));
    }
}

void tj_emit_patches(tj_emitter *e, const tj_patches *p, LLVMValueRef rows)
{
    const tj_contraction *c = p->c;
    int64_t last = tj_layout_count(&c->input.layout) - 1, points = tj_points(p->w);
    batch b = {points > 1 ? 1 : TJ_PATCHES_TOGETHER};
    TJ_FOR_RANGE(e, patches, v_index(e, 0), v_quotient(e, v_plus_k(e, rows, b.count - 1), b.count)) {
        b.first = v_times(e, patches.index, b.count);
        for (int i = 0; i < b.count; i++)
            b.corners[i] =
                tj_patch_corner(e, v_at_most(e, v_plus_k(e, v_plus(e, p->first, b.first), i), last));
        LLVMValueRef scales = tj_is_scaled(c) ? find_scales(e, p, &b) : nullptr;
        LLVMValueRef row = v_at(e, c->operand, p->inputs, v_times(e, b.first, p->pitch));
        transform_patches(e, p, &b, scales, row);
        if (c->multiplier == TJ_BY_PAIRS)
            find_row_terms(e, p, row, b.count * points, points > 1 ? p->plane : p->pitch,
                           v_at(e, tj_tile_type(c), p->terms, v_times(e, b.first, points)));
    }
}
