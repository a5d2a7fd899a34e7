/* Cuts a map's index into axes, and chooses the box that its vectors cover. */
#include "jit/emit/box.h"

enum { ALIASING_STEP = 512, CACHE_WAYS = 8 };
/* Elements that pay for more code; and nodes whose latency it takes four registers to hide. */
enum { MANY = 1 << 18, LONG_CHAIN = 16 };

/* What the choice depends on. */
typedef struct survey {
    const tj_layout **layouts;
    size_t layout_count;
    int narrowest, widest; /* sizes of the elements that fill vectors: in memory, and in arithmetic */
    bool looks_up, dots;
} survey;

static survey take_survey(tj_emitter *e)
{
    const tj_kernel *kernel = e->kernel;
    survey s = {.narrowest = 4, .widest = 1};
    for (size_t i = 0; i < kernel->store_count; i++) {
        const tj_store *store = &kernel->stores[i];
        TJ_PUSH(&e->arena, s.layouts, s.layout_count, store->layout);
        s.narrowest = (int)tj_min(s.narrowest, (int64_t)tj_type_size(store->buffer->type));
        s.looks_up |= store->offset != NULL;
    }
    for (size_t i = 0; i < kernel->node_count; i++) {
        const tj_node *node = kernel->nodes[i];
        if (node->layout)
            TJ_PUSH(&e->arena, s.layouts, s.layout_count, node->layout);
        s.dots |= node->prim == TJ_PRIM_DOT;
        s.looks_up |= node->prim == TJ_PRIM_LOOKUP && !tj_is_byte_table(node);
    }
    return s;
}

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
        *axis = (tj_axis){step, top / step, 1};
        return;
    }
}

/* Wherever some layout changes its stride, so that along each axis all of them are linear. */
static void cut_axes(const tj_kernel *kernel, const survey *s, tj_box *box)
{
    *box = (tj_box){1, {{1, kernel->count, 1}}};
    cut(box, kernel->reduce_step);
    cut(box, kernel->reduce_step * kernel->reduce_size);
    cut(box, kernel->slide_step);
    cut(box, kernel->slide_step * kernel->slide_size);
    for (size_t i = 0; i < s->layout_count; i++) {
        int64_t step = 1;
        for (int64_t j = s->layouts[i]->rank - 1; j > 0; j--)
            cut(box, step *= s->layouts[i]->modes[j].size);
    }
}

bool tj_is_reduced(const tj_kernel *kernel, const tj_axis *axis)
{
    return axis->step >= kernel->reduce_step && axis->step < kernel->reduce_step * kernel->reduce_size;
}

/* The power of two from `most` down to `least` that covers `size` best; a narrower one must save an eighth.
 */
static int64_t best_extent(int64_t size, int64_t most, int64_t least)
{
    int64_t best = tj_power_below(tj_min(size, most));
    for (int64_t extent = best / 2; extent >= tj_max(least, 1); extent /= 2)
        if (tj_round_up(size, extent) * 9 <= tj_round_up(size, best) * 8)
            best = extent;
    return best;
}

/* Takes short inner axes whole, and the next one in part, until there are about `lanes`. */
static void fill_lanes(tj_box *box, int64_t lanes, int64_t enough)
{
    int64_t taken = 1;
    for (int i = box->rank - 1; i >= 0 && taken < enough; i--) {
        tj_axis *axis = &box->axes[i];
        int64_t most = tj_max(lanes / tj_power_below(taken), 1);
        bool whole = axis->size * taken < enough && i > 0;
        axis->extent =
            whole ? axis->size : best_extent(axis->size, most, tj_min(enough / tj_power_below(taken), most));
        taken *= axis->extent;
        if (axis->extent < axis->size)
            break;
    }
}

/* An inner axis of a register or two and a bit wastes fewer lanes if several rows of it lie end to end.
 * What does not run on from row to row must be the same for all, so that it is shuffled outside the loops. */
static bool fill_with_rows(const tj_emitter *e, const survey *s, tj_box *box, int64_t native)
{
    enum { WORTH_SHUFFLES = 8192 };
    const tj_kernel *kernel = e->kernel;
    tj_axis *row = &box->axes[box->rank - 1];
    int64_t most = tj_min((kernel->node_count <= 2 * LONG_CHAIN ? 12 : 4) * native, TJ_MAX_LANES);
    bool wasteful = row->size > native && 4 * row->size <= 3 * tj_round_up(row->size, native);
    if (!wasteful || !e->hot || kernel->count < WORTH_SHUFFLES || kernel->reduce_size || kernel->slide_size ||
        box->rank < 2 || s->looks_up)
        return false;
    for (size_t i = 0; i < s->layout_count; i++) {
        tj_layout both = tj_layout_part(s->layouts[i], 1, row->size * row[-1].size);
        tj_layout distinct = tj_layout_squeeze(s->layouts[i]);
        bool repeats = tj_layout_valid(&both) && both.rank == 2 && !both.modes[0].stride &&
                       tj_layout_count(&distinct) == row->size;
        if (!tj_layout_valid(&both) || (both.rank > 1 && !repeats))
            return false;
    }
    int64_t rows = 1;
    while (rows * row->size % native)
        rows *= 2;
    most = rows * row->size <= most ? most : 4 * native;
    while (rows > 1 && rows * row->size > most)
        rows--;
    rows = tj_min(rows, row[-1].size);
    if (rows < 2 || tj_round_up(rows * row->size, native) >= rows * tj_round_up(row->size, native))
        return false;
    row->extent = row->size;
    row[-1].extent = rows;
    return true;
}

