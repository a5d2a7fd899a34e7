/* Cuts a map's index into axes, and chooses the box that its vectors cover. The box has one of four shapes:
 * a tile to transpose, several rows to reduce, several rows end to end, or simply the innermost elements. */
#include "jit/emit/box.h"

constexpr int PAGE = 4096;
constexpr int CACHE_WAYS = 8;
constexpr int ALIASING_STEP = 512;
/* Elements that pay for more code; and nodes whose latency it takes four registers to hide. */
constexpr int MANY = 1 << 18;
constexpr int LONG_CHAIN = 16;

/* ---- Axes ---- */

/* Splits the axis that holds `step`, if it can be split there. */
static void cut(tj_box *box, int64_t step)
{
    for (int i = 0; i < box->rank; i++) {
        tj_axis *axis = &box->axes[i];
        int64_t top = axis->step * axis->size;
        if (step <= axis->step || step >= top || top % step || step % axis->step)
            continue;
        axis->size = step / axis->step;
        memmove(axis + 1, axis, (size_t)(box->rank++ - i) * sizeof *axis);
        *axis = (tj_axis){.step = step, .size = top / step, .extent = 1};
        return;
    }
}

/* Wherever the layout changes its stride. */
static void cut_at_modes(tj_box *box, const tj_layout *layout)
{
    int64_t step = 1;
    for (int64_t i = layout->rank - 1; i > 0; i--) {
        step *= layout->modes[i].size;
        cut(box, step);
    }
}

void tj_cut_axes(const tj_kernel *kernel, tj_box *box)
{
    *box = (tj_box){.rank = 1, .axes = {{.step = 1, .size = kernel->count, .extent = 1}}};
    cut(box, kernel->reduce_step);
    cut(box, kernel->reduce_step * kernel->reduce_size);
    cut(box, kernel->slide_step);
    cut(box, kernel->slide_step * kernel->slide_size);
    for (size_t i = 0; i < kernel->store_count; i++)
        cut_at_modes(box, kernel->stores[i].layout);
    for (size_t i = 0; i < kernel->node_count; i++)
        if (kernel->nodes[i]->layout)
            cut_at_modes(box, kernel->nodes[i]->layout);
}

bool tj_is_reduced(const tj_kernel *kernel, const tj_axis *axis)
{
    return axis->step >= kernel->reduce_step && axis->step < kernel->reduce_step * kernel->reduce_size;
}

/* ---- What the extents depend on ---- */

typedef struct survey {
    const tj_layout **layouts;
    size_t layout_count;
    int64_t narrowest, widest; /* sizes of the elements that fill vectors: in memory, and in arithmetic */
    int64_t native;            /* the lanes of one register, for the wider of those */
    bool looks_up, dots;
} survey;

static int64_t stride_along(const tj_layout *layout, const tj_axis *axis)
{
    tj_layout part = tj_layout_part(layout, axis->step, axis->size);
    int64_t stride = tj_layout_inner(&part).stride;
    return stride < 0 ? -stride : stride;
}

/* Only vectors count. What is the same all along a long inner axis is a scalar, and what is folded is seldom
 * computed. */
static void survey_sizes(tj_emitter *e, survey *s, const tj_axis *inner)
{
    const tj_kernel *kernel = e->kernel;
    bool *varies = TJ_NEW(&e->arena, bool, kernel->node_count + 1);
    bool is_long = inner->size >= tj_lanes(e->machine, TJ_INT32);
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        varies[node->id] = !is_long || (node->layout && stride_along(node->layout, inner));
        for (int j = 0; j < tj_operand_count(node) && !tj_folds(node); j++)
            varies[node->id] |= varies[node->operands[j]->id];
        if (!varies[node->id] || node->domain)
            continue;
        int64_t size = (int64_t)tj_type_size(node->type);
        if (node->buffer)
            s->narrowest = tj_min(s->narrowest, size);
        s->widest = tj_max(s->widest, size);
    }
    s->native = e->machine->vector_bytes / tj_max(s->widest, s->narrowest);
}

