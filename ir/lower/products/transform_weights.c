/* Transforms a convolution's weights into the panels that kernel/winograd.h describes. */
#include "ir/lower/products/transforms.h"
#include <math.h>
#include <string.h>

/* Columns are transformed side by side, so that the C compiler vectorises it. */
constexpr int LANES = 16;
typedef float square[TJ_MAX_POINTS][TJ_MAX_POINTS][LANES];

typedef struct recipe {
    tj_contraction c;
    tj_window window;
    const void *weights; /* dense [columns, taps, taps, channels], as fp32 or int8 */
    const float *sizes;
    double lead; /* of inputs over weights, at a typical point */
} recipe;

int64_t tj_place_in_column(const tj_window *window, const tj_transforms *t, int64_t k, int y, int x)
{
    const tj_slide_axis *axes = tj_last_axes(window);
    if (t[0].points * t[1].points == 1)
        return k;
    int64_t phase = k / window->channels, layer = phase / t[1].phases / t[0].phases;
    int64_t row = y * t[0].phases + phase / t[1].phases % t[0].phases,
            across = x * t[1].phases + phase % t[1].phases;
    return row < axes[0].taps && across < axes[1].taps
               ? ((layer * axes[0].taps + row) * axes[1].taps + across) * window->channels +
                     k % window->channels
               : -1;
}

/* What a column is divided by. A patch's greatest input is scaled to about 1, and a usual weight to 1/2; or
 * to 1/4 for a transform, whose patch is larger and its greatest input rarer. */
static float unit_of(const recipe *r, int64_t column)
{
    if (!r->sizes)
        return 1;
    return r->sizes[column] == 0
               ? 0
               : ldexpf(1,
                        ilogb(r->sizes[column] * (tj_points(r->c.winograd) > 1 ? 4 : 2) * M_SQRT2 / r->lead));
}

/* A few neighbouring columns of one panel. */
typedef struct strip {
    const recipe *r;
    int64_t first, count; /* of its columns */
    char *rows;           /* its part of the panel's first row */
    float scales[LANES];
} strip;

static void read_taps(const strip *s, int64_t k, square taps)
{
    const recipe *r = s->r;
    const tj_transforms *axes = r->c.winograd->axes;
    int64_t column_size = tj_window_terms(&r->window);
    for (int y = 0; y < axes[0].taps; y++) {
        for (int x = 0; x < axes[1].taps; x++) {
            int64_t at = tj_place_in_column(&r->window, axes, k, y, x);
            memset(taps[y][x], 0, sizeof taps[y][x]);
            for (int64_t lane = 0; at >= 0 && lane < s->count; lane++) {
                int64_t index = (s->first + lane) * column_size + at;
                if (r->c.operand == TJ_FP32)
                    memcpy(&taps[y][x][lane], (const char *)r->weights + index * sizeof(float),
                           sizeof(float));
                else
                    taps[y][x][lane] = ((const int8_t *)r->weights)[index];
            }
            for (int lane = 0; lane < LANES; lane++)
                taps[y][x][lane] *= s->scales[lane];
        }
    }
}

/* (G in)', for the first `columns` columns of `in`. */
static void apply(const tj_transforms *t, int columns, square in, square out)
{
    for (int x = 0; x < columns; x++) {
        for (int point = 0; point < t->points; point++) {
            float sums[LANES] = {};
            for (int tap = 0; tap < t->taps; tap++) {
                float factor = (float)t->weights[point][tap];
                for (int lane = 0; factor != 0 && lane < LANES; lane++)
                    sums[lane] += factor * in[tap][x][lane];
            }
            memcpy(out[x][point], sums, sizeof sums);
        }
    }
}

static void *row_at(const strip *s, int64_t point, int64_t row)
{
    return s->rows + (point * tj_rows_of_point(&s->r->c) + row) * s->r->c.tile_columns * sizeof(int32_t);
}

/* A tile takes a group from each third in turn. The last third may overlap the second, against zeros. */
static int64_t row_of_group(const tj_contraction *c, int64_t group)
{
    int64_t groups = c->depth / c->group, third = tj_third(c);
    if (c->multiplier != TJ_BY_PAIRS)
        return group;
    return 1 + (group < 2 * third ? group % third * 3 + group / third : (group - (groups - third)) * 3 + 2);
}

