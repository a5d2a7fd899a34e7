/* Winograd's method. A task is one panel of one block of patches. A thread transforms a block's inputs when
 * it first meets it, multiplies point by point, and transforms the sums back, all within its own cache. */
#include "jit/abi.h"
#include "jit/emit/products/transform.h"

typedef struct block {
    tj_patches in;
    LLVMValueRef panel, weights; /* the panel in hand, and where it starts */
    LLVMValueRef patch;
    /* Scratch: [points, block, tile_columns] in planes of `plane`, and rows of tile_columns for the outputs
     * of a patch or tile. */
    LLVMValueRef products, results;
    int64_t plane;
} block;

static LLVMValueRef row_tiles(tj_emitter *e, const tj_patches *p)
{
    return v_quotient(e, v_plus_k(e, p->count, p->c->tile_rows - 1), p->c->tile_rows);
}

/* What undoes the scaling of a patch and of a vector of columns. */
static LLVMValueRef units_of(tj_emitter *e, const block *b, LLVMValueRef patch, LLVMValueRef first)
{
    const tj_contraction *c = b->in.c;
    int lanes = tj_lanes(e->machine, TJ_FP32);
    LLVMValueRef row = v_at_k(e, TJ_FP32, b->weights, (tj_rows_of_panel(c) - 1) * c->tile_columns);
    LLVMValueRef columns = v_load(e, TJ_FP32, lanes, v_at(e, TJ_FP32, row, first));
    LLVMValueRef own = v_load(e, TJ_FP32, 1, v_at(e, TJ_FP32, b->in.units, patch));
    return v_binary(e, TJ_PRIM_MUL, columns, v_spread(e, own, lanes));
}

/* One point of one tile of the block. */
static tj_sums multiply_tile(tj_emitter *e, const block *b, LLVMValueRef point, LLVMValueRef row_tile)
{
    const tj_patches *p = &b->in;
    const tj_contraction *c = p->c;
    int64_t points = tj_points(p->w), row_size = c->tile_columns * c->group,
            point_size = tj_rows_of_point(c) * row_size;
    LLVMValueRef patch = v_times(e, row_tile, c->tile_rows);
    tj_tile tile = {.taps = &(tj_layout){}, .weight_step = row_size};
    tile.weights = v_at(e, c->operand, b->weights, v_times(e, point, point_size));
    if (c->multiplier == TJ_BY_PAIRS) {
        tile.column_terms = tile.weights;
        tile.weights = v_at_k(e, c->operand, tile.weights, row_size);
        tile.row_terms = v_at(e, tj_tile_type(c), p->terms, v_plus(e, v_times(e, patch, points), point));
        tile.term_step = points;
    }
    LLVMValueRef plane = v_at(e, c->operand, p->inputs, v_times(e, point, p->plane));
    LLVMValueRef first = v_at(e, c->operand, plane, v_times(e, patch, p->pitch));
    for (int row = 0; row < c->tile_rows; row++)
        tile.rows[row] = v_at_k(e, c->operand, first, row * p->pitch);
    /* The tiles of one point fetch the weights of the next between them. */
    tile.fetch_bytes =
        tj_ceil_div(point_size * (int64_t)tj_type_size(c->operand), tj_ceil_div(p->w->block, c->tile_rows));
    LLVMValueRef next = v_at_k(e, c->operand, tile.weights, point_size);
    tile.fetch = v_at(e, TJ_INT8, next, v_times(e, row_tile, tile.fetch_bytes));
    return tj_emit_tile(e, &tile);
}

/* Integer sums are exact multiples of the divisor, modulo 2^32. Floats had it taken out of their weights. */
static LLVMValueRef divide(tj_emitter *e, LLVMValueRef sum, int divisor)
{
    int twos = __builtin_ctz((unsigned)divisor);
    uint32_t odd = (uint32_t)divisor >> twos, inverse = odd;
    while (odd * inverse != 1) /* Newton's method doubles the correct bits each time */
        inverse *= 2 - odd * inverse;
    return v_binary(e, TJ_PRIM_SHR, v_add_multiple(e, TJ_INT32, nullptr, sum, (int)inverse),
                    v_like(sum, twos));
}

