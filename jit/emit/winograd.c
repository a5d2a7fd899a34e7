/* Winograd's method. A task is one panel of one block of patches. A thread transforms a block's inputs when
 * it first meets it, multiplies point by point, and transforms the sums back, all within its own cache. */
#include "ir/kernel/winograd.h"
#include "jit/abi.h"
#include "jit/emit/tile.h"

typedef LLVMValueRef square[TJ_MAX_POINTS][TJ_MAX_POINTS];

typedef struct block {
    const tj_contraction *c;
    const tj_winograd *w;
    int side, outputs;
    int64_t patches;
    LLVMValueRef first, count; /* of its patches */
    LLVMValueRef panel, patch; /* those in hand */
    /* Scratch: [points, block, depth], [points, block, tile_columns] and [outputs, outputs, tile_columns]. */
    LLVMValueRef inputs, products, results;
    int64_t input_plane, product_plane;
} block;

static LLVMValueRef factor(tj_emitter *e, tj_type type, LLVMValueRef like, int value)
{
    return v_spread(e, v_const(e, type, tj_is_real(type) ? (tj_scalar){.f = value} : (tj_scalar){.i = value}),
                    v_lanes(like));
}

/* sum + value * by; `sum` may be NULL. */
static LLVMValueRef add_multiple(tj_emitter *e, tj_type type, LLVMValueRef sum, LLVMValueRef value, int by)
{
    if (!sum)
        return by == 1 ? value : v_binary(e, TJ_PRIM_MUL, value, factor(e, type, value, by));
    if (by == 1 || by == -1)
        return v_binary(e, by == 1 ? TJ_PRIM_ADD : TJ_PRIM_SUB, sum, value);
    return v_mul_add(e, value, factor(e, type, value, by), sum);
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
        return (part){add_multiple(e, type, b.value, a.value, a.by / b.by), b.by};
    if (b.by % a.by == 0)
        return (part){add_multiple(e, type, a.value, b.value, b.by / a.by), a.by};
    return (part){add_multiple(e, type, add_multiple(e, type, NULL, a.value, a.by), b.value, b.by), 1};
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
                sum = add_multiple(e, type, sum, pairs[i].value, pairs[i].by);
    return sum;
}

/* The patch at `source`, whose points lie as `layout` says, times `matrix` on both sides. */
static void transform(tj_emitter *e, const block *b, bool inputs, LLVMValueRef source, int lanes,
                      square result)
{
    const tj_transforms *t = b->w->transforms;
    const int(*matrix)[TJ_MAX_POINTS] = inputs ? t->inputs : t->sums;
    tj_type type = inputs ? b->c->operand : tj_tile_type(b->c);
    int rows = inputs ? b->side : b->outputs;
    square half = {0};
    for (int x = 0; x < b->side; x++) {
        LLVMValueRef column[TJ_MAX_POINTS] = {0};
        for (int y = 0; y < b->side; y++) {
            int64_t point = y * b->side + x;
            column[y] = v_load(e, type, lanes,
                               v_at_k(e, type, source,
                                      inputs ? tj_layout_at(&b->c->taps, point) : point * b->product_plane));
        }
        for (int y = 0; y < rows; y++)
            half[y][x] = times_row(e, type, matrix[y], column, inputs);
    }
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < rows; x++)
            result[y][x] = times_row(e, type, matrix[x], half[y], inputs);
}

static LLVMValueRef patch_corner(tj_emitter *e, const block *b, LLVMValueRef patch)
{
    const tj_view *input = &b->c->input;
    LLVMValueRef start = v_address(e, input->buffer, input->layout.offset);
    return v_at(e, b->c->operand, start, v_offset(e, &input->layout, patch));
}

static LLVMValueRef row_tiles(tj_emitter *e, const block *b)
{
    return v_quotient(e, v_plus_k(e, b->count, b->c->tile_rows - 1), b->c->tile_rows);
}

/* Fills whole tiles, repeating the last patch if need be. */
static void transform_inputs(tj_emitter *e, const block *b)
{
    const tj_contraction *c = b->c;
    int lanes = tj_power_below(tj_min(c->depth, tj_lanes(e->machine, c->operand)));
    TJ_FOR_RANGE(e, patch, v_index(e, 0), v_times(e, row_tiles(e, b), c->tile_rows)) {
        LLVMValueRef corner =
            patch_corner(e, b, v_at_most(e, v_plus(e, b->first, patch.index), b->patches - 1));
        LLVMValueRef row = v_at(e, c->operand, b->inputs, v_times(e, patch.index, c->depth));
        TJ_FOR(e, channels, tj_ceil_div(c->depth, lanes)) {
            LLVMValueRef first = v_piece(e, channels.index, lanes, c->depth),
                         target = v_at(e, c->operand, row, first);
            square points = {0};
            transform(e, b, true, v_at(e, c->operand, corner, first), lanes, points);
            for (int i = 0; i < b->side * b->side; i++)
                v_store(e, points[i / b->side][i % b->side],
                        v_at_k(e, c->operand, target, i * b->input_plane));
        }
    }
}

