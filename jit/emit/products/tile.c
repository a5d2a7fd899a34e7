/* A tile of sums lives in registers while the whole depth goes by. */
#include "jit/emit/products/tile.h"

tj_type tj_tile_type(const tj_contraction *c)
{
    return tj_is_real(c->operand) ? c->operand : TJ_INT32;
}

typedef struct registers {
    int lanes, vectors, rows;
    LLVMValueRef sums[TJ_MAX_TILE_ROWS][TJ_MAX_TILE_VECTORS];
    tj_var carried[TJ_MAX_TILE_ROWS][TJ_MAX_TILE_VECTORS]; /* from one turn of the loop to the next */
} registers;

static void take_sums(tj_emitter *e, registers *r)
{
    for (int row = 0; row < r->rows; row++)
        for (int v = 0; v < r->vectors; v++)
            r->sums[row][v] = tj_var_get(e, r->carried[row][v]);
}

static void carry_sums(tj_emitter *e, const registers *r)
{
    for (int row = 0; row < r->rows; row++)
        for (int v = 0; v < r->vectors; v++)
            tj_var_set(e, r->carried[row][v], r->sums[row][v]);
}

static void prefetch(tj_emitter *e, LLVMValueRef address)
{
    constexpr int READ = 0;
    constexpr int INTO_L2 = 2;
    constexpr int DATA = 1;
    LLVMTypeRef type = LLVMTypeOf(address);
    LLVMValueRef arguments[] = {address, v_const(e, TJ_INT32, (tj_scalar){READ}),
                                v_const(e, TJ_INT32, (tj_scalar){INTO_L2}),
                                v_const(e, TJ_INT32, (tj_scalar){DATA})};
    v_call(e, "llvm.prefetch", &type, 1, arguments, TJ_COUNT(arguments));
}

/* Turn `turn` of `turns` takes its share. */
static void fetch_ahead(tj_emitter *e, const tj_tile *tile, LLVMValueRef turn, int64_t turns)
{
    int64_t share = tj_ceil_div(tile->fetch_bytes, turns);
    for (int64_t ahead = 0; ahead < share; ahead += TJ_CACHE_LINE)
        prefetch(e, v_at(e, TJ_INT8, tile->fetch, v_plus_k(e, v_times(e, turn, share), ahead)));
}

static LLVMValueRef lengthen(tj_emitter *e, LLVMValueRef weights, tj_type from, tj_type to)
{
    if (from == TJ_INT8) {
        LLVMValueRef bytes = v_recast(e, weights, from);
        return v_recast(e, LLVMBuildSExt(e->builder, bytes, v_type_like(e, to, bytes), ""), TJ_INT32);
    }
    if (from == TJ_INT16)
        return LLVMBuildSIToFP(e->builder, weights, v_type_like(e, to, weights), "");
    if (from == TJ_FP16)
        return tj_emit_prim(e, &(tj_node){TJ_PRIM_FROM_HALF, to}, (LLVMValueRef[TJ_MAX_OPERANDS]){weights});
    return v_recast(e, v_raised(e, weights), to);
}

static void load_weights(tj_emitter *e, const registers *r, LLVMValueRef weights, LLVMValueRef *columns)
{
    const tj_contraction *c = e->kernel->contraction;
    tj_type type = c->shortened ? TJ_INT16 : tj_tile_type(c);
    for (int v = 0; v < r->vectors; v++) {
        columns[v] = v_named(v_load(e, type, r->lanes, v_at_k(e, type, weights, v * r->lanes)), "weights");
        columns[v] = c->shortened ? lengthen(e, columns[v], c->shortened, c->operand) : columns[v];
    }
}

/* A row's group, repeated across a vector. */
static LLVMValueRef load_input(tj_emitter *e, const registers *r, LLVMValueRef row, LLVMValueRef offset)
{
    const tj_contraction *c = e->kernel->contraction;
    LLVMValueRef group = v_load(e, tj_tile_type(c), (int)c->ways, v_at(e, c->operand, row, offset));
    int64_t picks[TJ_MAX_LANES] = {};
    for (int i = 0; i < r->lanes; i++)
        picks[i] = i % c->ways;
    return v_named(v_pick(e, group, picks, r->lanes), "input");
}

/* One group of the depth: each row's, broadcast, times each vector of weights. */
static void multiply_lanes(tj_emitter *e, const tj_tile *tile, registers *r, LLVMValueRef input_offset,
                           LLVMValueRef weights)
{
    LLVMValueRef columns[TJ_MAX_TILE_VECTORS];
    load_weights(e, r, weights, columns);
    for (int row = 0; row < r->rows; row++) {
        LLVMValueRef input = load_input(e, r, tile->rows[row], input_offset);
        for (int v = 0; v < r->vectors; v++)
            r->sums[row][v] = v_dot(e, e->kernel->contraction->operand, r->sums[row][v], input, columns[v]);
    }
}