/* Transforms the sums of one patch of the block back. Gives whether any float is not finite, unless its unit
 * tells that. */
static LLVMValueRef transform_sums(tj_emitter *e, const block *b, LLVMValueRef patch)
{
    const tj_contraction *c = b->in.c;
    const tj_transforms *axes = b->in.w->axes;
    tj_type type = tj_tile_type(c);
    int lanes = tj_lanes(e->machine, type), count = axes[0].outputs * axes[1].outputs;
    bool watched = type == TJ_FP32 && !tj_is_scaled(c);
    tj_layout points = tj_layout_line(tj_points(b->in.w), b->plane);
    LLVMValueRef products = v_at(e, type, b->products, v_times(e, patch, c->tile_columns));
    tj_var total = tj_var_new(e, LLVMConstNull(v_type(e, type, lanes)), "total");
    TJ_FOR(e, vector, c->tile_columns / lanes) {
        LLVMValueRef first = v_times(e, vector.index, lanes), results = v_at(e, type, b->results, first);
        LLVMValueRef sums[TJ_MAX_PATCH] = {},
                     units = tj_is_scaled(c) ? units_of(e, b, patch, first) : nullptr;
        tj_transform_sums(e, v_at(e, type, products, first), &points, lanes, sums);
        for (int i = 0; i < count; i++) {
            LLVMValueRef sum = units             ? v_binary(e, TJ_PRIM_MUL, sums[i], units)
                               : type == TJ_FP32 ? sums[i]
                                                 : divide(e, sums[i], axes[0].divisor * axes[1].divisor);
            v_store(e, sum, v_at_k(e, type, results, i * c->tile_columns));
        }
        if (watched) {
            LLVMValueRef own = v_fold(e, TJ_PRIM_ADD, sums, count);
            tj_var_set(e, total, v_binary(e, TJ_PRIM_ADD, own, tj_var_get(e, total)));
        }
    }
    return watched ? v_any_not_finite(e, tj_var_get(e, total)) : nullptr;
}

static LLVMValueRef is_wild(tj_emitter *e, const block *b, LLVMValueRef patch)
{
    return v_any_not_finite(e, v_load(e, TJ_FP32, 1, v_at(e, TJ_FP32, b->in.units, patch)));
}

/* Where a patch's first output lies. */
typedef struct corner {
    LLVMValueRef image, top, left;
} corner;

static corner find_corner(tj_emitter *e, const tj_winograd *w, LLVMValueRef patch)
{
    const int64_t sizes[] = {w->height, w->width};
    LLVMValueRef firsts[2];
    for (int i = 1; i >= 0; i--)
        firsts[i] = v_digit(e, &patch, w->axes[i].spacing);
    for (int i = 1; i >= 0; i--) {
        const tj_transforms *t = &w->axes[i];
        LLVMValueRef set = v_digit(e, &patch, tj_sets_along(t, sizes[i]));
        firsts[i] = v_plus(e, firsts[i], v_times(e, set, t->outputs * t->spacing));
    }
    return (corner){patch, firsts[0], firsts[1]};
}

/* How many of a patch's outputs along an axis lie inside the image. */
static LLVMValueRef inside(tj_emitter *e, const tj_transforms *t, LLVMValueRef first, int64_t size)
{
    if (size % (t->outputs * t->spacing) == 0)
        return v_index(e, t->outputs);
    LLVMValueRef rest = v_binary(e, TJ_PRIM_SUB, v_index(e, size + t->spacing - 1), first);
    return v_at_most(e, v_quotient(e, rest, t->spacing), t->outputs);
}