static survey take_survey(tj_emitter *e, const tj_axis *inner)
{
    const tj_kernel *kernel = e->kernel;
    survey s = {.narrowest = 4, .widest = 1};
    for (size_t i = 0; i < kernel->store_count; i++) {
        const tj_store *store = &kernel->stores[i];
        TJ_PUSH(&e->arena, s.layouts, s.layout_count, store->layout);
        s.narrowest = tj_min(s.narrowest, (int64_t)tj_type_size(store->buffer->type));
        s.looks_up |= store->offset != nullptr;
    }
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        if (node->layout)
            TJ_PUSH(&e->arena, s.layouts, s.layout_count, node->layout);
        s.dots |= node->prim == TJ_PRIM_DOT;
        s.looks_up |= node->prim == TJ_PRIM_LOOKUP && !tj_is_byte_table(node);
    }
    survey_sizes(e, &s, inner);
    return s;
}

/* The power of two from `most` down to `least` that covers `size` best. A narrower must save an eighth. */
static int64_t best_extent(int64_t size, int64_t most, int64_t least)
{
    int64_t best = tj_power_below(tj_min(size, most));
    for (int64_t extent = best / 2; extent >= tj_max(least, 1); extent /= 2)
        if (tj_round_up(size, extent) * 9 <= tj_round_up(size, best) * 8)
            best = extent;
    return best;
}

/* ---- A tile with one side dense for the loads and one for the stores, transposed in registers ---- */

/* An outer axis along which some layout is dense although it jumps along the inner one; or -1. */
static int crossing_axis(const survey *s, const tj_box *box)
{
    for (size_t i = 0; i < s->layout_count; i++) {
        if (stride_along(s->layouts[i], &box->axes[box->rank - 1]) <= 1)
            continue;
        for (int j = 0; j < box->rank - 1; j++)
            if (stride_along(s->layouts[i], &box->axes[j]) == 1)
                return j;
    }
    return -1;
}

static int64_t tile_lanes(const tj_emitter *e, const survey *s)
{
    constexpr int MOST_LANES = 256;
    constexpr int FEW_NODES = 8;
    if (!e->hot)
        return s->native;
    int64_t registers = e->kernel->node_count <= FEW_NODES ? e->machine->registers / 2 : 4;
    return tj_min(registers * s->native, MOST_LANES);
}

/* A square of `lanes` if the axes are long enough; otherwise the longer makes up for the shorter. */
static void shape_tile(tj_axis *inner, tj_axis *crossing, int64_t lanes)
{
    constexpr int SHORT_SIDE = 8;
    constexpr int LONGEST_SIDE = 64;
    tj_axis *shorter = inner->size < crossing->size ? inner : crossing;
    tj_axis *longer = shorter == inner ? crossing : inner;
    int64_t side = 1 << (__builtin_ctzll((uint64_t)lanes) / 2);
    bool whole = shorter->size < tj_min(side, SHORT_SIDE);
    shorter->extent = whole ? shorter->size : best_extent(shorter->size, side, side / 2);
    /* A very short inner axis is lengthened by the one before it, or each store would be a few bytes. */
    tj_axis *before = inner - 1;
    if (shorter == inner && before != crossing && inner->size < side / 2) {
        before->extent = best_extent(before->size, side / tj_power_above(inner->size), 1);
        lanes /= before->extent;
    }
    int64_t most = tj_min(lanes / tj_power_above(shorter->extent), LONGEST_SIDE);
    longer->extent = best_extent(longer->size, most, most / 2);
    /* Rows a large power of two apart share a set of the cache; too many evict each other half written. */
    if (crossing->step % ALIASING_STEP == 0 && inner->extent <= CACHE_WAYS)
        crossing->extent = tj_min(crossing->extent, CACHE_WAYS);
}

/* Tiles that share a line of what they load get a loop of their own inside all others, unless that would
 * leave so many rows half written that they evict each other. */