/* A group from each third of the depth: the first two as (x1 + w2)(x2 + w1), the last as usual. */
static void multiply_pairs(tj_emitter *e, const tj_tile *tile, registers *r, LLVMValueRef input_offset,
                           LLVMValueRef weights)
{
    const tj_contraction *c = e->kernel->contraction;
    LLVMValueRef columns[2][TJ_MAX_TILE_VECTORS], inputs[2], factors[2];
    int64_t apart = tj_third(c) * c->group;
    for (int i = 0; i < 2; i++)
        load_weights(e, r, v_at_k(e, c->operand, weights, i * tile->weight_step), columns[i]);
    for (int row = 0; row < r->rows; row++) {
        for (int i = 0; i < 2; i++)
            inputs[i] = load_input(e, r, v_at_k(e, c->operand, tile->rows[row], i * apart), input_offset);
        for (int v = 0; v < r->vectors; v++) {
            for (int i = 0; i < 2; i++) {
                LLVMValueRef input = v_recast(e, inputs[i], c->operand);
                LLVMValueRef sum =
                    v_binary(e, TJ_PRIM_ADD, input, v_recast(e, columns[1 - i][v], c->operand));
                factors[i] = v_recast(e, sum, tj_tile_type(c));
            }
            r->sums[row][v] = v_dot(e, c->operand, r->sums[row][v], factors[0], factors[1]);
        }
    }
    input_offset = v_plus_k(e, input_offset, c->depth - apart);
    multiply_lanes(e, tile, r, input_offset, v_at_k(e, c->operand, weights, 2 * tile->weight_step));
}

/* With a matrix instruction. sums[row + h][v] holds 2x2 sums: of this row and the next, and of half
 * h of vector v's columns. */
static void multiply_matrices(tj_emitter *e, const tj_tile *tile, registers *r, LLVMValueRef input_offset,
                              LLVMValueRef weights)
{
    constexpr int BYTES = 16;
    const tj_contraction *c = e->kernel->contraction;
    LLVMTypeRef types[] = {v_type(e, TJ_INT32, r->lanes), v_type(e, TJ_INT8, BYTES)};
    LLVMValueRef columns[2 * TJ_MAX_TILE_VECTORS], halves[2];
    for (int i = 0; i < 2 * r->vectors; i++)
        columns[i] = v_named(v_load(e, TJ_INT8, BYTES, v_at_k(e, TJ_INT8, weights, i * BYTES)), "weights");
    for (int row = 0; row < c->tile_rows; row += 2) {
        for (int h = 0; h < 2; h++)
            halves[h] = v_load(e, TJ_INT8, BYTES / 2,
                               v_at(e, TJ_INT8, tile->rows[tj_min(row + h, c->tile_rows - 1)], input_offset));
        LLVMValueRef input = v_named(v_concat(e, halves, 2), "input");
        for (int i = 0; i < 2 * r->vectors; i++) {
            LLVMValueRef *sums = &r->sums[row + i % 2][i / 2], in[] = {*sums, input, columns[i]};
            *sums = v_call(e, "llvm.aarch64.neon.smmla", types, TJ_COUNT(types), in, TJ_COUNT(in));
        }
    }
}

static LLVMValueRef row_of_pair(tj_emitter *e, const registers *r, int row, int v)
{
    static const int64_t picks[2][4] = {{0, 1, 4, 5}, {2, 3, 6, 7}};
    LLVMValueRef halves[] = {r->sums[row / 2 * 2][v], r->sums[row / 2 * 2 + 1][v]};
    return v_pick(e, v_concat(e, halves, 2), picks[row % 2], r->lanes);
}

static void (*const multipliers[])(tj_emitter *, const tj_tile *, registers *, LLVMValueRef, LLVMValueRef) = {
    [TJ_BY_LANES] = multiply_lanes, [TJ_BY_MATRIX] = multiply_matrices, [TJ_BY_PAIRS] = multiply_pairs};

/* A small tile does too little in a turn to hide the loop round it; a large one would spill. Without
 * optimisation the sums also go through memory between turns, which is worth more code the more work there
 * is. */
static int64_t groups_in_turn(const tj_emitter *e, const registers *r, int64_t groups)
{
    constexpr int WORTH_A_GROUP = 1 << 21;
    constexpr int MOST = 4;
    int64_t count = e->hot ? 1 + (2 * r->rows * r->vectors <= e->machine->registers)
                           : tj_clamp((int64_t)tj_kernel_work(e->kernel) / WORTH_A_GROUP, 1, MOST);
    while (groups % count)
        count--;
    return count;
}