static void finish_outputs(tj_emitter *e, const block *b, corner at, int64_t columns)
{
    const tj_contraction *c = b->in.c;
    const tj_winograd *w = b->in.w;
    const tj_transforms *down = &w->axes[0], *across = &w->axes[1];
    int64_t together =
        across->spacing > 1 ? 1 : tj_min(tj_rows_in_box(e, across->outputs), tj_rows_in_box(e, w->width));
    LLVMValueRef line = v_plus(e, v_times(e, at.image, w->height), at.top);
    LLVMValueRef first = v_plus(e, v_times(e, line, w->width), at.left);
    TJ_FOR_RANGE(e, y, v_index(e, 0), inside(e, down, at.top, w->height)) {
        LLVMValueRef start = v_plus(e, first, v_times(e, y.index, w->width * down->spacing));
        TJ_FOR_RANGE(e, x, v_index(e, 0), v_quotient(e, inside(e, across, at.left, w->width), together)) {
            LLVMValueRef left = v_times(e, x.index, together);
            LLVMValueRef row = v_plus(e, start, v_times(e, left, across->spacing));
            LLVMValueRef output = v_plus(e, v_times(e, y.index, across->outputs), left);
            tj_sums sums = {v_at(e, tj_tile_type(c), b->results, v_times(e, output, c->tile_columns))};
            tj_emit_epilogue(e, (tj_spot){v_index(e, 0), row, b->panel}, together, together, columns, sums);
        }
    }
}

static void finish_patch(tj_emitter *e, void *context, int64_t columns)
{
    const block *b = context;
    const tj_winograd *w = b->in.w;
    corner at = find_corner(e, w, b->patch);
    if (w->axes[0].spacing * w->axes[1].spacing == 1) {
        finish_outputs(e, b, at, columns);
        return;
    }
    /* Some of the last set's patches may lie wholly outside the image. */
    LLVMValueRef above_bottom = v_compare(e, LLVMIntSLT, at.top, w->height);
    TJ_IF(e, in_image, v_binary(e, TJ_PRIM_AND, above_bottom, v_compare(e, LLVMIntSLT, at.left, w->width))) {
        finish_outputs(e, b, at, columns);
    }
}

/* Multiplies point by point, and then transforms each patch back. */
static void emit_transformed(tj_emitter *e, block *b)
{
    const tj_contraction *c = b->in.c;
    tj_type type = tj_tile_type(c);
    TJ_FOR(e, point, tj_points(b->in.w)) {
        LLVMValueRef products = v_at(e, type, b->products, v_times(e, point.index, b->plane));
        TJ_FOR_RANGE(e, row_tile, v_index(e, 0), row_tiles(e, &b->in)) {
            tj_sums sums = multiply_tile(e, b, point.index, row_tile.index);
            tj_set_down(e, sums,
                        v_at(e, type, products, v_times(e, row_tile.index, c->tile_rows * c->tile_columns)));
        }
    }
    TJ_FOR_RANGE(e, patch, v_index(e, 0), b->in.count) {
        b->patch = v_plus(e, b->in.first, patch.index);
        LLVMValueRef wild = transform_sums(e, b, patch.index);
        if (type == TJ_FP32) {
            TJ_IF_RARELY(e, not_finite, wild ? wild : is_wild(e, b, patch.index)) {
                tj_sum_directly(e, b->patch, v_times(e, b->panel, c->tile_columns), b->results);
            }
        }
        tj_emit_panel(e, b->panel, finish_patch, b);
    }
}

/* The rows of the tile that starts at b->patch in the block. */
static void finish_tile(tj_emitter *e, void *context, int64_t columns)
{
    const block *b = context;
    const tj_patches *p = &b->in;
    const tj_contraction *c = p->c;
    TJ_FOR_RANGE(e, row, v_index(e, 0),
                 v_at_most(e, v_binary(e, TJ_PRIM_SUB, p->count, b->patch), c->tile_rows)) {
        LLVMValueRef patch = v_plus(e, b->patch, row.index);
        tj_sums sums = {v_at(e, TJ_FP32, b->results, v_times(e, row.index, c->tile_columns))};
        TJ_IF_RARELY(e, not_finite, is_wild(e, b, patch)) {
            LLVMValueRef inputs = v_at(e, TJ_FP32, p->inputs, v_times(e, patch, p->pitch));
            tj_sum_unpaired(e, inputs, v_at_k(e, TJ_FP32, b->weights, c->tile_columns), sums.memory);
        }
        tj_spot spot = {v_index(e, 0), v_plus(e, p->first, patch), b->panel};
        tj_emit_epilogue(e, spot, 1, 1, columns, sums);
    }
}

