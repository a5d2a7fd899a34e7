/* Lays weights out as a tile reads them: [batches, panels, groups, tile_columns, group], padded with zeros.
 */
#include "ir/lower/products/products.h"

/* Run-time weights that already lie as a tile wants them need no copy, unless they would be read many
 * times over from far apart. */
static bool use_in_place(tj_lowering *l, tj_contraction *c, tj_view weights, int64_t depth)
{
    int64_t strides[3];
    if (weights.buffer->data || c->group > 1 || c->columns % c->tile_columns ||
        !tj_layout_strides(&weights.layout, &(tj_shape){3, {c->batches, c->columns, depth}}, strides) ||
        strides[1] != 1 ||
        (c->rows > 4 * c->tile_rows && depth * strides[2] * 16 > l->plan->machine.l2_bytes))
        return false;
    c->weights = (tj_view){weights.buffer, {weights.layout.offset}};
    tj_layout_push(&c->weights.layout, c->batches, strides[0]);
    tj_layout_push(&c->weights.layout, c->columns / c->tile_columns, c->tile_columns);
    tj_layout_push(&c->weights.layout, depth, strides[2]);
    return true;
}

/* Weights as [batches, columns, depth], with one stride for each. */
typedef struct recipe {
    tj_contraction c;
    tj_view source;
    int64_t depth, strides[3];
} recipe;

/* `groups` rows of a panel that has `columns` columns, starting at the given element. */
static void gather_rows(const recipe *r, int64_t start, int64_t groups, int64_t columns, char *target)
{
    tj_layout rows = {r->source.layout.offset + start};
    tj_layout_push(&rows, groups, r->c.group * r->strides[2]);
    tj_layout_push(&rows, columns, r->strides[1]);
    tj_layout_push(&rows, r->c.group, r->strides[2]);
    tj_layout_gather(target, r->source.buffer->data, &rows, tj_type_size(r->source.buffer->type));
}

static void gather_panels(const tj_buffer *buffer, void *data)
{
    const recipe *r = buffer->recipe;
    const tj_contraction *c = &r->c;
    int64_t groups = r->depth / c->group,
            row_bytes = c->tile_columns * c->group * (int64_t)tj_type_size(buffer->type);
    char *target = data;
    for (int64_t batch = 0; batch < c->batches; batch++) {
        for (int64_t left = 0; left < c->columns; left += c->tile_columns) {
            /* The rows of a short panel have gaps between them. */
            int64_t columns = tj_min(c->tile_columns, c->columns - left),
                    at_once = columns == c->tile_columns ? groups : 1;
            for (int64_t group = 0; group < groups; group += at_once, target += at_once * row_bytes)
                gather_rows(r,
                            batch * r->strides[0] + left * r->strides[1] + group * c->group * r->strides[2],
                            at_once, columns, target);
        }
    }
}

/* Straight from the graph into the program, with no copy in between. */
static tj_view pack_constant(tj_lowering *l, const tj_contraction *c, tj_view weights, int64_t depth)
{
    tj_view *made = TJ_MADE_FROM(l, weights, c->batches, c->columns, c->tile_columns, c->group);
    if (made->buffer)
        return *made;
    recipe r = {*c, .depth = depth};
    r.source = tj_strided(l, weights, &(tj_shape){3, {c->batches, c->columns, depth}}, r.strides);
    int64_t count = c->batches * tj_round_up(c->columns, c->tile_columns) * depth;
    tj_buffer *packed = tj_constant(l->plan, weights.buffer->type, count, nullptr, l->op->inputs[1]->name);
    packed->make = gather_panels;
    packed->recipe = tj_arena_copy(&l->plan->arena, &r, sizeof r);
    return *made = tj_whole(packed);
}

static tj_view pack_at_run_time(tj_lowering *l, const tj_contraction *c, tj_view weights, int64_t depth)
{
    tj_layout order =
        tj_layout_line(c->batches * tj_ceil_div(c->columns, c->tile_columns), c->tile_columns * depth);
    tj_layout_push(&order, depth / c->group, c->group);
    tj_layout_push(&order, c->tile_columns, depth);
    tj_layout_push(&order, c->group, 1);
    return tj_dense(l, tj_reorder(l, weights, &order));
}

void tj_pack_weights(tj_lowering *l, tj_contraction *c, tj_view weights, const tj_form *form, int64_t run)
{
    int64_t taps = tj_layout_count(&c->taps), depth = taps * c->depth, row = c->tile_columns * c->group;
    tj_form kept = tj_shortest_form(l, c, weights, form);
    bool constant = tj_stays_constant(weights, &kept);
    int64_t columns = constant ? c->columns : tj_round_up(c->columns, c->tile_columns);
    tj_border border = {{4, {c->batches, columns, taps, c->depth}}, {4, {c->batches, c->columns, taps, run}}};
    weights = tj_shape_equal(&border.whole, &border.box) ? tj_converted(l, weights, &kept)
                                                         : tj_padded(l, weights, &kept, &border);
    if (constant)
        weights = tj_shortened(l, c, weights);
    if (use_in_place(l, c, weights, depth))
        return;
    c->weights = (constant ? pack_constant : pack_at_run_time)(l, c, weights, depth);
    int64_t count = tj_layout_count(&c->weights.layout);
    c->weights.layout = (tj_layout){c->weights.layout.offset};
    tj_layout_push(&c->weights.layout, count / row, row);
}