static void finish_lines(tj_box *box, int crossing, int64_t element_bytes)
{
    tj_axis side = box->axes[crossing];
    int64_t line = TJ_CACHE_LINE / element_bytes;
    int64_t stride = side.step * element_bytes, alignment = stride & -stride;
    bool share_lines =
        side.extent > 1 && side.extent < line && line % side.extent == 0 && side.size % line == 0;
    if (!share_lines || line * tj_min(alignment, PAGE) > CACHE_WAYS * PAGE)
        return;
    /* The axis becomes [lines, tiles in a line, one tile]; a single line needs no axis. */
    cut(box, side.step * line);
    cut(box, side.step * side.extent);
    int i = side.size > line ? crossing + 1 : crossing;
    tj_axis tiles = box->axes[i];
    memmove(&box->axes[i], &box->axes[i + 1], (size_t)(box->rank - 1 - i) * sizeof tiles);
    box->axes[box->rank - 1] = tiles;
}

static bool take_tile(const tj_emitter *e, const survey *s, tj_box *box)
{
    if (e->kernel->reduce_size || e->kernel->slide_size || s->looks_up)
        return false;
    int crossing = crossing_axis(s, box);
    if (crossing < 0)
        return false;
    shape_tile(&box->axes[box->rank - 1], &box->axes[crossing], tile_lanes(e, s));
    finish_lines(box, crossing, s->narrowest);
    return true;
}

/* ---- Several rows ---- */

/* Folding a row's lanes, and whatever is then worked out from the result, is one long chain. Where rows are
 * short it would take most of the time, so several rows share it. */
static bool take_reduced_rows(const tj_emitter *e, const survey *s, tj_box *box)
{
    constexpr int FEWEST_ROWS = 4;
    constexpr int MOST_ROWS = 16;
    constexpr int SHORT_ROW = 64; /* registers */
    constexpr int ALL_ROWS = 32;  /* registers */
    const tj_kernel *kernel = e->kernel;
    if (!e->hot || !kernel->reduce_size || kernel->reduce_step != 1 || box->rank < 2)
        return false;
    tj_axis *row = &box->axes[box->rank - 1], *outer = row - 1;
    int64_t lanes = e->machine->vector_bytes / s->widest;
    int64_t least = tj_min(lanes, tj_lanes(e->machine, TJ_INT32));
    if (row->size != kernel->reduce_size || row->size < least || row->size > SHORT_ROW * lanes ||
        outer->size < FEWEST_ROWS)
        return false;
    row->extent = tj_power_below(tj_min(row->size, lanes));
    int64_t rows = FEWEST_ROWS;
    if (kernel->count >= MANY)
        rows = tj_clamp(ALL_ROWS * row->extent / kernel->reduce_size, FEWEST_ROWS, MOST_ROWS);
    int64_t most_lanes = row->extent > least ? 128 : 256; /* LLVM is slow to shuffle many narrow lanes */
    outer->extent = tj_power_below(tj_min(tj_min(rows, outer->size), most_lanes / row->extent));
    return true;
}

/* Whether a layout runs on from each row to the next, or else is one row that is the same for all, which can
 * be shuffled outside the loops. */
static bool joins_rows(const tj_layout *layout, int64_t rows, int64_t row_size)
{
    tj_layout part = tj_layout_part(layout, 1, rows * row_size), distinct = tj_layout_squeeze(layout);
    if (!tj_layout_valid(&part))
        return false;
    return part.rank <= 1 ||
           (part.rank == 2 && !part.modes[0].stride && tj_layout_count(&distinct) == row_size);
}

/* As many as end with a register, if there is room for them; otherwise as many as four registers hold. */
static int64_t rows_to_join(const tj_kernel *kernel, int64_t row_size, int64_t native)
{
    int64_t rows = 1, registers = kernel->node_count <= 2 * LONG_CHAIN ? 12 : 4;
    while (rows * row_size % native)
        rows *= 2;
    return rows * row_size <= tj_min(registers * native, TJ_MAX_LANES) ? rows : 4 * native / row_size;
}

/* An inner axis of a register or two and a bit wastes fewer lanes if several rows of it lie end to end. */
static bool take_joined_rows(const tj_emitter *e, const survey *s, tj_box *box)
{
    constexpr int WORTH_SHUFFLES = 8192;
    const tj_kernel *kernel = e->kernel;
    if (!e->hot || kernel->count < WORTH_SHUFFLES || kernel->reduce_size || kernel->slide_size ||
        s->looks_up || box->rank < 2)
        return false;
    tj_axis *row = &box->axes[box->rank - 1], *outer = row - 1;
    int64_t lanes_alone = tj_round_up(row->size, s->native);
    bool wastes_a_quarter = row->size > s->native && 4 * row->size <= 3 * lanes_alone;
    if (!wastes_a_quarter)
        return false;
    for (size_t i = 0; i < s->layout_count; i++)
        if (!joins_rows(s->layouts[i], outer->size, row->size))
            return false;
    int64_t rows = tj_min(rows_to_join(kernel, row->size, s->native), outer->size);
    if (rows < 2 || tj_round_up(rows * row->size, s->native) >= rows * lanes_alone)
        return false;
    row->extent = row->size;
    outer->extent = rows;
    return true;
}