/* With a single point there is no transform, so each tile is finished while the next is multiplied. */
static void emit_untransformed(tj_emitter *e, block *b)
{
    const tj_contraction *c = b->in.c;
    int lanes = tj_lanes(e->machine, TJ_FP32), vectors = (int)c->tile_columns / lanes;
    TJ_FOR_RANGE(e, row_tile, v_index(e, 0), row_tiles(e, &b->in)) {
        tj_sums sums = multiply_tile(e, b, v_index(e, 0), row_tile.index);
        b->patch = v_times(e, row_tile.index, c->tile_rows);
        for (int i = 0; i < sums.count; i++) {
            LLVMValueRef patch = v_plus_k(e, b->patch, i / vectors);
            sums.registers[i] = v_binary(e, TJ_PRIM_MUL, sums.registers[i],
                                         units_of(e, b, patch, v_index(e, i % vectors * lanes)));
        }
        tj_set_down(e, sums, b->results);
        tj_emit_panel(e, b->panel, finish_tile, b);
    }
}

/* An odd number of cache lines, so that a patch's points do not compete for one set. One more than is used,
 * since whole vectors are written and read past the last row's end. */
static int64_t plane_bytes(int64_t used)
{
    return ((tj_ceil_div(used, TJ_CACHE_LINE) + 1) | 1) * TJ_CACHE_LINE;
}

static block lay_out_scratch(tj_emitter *e)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_winograd *w = c->winograd;
    int64_t size = (int64_t)tj_type_size(c->operand), points = tj_points(w);
    int64_t rows = tj_round_up(tj_round_up(w->block, c->tile_rows), points > 1 ? 1 : TJ_PATCHES_TOGETHER);
    /* Rows that lie a multiple of 1 KB apart would crowd into a few sets of the cache. */
    int64_t pitch = c->depth + (c->depth * size % 1024 ? 0 : TJ_CACHE_LINE / size);
    block b = {.in = {.c = c, .w = w, .pitch = pitch, .plane = plane_bytes(rows * pitch * size) / size}};
    b.plane = plane_bytes(rows * c->tile_columns * TJ_LANE_BYTES) / TJ_LANE_BYTES;
    b.in.inputs = v_scratch(e, points * b.in.plane * size, "transformed");
    b.products = points > 1 ? v_scratch(e, points * b.plane * TJ_LANE_BYTES, "products") : nullptr;
    int64_t results = points > 1 ? w->axes[0].outputs * w->axes[1].outputs : c->tile_rows;
    b.results = v_scratch(e, results * c->tile_columns * TJ_LANE_BYTES, "results");
    if (c->multiplier == TJ_BY_PAIRS)
        b.in.terms = v_scratch(e, rows * points * TJ_LANE_BYTES, "terms");
    if (tj_is_scaled(c))
        b.in.units = v_scratch(e, rows * TJ_LANE_BYTES, "units");
    return b;
}

void tj_emit_winograd(tj_emitter *e)
{
    block b = lay_out_scratch(e);
    tj_patches *p = &b.in;
    const tj_contraction *c = p->c;
    int64_t panels = tj_ceil_div(c->columns, c->tile_columns), patches = tj_layout_count(&c->input.layout);
    LLVMValueRef memo = v_at_k(e, TJ_INT8, e->worker, offsetof(tj_worker, memo));
    LLVMValueRef weights = v_address(e, c->weights.buffer, 0);
    e->tasks = tj_ceil_div(patches, p->w->block) * panels;
    TJ_FOR_RANGE(e, task, e->begin, e->end) {
        LLVMValueRef number = task.index;
        b.panel = v_named(v_digit(e, &number, panels), "panel");
        b.weights = v_at(e, c->operand, weights,
                         v_times(e, b.panel, tj_rows_of_panel(c) * c->tile_columns * c->group));
        p->first = v_named(v_times(e, number, p->w->block), "first_patch");
        p->count = v_at_most(e, v_binary(e, TJ_PRIM_SUB, v_index(e, patches), p->first), p->w->block);
        TJ_IF(e, new_block, LLVMBuildICmp(e->builder, LLVMIntNE, v_load(e, TJ_INT64, 1, memo), number, "")) {
            v_store(e, number, memo);
            tj_emit_patches(e, p, v_times(e, row_tiles(e, p), c->tile_rows));
        }
        (tj_points(p->w) > 1 ? emit_transformed : emit_untransformed)(e, &b);
    }
}
