/* Products of int16 inputs by int8 weights, as two smaller products whose sums are exact in 32 bits. */
#include "ir/lower/products/products.h"

static tj_view add_sums(tj_lowering *l, const tj_view *parts, int shift, const tj_product *whole)
{
    tj_expr x = tj_join(l, parts, 2, nullptr);
    tj_node *first = x_shl_k(&x, x_convert(&x, tj_read(&x, parts[0]), whole->sum_type), shift);
    tj_node *sum = x_add(&x, first, x_convert(&x, tj_read(&x, parts[1]), whole->sum_type));
    tj_bound_node(sum, whole->raw);
    return tj_yield(&x, sum);
}

/* Winograd's transforms would overflow int16, but not on its high and low bytes, taken as further images. */
static tj_view by_bytes(tj_lowering *l, tj_job job, const tj_product *whole, double direct_cycles)
{
    int64_t count = tj_layout_count(&job.input.layout);
    tj_view bytes = tj_blank(l, TJ_INT16, 2 * count, "bytes"),
            half = {bytes.buffer, tj_layout_line(count, 1)};
    tj_expr x = tj_join(l, &job.input, 1, &half.layout);
    tj_node *word = tj_read(&x, job.input);
    tj_write(&x, half, x_shr_k(&x, word, 8));
    half.layout.offset = count;
    tj_write(&x, half, x_and_k(&x, word, UINT8_MAX));
    bytes.buffer->range = (tj_range){INT8_MIN, UINT8_MAX};

    job.input = bytes;
    job.window.images *= 2;
    tj_product product =
        tj_choose_product(l, bytes, job.weights, tj_window_terms(&job.window), TJ_BYTES_NEVER);
    /* Splitting and joining take about a tenth as long. */
    tj_view sums = tj_winograd_sums(l, &job, &product, 0.9 * direct_cycles);
    if (!sums.buffer)
        return sums;
    sums = tj_dense(l, sums);
    sums.layout = tj_layout_line(sums.buffer->count / 2, 1);
    tj_view parts[] = {sums, sums};
    parts[1].layout.offset = sums.buffer->count / 2;
    return add_sums(l, parts, 8, whole);
}

/* Channels `first` to first + count - 1, where they are the last axis. */
static tj_view some_channels(tj_lowering *l, tj_view view, int64_t channels, int64_t first, int64_t count)
{
    int64_t rows = tj_layout_count(&view.layout) / channels;
    tj_layout own = tj_layout_part(&view.layout, 1, channels),
              rest = tj_layout_part(&view.layout, channels, rows);
    if (own.rank != 1 || !tj_layout_valid(&rest))
        return some_channels(l, tj_dense(l, view), channels, first, count);
    rest.offset = view.layout.offset + first * own.modes[0].stride;
    tj_layout_push(&rest, count, own.modes[0].stride);
    return (tj_view){view.buffer, rest};
}

/* Doubles would be four times slower. */
static tj_view by_halves(tj_lowering *l, const tj_job *job, const tj_product *whole)
{
    int64_t channels = job->window.channels, cuts[] = {0, tj_round_up(channels / 2, 2), channels};
    tj_view parts[2];
    for (int i = 0; i < 2; i++) {
        tj_job half = *job;
        half.window.channels = cuts[i + 1] - cuts[i];
        half.input = some_channels(l, job->input, channels, cuts[i], half.window.channels);
        half.weights = some_channels(l, job->weights, channels, cuts[i], half.window.channels);
        parts[i] = tj_contract(l, &half);
    }
    return add_sums(l, parts, 0, whole);
}

tj_view tj_word_sums(tj_lowering *l, const tj_job *job, const tj_product *whole, double direct_cycles)
{
    constexpr int MOST_PARTS = 16;
    constexpr int LEAST_CHANNELS = 16;
    if (whole->input.from != TJ_INT16 || whole->weights.from != TJ_INT8)
        return (tj_view){};
    bool wide = whole->operand == TJ_FP64;
    if (tj_window_taps(&job->window) > 1 && job->weights.buffer->data && job->batches == 1) {
        tj_view sums = by_bytes(l, *job, whole, wide ? direct_cycles / 4 : direct_cycles);
        if (sums.buffer)
            return sums;
    }
    int64_t limit = (int64_t)INT32_MAX * MOST_PARTS;
    bool halves_help =
        job->window.channels >= LEAST_CHANNELS && tj_range_within(whole->sums, (tj_range){-limit, limit});
    return wide && halves_help ? by_halves(l, job, whole) : (tj_view){};
}
