/* Decides on Winograd's method, and transforms the weights for it. */
#include "ir/kernel/winograd.h"
#include "ir/lower/sliding.h"
#include <math.h>

/* The usual F(2, 3) and F(4, 3), with G's rows scaled to whole numbers that keep int8 weights in int16. */
// clang-format off
static const tj_transforms methods[] = {
    {2, 4,
     {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
     {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
     {{1, 1, 1, 0}, {0, 1, -1, -1}},
     2 * 2},
    {4, 6,
     {{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
      {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}},
     {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}},
     {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 4}},
     24 * 24},
};
// clang-format on

/* With fewer channels the transforms cost more than they save, and use up the floats' error budget. */
enum { MIN_CHANNELS = 16 };
/* A large network's weights come from memory on every run. */
static const double weight_bytes_per_cycle = 11;

static bool applies(const tj_lowering *l, const tj_job *job, const tj_product *direct)
{
    const tj_window *window = &job->window;
    const tj_tensor *weight_zp = l->op->inputs[l->op->input_count - 1];
    if (l->op->code != TJ_OP_CONV2D || !job->weights.buffer->data || window->channels < MIN_CHANNELS)
        return false;
    for (int i = 0; i < window->rank; i++) {
        const tj_slide_axis *axis = &window->axes[i];
        if (axis->taps != 3 || axis->stride != 1 || axis->dilation != 1 || axis->outputs > axis->inputs + 2)
            return false;
    }
    if (direct->operand == TJ_FP32)
        return !l->op->attrs.local_bound;
    return direct->input.from == TJ_INT8 && window->channels % 2 == 0 && weight_zp->data &&
           !tj_entry(weight_zp, 0);
}

/* Sums wrap, and dividing them by a power of two afterwards costs that many of their 32 bits. */
static bool is_exact(const tj_transforms *method, const tj_product *product)
{
    int64_t limit = INT32_MAX >> __builtin_ctz((unsigned)method->divisor);
    return product->operand == TJ_FP32 || tj_range_within(product->sums, (tj_range){-limit, limit});
}

static int64_t patch_count(const tj_window *window, const tj_transforms *method)
{
    return window->images * tj_ceil_div(window->axes[0].outputs, method->outputs) *
           tj_ceil_div(window->axes[1].outputs, method->outputs);
}

/* Sets the tile and the block; returns the cycles that all of it should take. */
static double plan_method(const tj_machine *machine, const tj_window *window, tj_contraction *c,
                          tj_winograd *w)
{
    int64_t points = w->transforms->points * w->transforms->points, size = (int64_t)tj_type_size(c->operand);
    tj_contraction patches = *c;
    patches.winograd = w;
    patches.rows = patch_count(window, w->transforms);
    double products = (double)points * tj_choose_tile(machine, &patches, true);
    c->tile_rows = patches.tile_rows;
    c->tile_columns = patches.tile_columns;

    /* Each block reads all the weights. If they fit in the cache beside it, it can be small. */
    int64_t weight_bytes = points * c->depth * c->columns * size;
    int64_t tile_bytes = points * c->tile_rows * (c->depth * size + c->tile_columns * 4);
    int64_t room =
        weight_bytes * 3 <= machine->l2_bytes * 2 ? machine->l2_bytes / 6 : machine->l2_bytes * 3 / 4;
    int64_t tiles = tj_ceil_div(patches.rows, c->tile_rows),
            blocks = tj_ceil_div(tiles, tj_max(room / tile_bytes, 1));
    w->block = tj_ceil_div(tiles, blocks) * c->tile_rows;

    double vectors =
        (double)(patches.rows * points) * (double)(c->depth * size + c->columns * 4) / machine->vector_bytes;
    return fmax(products, (double)weight_bytes / weight_bytes_per_cycle) + 2.5 * vectors;
}

typedef struct recipe {
    tj_contraction c;
    const tj_transforms *method;
    const char *weights; /* dense [columns, 3, 3, depth] */
} recipe;

enum { CHUNK = 16 };

/* G w G' for CHUNK channels of one column, from `first` on. */
static void transform_chunk(const recipe *r, int64_t column, int64_t first, float out[][TJ_MAX_POINTS][CHUNK])
{
    const int(*g)[3] = r->method->weights;
    size_t size = tj_type_size(r->c.operand), count = (size_t)tj_min(r->c.depth - first, CHUNK);
    float taps[3][3][CHUNK] = {0}, half[3][CHUNK];
    for (int tap = 0; tap < 9; tap++) {
        tj_scalar values[CHUNK];
        tj_to_scalars(r->c.operand, r->weights + ((column * 9 + tap) * r->c.depth + first) * size, values,
                      count);
        for (size_t k = 0; k < count; k++)
            taps[tap / 3][tap % 3][k] =
                r->c.operand == TJ_FP32 ? (float)(values[k].f / r->method->divisor) : (float)values[k].i;
    }
    for (int i = 0; i < r->method->points; i++) {
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < CHUNK; k++)
                half[j][k] = g[i][0] * taps[0][j][k] + g[i][1] * taps[1][j][k] + g[i][2] * taps[2][j][k];
        for (int j = 0; j < r->method->points; j++)
            for (int k = 0; k < CHUNK; k++)
                out[i][j][k] = g[j][0] * half[0][k] + g[j][1] * half[1][k] + g[j][2] * half[2][k];
    }
}