static void multiply_all(tj_emitter *e, const tj_tile *tile, registers *r)
{
    const tj_contraction *c = e->kernel->contraction;
    bool paired = c->multiplier == TJ_BY_PAIRS;
    int64_t groups = paired ? tj_third(c) : c->depth / c->group, at_once = paired ? 3 : 1;
    int64_t unroll = paired ? 1 : groups_in_turn(e, r, groups);
    TJ_FOR(e, tap, tj_layout_count(tile->taps)) {
        LLVMValueRef tap_offset = v_offset(e, tile->taps, tap.index), before = v_times(e, tap.index, groups);
        TJ_FOR(e, depth, groups / unroll) {
            take_sums(e, r);
            LLVMValueRef turn = v_plus(e, v_times(e, tap.index, groups / unroll), depth.index);
            fetch_ahead(e, tile, turn, tj_layout_count(tile->taps) * groups / unroll);
            for (int64_t i = 0; i < unroll; i++) {
                LLVMValueRef group = v_plus_k(e, v_times(e, depth.index, unroll), i),
                             done = v_times(e, v_plus(e, before, group), at_once);
                LLVMValueRef weights =
                    v_at(e, c->weights.buffer->type, tile->weights, v_times(e, done, tile->weight_step));
                multipliers[c->multiplier](e, tile, r, v_plus(e, tap_offset, v_times(e, group, c->group)),
                                           weights);
            }
            carry_sums(e, r);
        }
    }
}

LLVMValueRef v_join_ways(tj_emitter *e, tj_prim prim, LLVMValueRef values, int64_t ways)
{
    for (; ways > 1; ways /= 2) {
        LLVMValueRef even = v_slice(e, values, 0, 2, v_lanes(values) / 2);
        values = v_binary(e, prim, even, v_slice(e, values, 1, 2, v_lanes(even)));
    }
    return values;
}

static tj_sums in_order(tj_emitter *e, const registers *r)
{
    const tj_contraction *c = e->kernel->contraction;
    int count = (int)c->tile_rows * r->vectors, ways = (int)c->ways;
    tj_sums sums = {.registers = TJ_NEW(&e->arena, LLVMValueRef, count)};
    for (int i = 0; i < count; i++) {
        int row = i / r->vectors, v = i % r->vectors;
        sums.registers[i] = c->multiplier == TJ_BY_MATRIX ? row_of_pair(e, r, row, v) : r->sums[row][v];
    }
    for (int i = 0; i < count; i += ways)
        sums.registers[sums.count++] =
            v_join_ways(e, TJ_PRIM_ADD, v_concat(e, sums.registers + i, (int)tj_min(ways, count - i)), ways);
    return sums;
}

void tj_set_down(tj_emitter *e, tj_sums sums, LLVMValueRef memory)
{
    tj_type type = tj_tile_type(e->kernel->contraction);
    for (int i = 0; i < sums.count; i++)
        v_store(e, sums.registers[i], v_at_k(e, type, memory, i * tj_lanes(e->machine, type)));
}

static void start_sums(tj_emitter *e, const tj_tile *tile, registers *r)
{
    tj_type type = tj_tile_type(e->kernel->contraction);
    LLVMValueRef columns[TJ_MAX_TILE_VECTORS], sum = LLVMConstNull(v_type(e, type, r->lanes));
    if (tile->column_terms)
        load_weights(e, r, tile->column_terms, columns);
    for (int row = 0; row < r->rows; row++) {
        for (int v = 0; v < r->vectors; v++) {
            if (tile->column_terms) {
                LLVMValueRef own =
                    v_load(e, type, 1, v_at_k(e, type, tile->row_terms, row * tile->term_step));
                sum = v_binary(e, TJ_PRIM_SUB, columns[v], v_spread(e, own, r->lanes));
            }
            r->carried[row][v] = tj_var_new(e, sum, "sum");
        }
    }
}

tj_sums tj_emit_tile(tj_emitter *e, const tj_tile *tile)
{
    const tj_contraction *c = e->kernel->contraction;
    tj_type type = tj_tile_type(c);
    registers r = {tj_lanes(e->machine, type), (int)(c->tile_columns * c->ways) / tj_lanes(e->machine, type)};
    r.rows = (int)tj_round_up(c->tile_rows, c->multiplier == TJ_BY_MATRIX ? 2 : 1);
    start_sums(e, tile, &r);
    multiply_all(e, tile, &r);
    take_sums(e, &r);
    return in_order(e, &r);
}