static void multiply_points(tj_emitter *e, const block *b)
{
    const tj_contraction *c = b->c;
    int64_t point_size = c->depth * c->tile_columns, groups = c->depth / c->group;
    tj_tile tile = {
        .row_count = (int)c->tile_rows, .taps = &(tj_layout){0}, .weight_step = c->tile_columns * c->group};
    tile.fetch_step = tj_min(tj_ceil_div(4 * c->tile_columns * c->tile_rows, b->w->block), 64);
    LLVMValueRef weights = v_address(e, c->weights.buffer, 0), tiles = row_tiles(e, b);
    weights = v_at(e, c->operand, weights, v_times(e, b->panel, b->side * b->side * point_size));
    TJ_FOR(e, point, b->side * b->side) {
        tile.weights = v_at(e, c->operand, weights, v_times(e, point.index, point_size));
        LLVMValueRef inputs = v_at(e, c->operand, b->inputs, v_times(e, point.index, b->input_plane));
        LLVMValueRef products =
            v_at(e, tj_tile_type(c), b->products, v_times(e, point.index, b->product_plane));
        LLVMValueRef next = v_at_k(e, c->operand, tile.weights, point_size);
        TJ_FOR_RANGE(e, row_tile, v_index(e, 0), tiles) {
            LLVMValueRef first =
                v_at(e, c->operand, inputs, v_times(e, row_tile.index, c->tile_rows * c->depth));
            for (int row = 0; row < c->tile_rows; row++)
                tile.rows[row] = v_at_k(e, c->operand, first, row * c->depth);
            LLVMValueRef sums = v_at(e, tj_tile_type(c), products,
                                     v_times(e, row_tile.index, c->tile_rows * c->tile_columns));
            tile.fetch = v_at(e, TJ_INT8, next, v_times(e, row_tile.index, groups * tile.fetch_step));
            tj_set_down(e, tj_emit_tile(e, &tile), sums);
        }
    }
}

/* The transforms smear an infinity or NaN over the patch, and can overflow where the sums do not. Such a
 * patch is summed again directly. */
static void sum_directly(tj_emitter *e, const block *b, LLVMValueRef first_column, LLVMValueRef results,
                         int lanes)
{
    const tj_contraction *c = b->c;
    const tj_view *plain = &b->w->plain_weights;
    LLVMValueRef corner = patch_corner(e, b, b->patch),
                 weights = v_address(e, plain->buffer, plain->layout.offset);
    tj_layout outputs = {0}, taps = {0};
    for (int64_t step = b->side; step > 0; step /= b->side) {
        tj_layout_push(&outputs, b->outputs, tj_layout_at(&c->taps, step));
        tj_layout_push(&taps, 3, tj_layout_at(&c->taps, step));
    }
    tj_layout_push(&taps, c->depth, 1);
    TJ_FOR(e, output, b->outputs * b->outputs) {
        LLVMValueRef window = v_at(e, TJ_FP32, corner, v_offset(e, &outputs, output.index));
        LLVMValueRef row = v_at(e, TJ_FP32, results, v_times(e, output.index, c->tile_columns));
        TJ_FOR(e, lane, lanes) {
            LLVMValueRef column = v_at_most(e, v_plus(e, first_column, lane.index), c->columns - 1);
            LLVMValueRef own = v_at(e, TJ_FP32, weights, v_times(e, column, 9 * c->depth));
            tj_var sum = tj_var_new(e, LLVMConstNull(v_type(e, TJ_FP32, 1)), "sum");
            TJ_FOR(e, term, 9 * c->depth) {
                LLVMValueRef input =
                    v_load(e, TJ_FP32, 1, v_at(e, TJ_FP32, window, v_offset(e, &taps, term.index)));
                LLVMValueRef weight = v_load(e, TJ_FP32, 1, v_at(e, TJ_FP32, own, term.index));
                tj_var_set(e, sum, v_mul_add(e, input, weight, tj_var_get(e, sum)));
            }
            LLVMValueRef total = tj_var_get(e, sum);
            v_store(e, total, v_at(e, TJ_FP32, row, lane.index));
        }
    }
}

/* Integer sums are exact multiples of the divisor, modulo 2^32. Floats had it taken out of their weights. */
static LLVMValueRef divide(tj_emitter *e, LLVMValueRef sum, int divisor)
{
    int twos = __builtin_ctz((unsigned)divisor);
    uint32_t odd = (uint32_t)divisor >> twos, inverse = odd;
    while (odd * inverse != 1) /* Newton's method doubles the correct bits each time */
        inverse *= 2 - odd * inverse;
    return v_binary(e, TJ_PRIM_SHR, add_multiple(e, TJ_INT32, NULL, sum, (int)inverse), v_like(sum, twos));
}