/* Into [panels, points, groups, tile_columns, group]. */
static void transform_weights(const tj_buffer *buffer, void *data)
{
    const recipe *r = buffer->recipe;
    int64_t side = r->method->points, width = r->c.tile_columns, depth = r->c.depth;
    float out[TJ_MAX_POINTS][TJ_MAX_POINTS][CHUNK];
    for (int64_t left = 0; left < r->c.columns; left += width)
        for (int64_t first = 0; first < depth; first += CHUNK)
            for (int64_t lane = 0; lane < tj_min(width, r->c.columns - left); lane++) {
                transform_chunk(r, left + lane, first, out);
                for (int64_t point = 0; point < side * side; point++) {
                    const float *values = out[point / side][point % side];
                    int64_t at = left * side * side * depth + (point * depth + first) * width;
                    for (int64_t k = 0; k < tj_min(CHUNK, depth - first); k++)
                        if (buffer->type == TJ_FP32)
                            ((float *)data)[at + k * width + lane] = values[k];
                        else
                            ((int16_t *)data)[at + (k & ~1) * width + 2 * lane + (k & 1)] =
                                (int16_t)values[k];
                }
            }
}

static void lay_out(tj_lowering *l, const tj_job *job, const tj_product *product, tj_contraction *c,
                    tj_winograd *w)
{
    const tj_transforms *method = w->transforms;
    tj_window patches = job->window;
    for (int i = 0; i < 2; i++) {
        tj_slide_axis *axis = &patches.axes[i];
        *axis = (tj_slide_axis){
            axis->inputs, tj_ceil_div(axis->outputs, method->outputs), method->points, method->outputs, 1,
            axis->before};
    }
    tj_windows windows = tj_slide(l, job->input, &patches, &product->input);
    c->input = windows.corners;
    c->taps = windows.taps;

    tj_view plain = tj_dense(l, tj_converted(l, job->weights, &product->weights));
    if (c->operand == TJ_FP32)
        w->plain_weights = plain;
    int64_t row = c->tile_columns * c->group;
    int64_t count = tj_round_up(c->columns, c->tile_columns) * method->points * method->points * c->depth;
    tj_buffer *packed = tj_constant(l->plan, c->operand, count, NULL, l->op->inputs[1]->name);
    recipe r = {*c, method,
                (const char *)plain.buffer->data + plain.layout.offset * tj_type_size(c->operand)};
    packed->make = transform_weights;
    packed->recipe = tj_arena_copy(&l->plan->arena, &r, sizeof r);
    c->weights = (tj_view){packed, tj_layout_line(count / row, row)};
    c->winograd = tj_arena_copy(&l->plan->arena, w, sizeof *w);
}

tj_view tj_winograd_sums(tj_lowering *l, const tj_job *job, const tj_product *direct, double direct_cycles)
{
    if (!applies(l, job, direct))
        return (tj_view){0};
    const tj_window *window = &job->window;
    tj_product product = *direct;
    if (direct->operand != TJ_FP32)
        product = (tj_product){
            TJ_INT16,     2,           {TJ_INT8, TJ_INT16, l->op->inputs[3]}, {TJ_INT8, TJ_INT16}, TJ_INT32,
            direct->sums, direct->sums};
    int64_t height = window->axes[0].outputs, width = window->axes[1].outputs;
    tj_contraction best = {0};
    tj_winograd chosen = {0};
    double least = l->plan->options.full_effort ? INFINITY : 0.9 * direct_cycles;
    for (size_t i = 0; i < TJ_COUNT(methods); i++) {
        tj_contraction c = {1,
                            window->images * height * width,
                            job->columns,
                            window->channels,
                            product.operand,
                            TJ_BY_LANES,
                            product.group,
                            1};
        tj_winograd w = {&methods[i], height, width};
        double cycles = plan_method(&l->plan->machine, window, &c, &w);
        if (cycles < least && is_exact(&methods[i], &product)) {
            least = cycles;
            best = c;
            chosen = w;
        }
    }
    if (!chosen.transforms)
        return (tj_view){0};
    lay_out(l, job, &product, &best, &chosen);
    return tj_begin_contraction(l, job, &best, &product);
}