static int64_t stride_along(const tj_layout *layout, const tj_axis *axis)
{
    tj_layout part = tj_layout_part(layout, axis->step, axis->size);
    int64_t stride = tj_layout_inner(&part).stride;
    return stride < 0 ? -stride : stride;
}

/* What is the same all along a long inner axis is a scalar, and what is folded is seldom computed. */
static void find_sizes(tj_emitter *e, survey *s, const tj_axis *inner)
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
        s->narrowest = node->buffer ? (int)tj_min(s->narrowest, size) : s->narrowest;
        s->widest = (int)tj_max(s->widest, size);
    }
}

/* An axis outside the box along which some layout is dense although it jumps along the box; or -1. */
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

/* A tile with one side dense for the loads and one for the stores, transposed in registers. */
static void shape_tile(tj_box *box, int crossing, int64_t lanes)
{
    tj_axis *sides[] = {&box->axes[box->rank - 1], &box->axes[crossing]};
    bool first_is_shorter = sides[0]->size < sides[1]->size;
    tj_axis *shorter = sides[!first_is_shorter], *longer = sides[first_is_shorter];
    int64_t side = 1 << __builtin_ctzll((uint64_t)lanes) / 2;
    shorter->extent =
        shorter->size < tj_min(side, 8) ? shorter->size : best_extent(shorter->size, side, side / 2);
    /* A very short last axis is lengthened by the one before it, or each store would be a few bytes. */
    tj_axis *before = sides[0] - 1;
    if (shorter == sides[0] && before != longer && shorter->size < side / 2) {
        before->extent = best_extent(before->size, side / tj_power_above(shorter->size), 1);
        lanes /= before->extent;
    }
    int64_t most = tj_min(lanes / tj_power_above(shorter->extent), 64);
    longer->extent = best_extent(longer->size, most, most / 2);
    /* Rows far apart by a power of two share a set of the cache, and too many evict each other half written.
     */
    if (sides[1]->step % ALIASING_STEP == 0 && sides[0]->extent <= CACHE_WAYS)
        sides[1]->extent = tj_min(sides[1]->extent, CACHE_WAYS);
}

/* Tiles that share a line of what they load get a loop of their own inside all others, unless that would
 * leave so many rows half written that they evict each other. */
static void fill_tile(tj_box *box, int crossing, int64_t lanes, int64_t element_bytes)
{
    enum { LINE = 64, PAGE = 4096 };
    shape_tile(box, crossing, lanes);
    tj_axis side = box->axes[crossing];
    int64_t line = LINE / element_bytes, stride = side.step * element_bytes;
    if (side.extent == 1 || side.extent >= line || line % side.extent || side.size % line ||
        line * tj_min(stride & -stride, PAGE) > CACHE_WAYS * PAGE)
        return;
    cut(box, side.step * line);
    cut(box, side.step * side.extent);
    int i = crossing + (side.size > line);
    tj_axis tiles = box->axes[i];
    memmove(&box->axes[i], &box->axes[i + 1], (size_t)(box->rank - 1 - i) * sizeof tiles);
    box->axes[box->rank - 1] = tiles;
}

/* Folding a row's lanes, and whatever is then worked out from the result, is one long chain. Where rows are
 * short it would take most of the time, so several rows share it. */
static bool fill_rows(const tj_emitter *e, tj_box *box, int64_t native)
{
    enum { ROWS = 4, SHORT = 64, REGISTERS = 32 };
    tj_axis *row = &box->axes[box->rank - 1];
    int64_t least = tj_min(native, tj_lanes(e->machine, TJ_INT32));
    if (!e->hot || e->kernel->reduce_step != 1 || row->size != e->kernel->reduce_size || row->size < least ||
        row->size > SHORT * native || box->rank < 2 || row[-1].size < ROWS)
        return false;
    row->extent = tj_power_below(tj_min(row->size, native));
    int64_t most = row->extent > least ? 128 : 256; /* LLVM is slow to shuffle many narrow lanes */
    int64_t rows =
        e->kernel->count < MANY ? ROWS : tj_clamp(REGISTERS * row->extent / row->size, ROWS, 4 * ROWS);
    row[-1].extent = tj_power_below(tj_min(tj_min(rows, row[-1].size), most / row->extent));
    return true;
}