static void transform_sums(tj_emitter *e, const block *b, LLVMValueRef products)
{
    const tj_contraction *c = b->c;
    tj_type type = tj_tile_type(c);
    int lanes = tj_lanes(e->machine, type);
    TJ_FOR(e, vector, c->tile_columns / lanes) {
        LLVMValueRef first = v_times(e, vector.index, lanes), results = v_at(e, type, b->results, first),
                     all = NULL;
        square sums = {0};
        transform(e, b, false, v_at(e, type, products, first), lanes, sums);
        for (int i = 0; i < b->outputs * b->outputs; i++) {
            LLVMValueRef sum = sums[i / b->outputs][i % b->outputs];
            if (type == TJ_FP32)
                all = add_multiple(e, type, all, sum, 1);
            else
                sum = divide(e, sum, b->w->transforms->divisor);
            v_store(e, sum, v_at_k(e, type, results, i * c->tile_columns));
        }
        if (!all)
            continue;
        TJ_IF_RARELY(e, not_finite, v_any_not_finite(e, all)) {
            sum_directly(e, b, v_plus(e, v_times(e, b->panel, c->tile_columns), first), results, lanes);
        }
    }
}

/* How many of a patch's outputs along an axis lie inside the image. */
static LLVMValueRef inside(tj_emitter *e, const block *b, LLVMValueRef first, int64_t size)
{
    if (size % b->outputs == 0)
        return v_index(e, b->outputs);
    return v_at_most(e, v_binary(e, TJ_PRIM_SUB, v_index(e, size), first), b->outputs);
}

static void finish_patch(tj_emitter *e, void *context, int64_t columns)
{
    const block *b = context;
    int64_t height = b->w->height, width = b->w->width;
    LLVMValueRef image = b->patch,
                 left = v_times(e, v_digit(e, &image, tj_ceil_div(width, b->outputs)), b->outputs);
    LLVMValueRef top = v_times(e, v_digit(e, &image, tj_ceil_div(height, b->outputs)), b->outputs);
    LLVMValueRef corner = v_plus(e, v_times(e, v_plus(e, v_times(e, image, height), top), width), left);
    TJ_FOR_RANGE(e, y, v_index(e, 0), inside(e, b, top, height)) {
        TJ_FOR_RANGE(e, x, v_index(e, 0), inside(e, b, left, width)) {
            LLVMValueRef row = v_plus(e, v_plus(e, corner, v_times(e, y.index, width)), x.index);
            LLVMValueRef own =
                v_times(e, v_plus(e, v_times(e, y.index, b->outputs), x.index), b->c->tile_columns);
            tj_emit_epilogue(e, (tj_spot){v_index(e, 0), row, b->panel}, 1, 1, columns,
                             (tj_sums){v_at(e, tj_tile_type(b->c), b->results, own)});
        }
    }
}

static block lay_out_scratch(tj_emitter *e)
{
    const tj_contraction *c = e->kernel->contraction;
    const tj_winograd *w = c->winograd;
    block b = {c, w, w->transforms->points, w->transforms->outputs, tj_layout_count(&c->input.layout)};
    /* An odd number of cache lines apart, so that a patch's points do not compete for one set. */
    int64_t line = 64, size = (int64_t)tj_type_size(c->operand), points = b.side * b.side;
    b.input_plane = (tj_ceil_div(w->block * c->depth * size, line) | 1) * line / size;
    b.product_plane = (tj_ceil_div(w->block * c->tile_columns * 4, line) | 1) * line / 4;
    b.inputs = v_scratch(e, points * b.input_plane * size, "transformed");
    b.products = v_scratch(e, points * b.product_plane * 4, "products");
    b.results = v_scratch(e, b.outputs * b.outputs * c->tile_columns * 4, "results");
    return b;
}

void tj_emit_winograd(tj_emitter *e)
{
    block b = lay_out_scratch(e);
    int64_t panels = tj_ceil_div(b.c->columns, b.c->tile_columns);
    LLVMValueRef memo = v_at_k(e, TJ_INT8, e->worker, offsetof(tj_worker, memo));
    e->tasks = tj_ceil_div(b.patches, b.w->block) * panels;
    TJ_FOR_RANGE(e, task, e->begin, e->end) {
        LLVMValueRef number = task.index;
        b.panel = v_named(v_digit(e, &number, panels), "panel");
        b.first = v_named(v_times(e, number, b.w->block), "first_patch");
        b.count = v_at_most(e, v_binary(e, TJ_PRIM_SUB, v_index(e, b.patches), b.first), b.w->block);
        TJ_IF(e, new_block, LLVMBuildICmp(e->builder, LLVMIntNE, v_load(e, TJ_INT64, 1, memo), number, "")) {
            v_store(e, number, memo);
            transform_inputs(e, &b);
        }
        multiply_points(e, &b);
        TJ_FOR_RANGE(e, patch, v_index(e, 0), b.count) {
            b.patch = v_plus(e, b.first, patch.index);
            transform_sums(
                e, &b, v_at(e, tj_tile_type(b.c), b.products, v_times(e, patch.index, b.c->tile_columns)));
            tj_emit_panel(e, b.panel, finish_patch, &b);
        }
    }
}