/* ---- The innermost elements ---- */

static int64_t lanes_wanted(const tj_emitter *e, const survey *s, int64_t inner_size)
{
    const tj_kernel *kernel = e->kernel;
    int64_t native = s->native, narrow_register = e->machine->vector_bytes / s->narrowest;
    if (!e->hot)
        return native;
    /* Going down long columns, a short visit to each row would waste what the CPU prefetches of it. */
    bool long_columns = kernel->reduce_step * (kernel->count >= MANY ? s->widest : 1) >= ALIASING_STEP;
    if (long_columns && kernel->node_count <= LONG_CHAIN)
        return tj_min(e->machine->registers / 4 * native, TJ_MAX_LANES);
    /* Registers are better spent on neighbouring windows, unless those lie in the box or it would be half
     * empty. */
    if (kernel->slide_size) {
        bool widens = s->narrowest == 1 || s->dots || kernel->slide_step < native;
        return widens ? tj_min(narrow_register, 2 * native) : native;
    }
    if (!kernel->reduce_size && kernel->count >= MANY && kernel->node_count >= LONG_CHAIN)
        return 4 * native;
    /* One stream, or narrow ones, flow from the far caches faster in long bursts; two wide ones do not. */
    bool streams = kernel->count * s->narrowest >= e->machine->l2_bytes && inner_size >= 4 * native;
    if (!kernel->reduce_size && streams && (s->layout_count <= 2 || s->widest < 4 || s->looks_up))
        return 8 * native;
    /* A whole register of the narrowest type, within four of the widest; two at least, to hide latency. */
    return tj_clamp(narrow_register, 2 * native, 4 * native);
}

/* A box of this many lanes takes in no further axis. */
static int64_t lanes_enough(const tj_emitter *e, const survey *s, int64_t inner_size)
{
    constexpr int SHORTEST_LOOKED_UP = 4;
    /* A row that is looked up as one is cheaper than several that must be gathered. */
    if (s->looks_up && inner_size >= SHORTEST_LOOKED_UP)
        return SHORTEST_LOOKED_UP;
    int64_t bytes = e->machine->vector_bytes, enough = tj_min(s->native, tj_lanes(e->machine, TJ_INT32));
    /* A copy has no arithmetic to save by taking narrower boxes. */
    if (e->hot && e->kernel->node_count == 1)
        return tj_min(s->native, inner_size < enough && e->kernel->count >= MANY ? bytes : bytes / 2);
    return enough;
}

/* Takes short inner axes whole, and the next one in part. */
static void take_innermost(const tj_emitter *e, const survey *s, tj_box *box)
{
    int64_t inner_size = box->axes[box->rank - 1].size, taken = 1;
    int64_t wanted = lanes_wanted(e, s, inner_size), enough = lanes_enough(e, s, inner_size);
    for (int i = box->rank - 1; i >= 0 && taken < enough; i--) {
        tj_axis *axis = &box->axes[i];
        int64_t most = tj_max(wanted / tj_power_below(taken), 1);
        int64_t least = tj_min(enough / tj_power_below(taken), most);
        bool whole = axis->size * taken < enough && i > 0;
        axis->extent = whole ? axis->size : best_extent(axis->size, most, least);
        taken *= axis->extent;
        if (axis->extent < axis->size)
            break;
    }
}

void tj_choose_extents(tj_emitter *e, tj_box *box)
{
    survey s = take_survey(e, &box->axes[box->rank - 1]);
    if (!take_tile(e, &s, box) && !take_reduced_rows(e, &s, box) && !take_joined_rows(e, &s, box))
        take_innermost(e, &s, box);
}