/* Up to half the registers hold sums, and no more code than the kernel's work pays for. */
static int choose_unrolling(const tj_emitter *e, const tj_box *box, int *unrolled)
{
    int64_t registers = tj_ceil_div(tj_box_lanes(box), tj_lanes(e->machine, TJ_INT32));
    int64_t most =
        tj_min(tj_clamp(e->kernel->count / 512, 4, 8), tj_max(e->machine->registers / 2 / registers, 1));
    int best = 1;
    for (int i = 0; e->hot && i < box->rank; i++) {
        const tj_axis *axis = &box->axes[i];
        if (axis->step != e->kernel->slide_step || axis->extent > 1)
            continue;
        *unrolled = i;
        /* The first box of a group loads about one box's worth more than the others. */
        for (int count = 2; count <= tj_min(axis->size, most); count++)
            if (tj_ceil_div(axis->size, count) * (2 * count + 1) <=
                tj_ceil_div(axis->size, best) * (2 * best + 1))
                best = count;
    }
    return best;
}

/* The bytes along the inner axis, if the kernel only copies and they are consecutive at both ends; else 0. */
static int64_t copied_run(const tj_kernel *kernel, const tj_box *box)
{
    const tj_axis *run = &box->axes[box->rank - 1];
    if (kernel->node_count != 1 || kernel->store_count != 1 || kernel->check_count || kernel->reduce_size ||
        kernel->nodes[0]->prim != TJ_PRIM_LOAD)
        return 0;
    tj_layout from = tj_layout_part(kernel->nodes[0]->layout, 1, run->size);
    tj_layout to = tj_layout_part(kernel->stores[0].layout, 1, run->size);
    bool dense = tj_layout_is_dense(&from) && tj_layout_is_dense(&to);
    return dense ? run->size * (int64_t)tj_type_size(kernel->nodes[0]->type) : 0;
}

/* Long runs, and short ones that LLVM writes out. */
static bool copies_runs(const tj_emitter *e, const tj_box *box)
{
    enum { LONG_RUN = 8192, FEW_REGISTERS = 4 };
    int64_t bytes = copied_run(e->kernel, box), least = e->machine->vector_bytes;
    return bytes >= LONG_RUN || (e->hot && bytes > least && bytes <= FEW_REGISTERS * least);
}

static int64_t lanes_wanted(const tj_emitter *e, const survey *s, int64_t native, int64_t inner)
{
    const tj_kernel *kernel = e->kernel;
    int64_t whole = e->machine->vector_bytes / s->narrowest;
    /* Going down long columns, a short visit to each row would waste what the CPU prefetches of it. */
    if (kernel->reduce_step * (kernel->count >= MANY ? s->widest : 1) >= ALIASING_STEP &&
        kernel->node_count <= LONG_CHAIN)
        return tj_min(e->machine->registers / 4 * native, TJ_MAX_LANES);
    /* Registers are better spent on neighbouring windows, unless those lie in the box or it would be half
     * empty.
     */
    if (kernel->slide_size)
        return s->narrowest == 1 || s->dots || kernel->slide_step < native ? tj_min(whole, 2 * native)
                                                                           : native;
    if (!kernel->reduce_size && kernel->count >= MANY && kernel->node_count >= LONG_CHAIN)
        return 4 * native;
    /* One stream, or narrow ones, flow from the far caches faster in long bursts; two wide ones do not. */
    if (!kernel->reduce_size && kernel->count * s->narrowest >= e->machine->l2_bytes && inner >= 4 * native &&
        (s->layout_count <= 2 || s->widest < 4 || s->looks_up))
        return 8 * native;
    /* A whole register of the narrowest type, within four of the widest; two at least, to hide latency. */
    return tj_clamp(whole, 2 * native, 4 * native);
}

int tj_choose_box(tj_emitter *e, tj_box *box, int *unrolled)
{
    const tj_kernel *kernel = e->kernel;
    survey s = take_survey(e);
    cut_axes(kernel, &s, box);
    if (copies_runs(e, box))
        return 0;
    find_sizes(e, &s, &box->axes[box->rank - 1]);
    int64_t bytes = e->machine->vector_bytes, native = bytes / tj_max(s.widest, s.narrowest);
    int crossing = kernel->reduce_size || kernel->slide_size || s.looks_up ? -1 : crossing_axis(&s, box);
    if (crossing >= 0) {
        int64_t registers = !e->hot ? 1 : kernel->node_count > 8 ? 4 : e->machine->registers / 2;
        fill_tile(box, crossing, tj_min(registers * native, 256), s.narrowest);
    } else if (!fill_rows(e, box, bytes / s.widest) && !fill_with_rows(e, &s, box, native)) {
        /* A row that is looked up as one is cheaper than several that must be gathered; and a copy has no
         * arithmetic to save by taking narrower boxes. */
        int64_t inner = box->axes[box->rank - 1].size, enough = tj_min(native, bytes / 4);
        if (e->hot && kernel->node_count == 1)
            enough = tj_min(native, inner < enough && kernel->count >= MANY ? bytes : bytes / 2);
        fill_lanes(box, e->hot ? lanes_wanted(e, &s, native, inner) : native,
                   s.looks_up && inner >= 4 ? 4 : enough);
    }
    return choose_unrolling(e, box, unrolled);
}