static void transform_element(const strip *s, int64_t k)
{
    const tj_contraction *c = &s->r->c;
    const tj_transforms *axes = c->winograd->axes;
    square taps, half, points;
    read_taps(s, k, taps);
    apply(&axes[0], axes[1].taps, taps, half);
    apply(&axes[1], axes[0].points, half, points);
    int64_t own_row = row_of_group(c, k / c->group);
    for (int y = 0; y < axes[0].points; y++) {
        for (int x = 0; x < axes[1].points; x++) {
            void *row = row_at(s, y * axes[1].points + x, own_row);
            if (c->operand == TJ_FP32)
                memcpy(row, points[y][x], (size_t)s->count * sizeof(float));
            for (int64_t lane = 0; c->operand != TJ_FP32 && lane < s->count; lane++)
                ((int16_t *)row)[2 * lane + k % 2] = (int16_t)points[y][x][lane];
        }
    }
}

/* Minus the sum of w1 w2 over each column's pairs. */
static void find_column_terms(const strip *s, int64_t point)
{
    double reals[LANES] = {};
    uint32_t integers[LANES] = {};
    bool real = s->r->c.operand == TJ_FP32;
    for (int64_t row = 1; row < tj_rows_of_point(&s->r->c); row += 3) {
        const float *a = row_at(s, point, row), *b = row_at(s, point, row + 1);
        const int16_t *c = row_at(s, point, row), *d = row_at(s, point, row + 1);
        for (int64_t lane = 0; real && lane < s->count; lane++)
            reals[lane] -= (double)a[lane] * b[lane];
        for (int64_t lane = 0; !real && lane < s->count; lane++)
            integers[lane] -=
                (uint32_t)(c[2 * lane] * d[2 * lane]) + (uint32_t)(c[2 * lane + 1] * d[2 * lane + 1]);
    }
    for (int64_t lane = 0; lane < s->count; lane++) {
        float term = (float)reals[lane];
        memcpy((int32_t *)row_at(s, point, 0) + lane, real ? (void *)&term : &integers[lane], sizeof term);
    }
}

static void transform_strip(strip *s)
{
    const tj_contraction *c = &s->r->c;
    int64_t points = tj_points(c->winograd);
    for (int64_t lane = 0; lane < s->count; lane++) {
        float unit = unit_of(s->r, s->first + lane);
        s->scales[lane] = unit == 0 ? 0 : 1 / unit;
        if (tj_is_scaled(c))
            ((float *)row_at(s, points, 0))[lane] = unit;
    }
    for (int64_t k = 0; k < c->depth; k++)
        transform_element(s, k);
    for (int64_t point = 0; c->multiplier == TJ_BY_PAIRS && point < points; point++)
        find_column_terms(s, point);
}

static void transform_panels(const tj_buffer *buffer, void *data)
{
    const recipe *r = buffer->recipe;
    int64_t width = r->c.tile_columns;
    for (int64_t left = 0; left < r->c.columns; left += width) {
        int64_t columns = tj_min(width, r->c.columns - left);
        for (int64_t lane = 0; lane < columns; lane += LANES) {
            int32_t *rows = (int32_t *)data + left * tj_rows_of_panel(&r->c) + lane;
            transform_strip(&(strip){r, left + lane, tj_min(LANES, columns - lane), (char *)rows});
        }
    }
}

tj_view tj_transform_weights(tj_lowering *l, const tj_job *job, const tj_contraction *c, tj_view weights,
                             const float *sizes)
{
    const tj_transforms *axes = c->winograd->axes;
    const tj_slide_axis *last = tj_last_axes(&job->window);
    tj_view *made = TJ_MADE_FROM(l, weights, c->columns, c->tile_columns, c->multiplier, job->window.channels,
                                 last[0].taps, last[1].taps, axes[0].points, axes[1].points, axes[0].phases,
                                 axes[1].phases);
    if (made->buffer)
        return *made;
    recipe r = {*c, job->window,
                (const char *)weights.buffer->data +
                    weights.layout.offset * tj_type_size(weights.buffer->type),
                tj_is_scaled(c) ? sizes : nullptr, tj_input_lead(&axes[0], 0) * tj_input_lead(&axes[1], 0)};
    int64_t row = c->tile_columns * c->group,
            rows = tj_ceil_div(c->columns, c->tile_columns) * tj_rows_of_panel(c);
    tj_buffer *packed = tj_constant(l->plan, c->operand, rows * row, nullptr, l->op->inputs[1]->name);
    packed->make = transform_panels;
    packed->recipe = tj_arena_copy(&l->plan->arena, &r, sizeof r);
    return *made = (tj_view){packed, tj_layout_line(rows, row)};
}
