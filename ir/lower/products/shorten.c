/* A product of few rows waits for its weights to come from memory. Those that began as a narrow type, or as a
 * block-scaled one, are kept in 8 or 16 bits and lengthened as they are loaded. */
#include "ir/lower/products/products.h"

constexpr int CHUNK = 256;

static bool encode_exactly(double weight, tj_type type, uint16_t *code)
{
    if (type == TJ_BF16) {
        uint64_t bits = tj_float_encode(TJ_FP32, weight);
        *code = (uint16_t)(bits >> 16);
        return (uint16_t)bits == 0;
    }
    *code = (uint16_t)(type == TJ_FP16 ? (int64_t)tj_float_encode(type, weight) : (int64_t)weight);
    return weight == (type == TJ_FP16 ? tj_float_decode(type, *code) : (int16_t)*code);
}

/* Stops at the first weight that the type does not hold. */
static bool recode(const tj_buffer *buffer, tj_type type, uint16_t *codes)
{
    tj_scalar chunk[CHUNK];
    for (int64_t done = 0; done < buffer->count; done += CHUNK) {
        size_t count = (size_t)tj_min(buffer->count - done, CHUNK);
        tj_to_scalars(buffer->type, (const char *)buffer->data + done * tj_type_size(buffer->type), chunk,
                      count);
        for (size_t i = 0; i < count; i++)
            if (!encode_exactly(chunk[i].f, type, codes++))
                return false;
    }
    return true;
}

/* Changes `weights` if the type holds them all. */
static bool shorten_to(tj_lowering *l, tj_view *weights, tj_type type)
{
    tj_buffer *buffer = weights->buffer;
    tj_view *made = TJ_MADE_FROM(l, tj_whole(buffer), type);
    if (!made->buffer) {
        uint16_t *codes = tj_plan_memory(l->plan, TJ_INT16, buffer->count);
        made->buffer = recode(buffer, type, codes)
                           ? tj_constant(l->plan, TJ_INT16, buffer->count, codes, buffer->name)
                           : buffer;
    }
    weights->buffer = made->buffer;
    return made->buffer != buffer;
}

/* Whether the weights, as operands, would be read once and from beyond the second cache. */
static bool waits_for(const tj_plan *plan, const tj_contraction *c, tj_view weights)
{
    int64_t bytes = tj_layout_count(&weights.layout) * (int64_t)tj_type_size(c->operand);
    bool distant = bytes > plan->machine.l2_bytes && !plan->options.once;
    return c->multiplier == TJ_BY_LANES && c->rows <= c->tile_rows && (distant || plan->options.full_effort);
}

tj_form tj_shortest_form(const tj_lowering *l, tj_contraction *c, tj_view weights, const tj_form *form)
{
    if (c->operand != TJ_INT16 || form->from != TJ_INT8 || !tj_stays_constant(weights, form) ||
        tj_known_zero_point(form) || !(c->rows == 1 || waits_for(l->plan, c, weights)))
        return *form;
    c->shortened = TJ_INT8;
    return (tj_form){TJ_INT8, TJ_INT8};
}

tj_view tj_shortened(tj_lowering *l, tj_contraction *c, tj_view weights)
{
    if (!tj_is_real(c->operand) || weights.buffer->count > tj_layout_count(&weights.layout) ||
        !waits_for(l->plan, c, weights))
        return weights;
    tj_type type = c->operand == TJ_FP64 ? TJ_INT16 : TJ_BF16;
    if (shorten_to(l, &weights, type))
        c->shortened = type;
    else if (type == TJ_BF16 && l->plan->machine.half && shorten_to(l, &weights, TJ_FP16))
        c->shortened = TJ_FP16;
    return weights;
}
