/* RESIZE: a map that looks its inputs up through a table for each axis. */
#include "ir/lower/lower.h"

/* One of the two neighbours along one axis. */
typedef struct neighbour {
    int64_t size, stride;
    int64_t numerator, denominator, offset;
    enum { BELOW, ABOVE, NEAREST } which;
    bool real;
} neighbour;

/* How far past the sample below an output lies, in 1/numerator. */
static int64_t remainder_at(const neighbour *n, int64_t position)
{
    int64_t remainder = (position * n->denominator + n->offset) % n->numerator;
    return remainder < 0 ? remainder + n->numerator : remainder;
}

static tj_scalar offset_at(const void *context, int64_t position)
{
    const neighbour *n = context;
    int64_t remainder = remainder_at(n, position);
    int64_t below = (position * n->denominator + n->offset - remainder) / n->numerator;
    bool above = n->which == NEAREST ? 2 * remainder >= n->numerator : n->which == ABOVE;
    return (tj_scalar){.i = tj_clamp(below + above, 0, n->size - 1) * n->stride};
}

static tj_scalar weight_at(const void *context, int64_t position)
{
    const neighbour *n = context;
    int64_t weight = n->which == ABOVE ? remainder_at(n, position) : n->numerator - remainder_at(n, position);
    return n->real ? (tj_scalar){.f = (double)weight / (double)n->numerator} : (tj_scalar){.i = weight};
}

/* A kernel that resizes the axes from `first` to `last` of `source`, 0 being the height. */
typedef struct resizer {
    tj_lowering *l;
    const neighbour *axes;
    int first, last;
    tj_type stored; /* the type of the source's elements */
    tj_expr x;
    tj_view origin; /* of each row or image, over the result */
} resizer;

static tj_node *table(resizer *r, tj_type type, int axis, tj_entry_function *entry, const neighbour *n)
{
    return tj_read(&r->x, tj_tabulate(r->l, type, r->x.shape, 1 + axis, entry, n));
}

/* Interpolates along `axis` and those after it, `offset` having been reached by those before. */
static tj_node *sample(resizer *r, int axis, tj_node *offset)
{
    tj_expr *x = &r->x;
    bool nearest = x->op->attrs.resize_mode == TJ_RESIZE_NEAREST;
    if (axis > r->last) {
        tj_node *stored = tj_lookup(x, r->origin.buffer, &r->origin.layout, r->origin.buffer->type, offset);
        return nearest ? stored : tj_decode(x, stored, r->stored);
    }
    tj_node *sum = NULL;
    for (int side = 0; side < 2; side++) {
        neighbour n = r->axes[axis];
        n.which = nearest ? NEAREST : side ? ABOVE : BELOW;
        tj_node *value = sample(r, axis + 1, x_add(x, offset, table(r, offset->type, axis, offset_at, &n)));
        if (nearest)
            return value;
        /* Along one axis even int16 stays within 27 bits. */
        tj_type type = n.real ? TJ_FP32 : axis == 1 ? TJ_INT32 : tj_stored_type(x->op->outputs[0]->type);
        tj_node *weight = table(r, type, axis, weight_at, &n);
        value = x_convert(x, value, type);
        sum = sum ? x_mul_add(x, value, weight, sum) : x_mul(x, value, weight);
    }
    return axis == 0 ? tj_encode(x, sum, x->op->outputs[0]->type) : sum;
}

/* The axes that are resized have their strides in r.axes. */
static tj_view resize_axes(resizer r, tj_view source, const int64_t *strides, const tj_shape *shape)
{
    r.origin = (tj_view){source.buffer, {source.layout.offset}};
    for (int i = 0; i < 4; i++)
        tj_layout_push(&r.origin.layout, shape->dims[i], i > r.first && i <= r.last + 1 ? 0 : strides[i]);
    r.x = tj_begin(r.l, tj_shape_count(shape));
    r.x.shape = shape;
    return tj_yield(&r.x, sample(&r, r.first, x_int(&r.x, tj_offset_type(source.buffer), 0)));
}

/* Whether each of an axis's elements is the nearest to a run of equally many outputs. */
static bool only_repeats(neighbour n, int64_t outputs)
{
    n.which = NEAREST;
    n.stride = 1;
    bool repeats = outputs % n.size == 0;
    for (int64_t i = 0, times = outputs / n.size; repeats && i < n.size; i++)
        repeats = offset_at(&n, i * times).i == i && offset_at(&n, i * times + times - 1).i == i;
    return repeats;
}

/* The usual upsampling, which is a view. */
static tj_view repeated(tj_view source, const int64_t *strides, const tj_shape *input, const tj_shape *output)
{
    tj_view view = {source.buffer, {source.layout.offset}};
    for (int i = 0; i < 4; i++) {
        tj_layout_push(&view.layout, input->dims[i], strides[i]);
        tj_layout_push(&view.layout, output->dims[i] / input->dims[i], 0);
    }
    return view;
}

void tj_lower_resize(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *input = op->inputs[0], *scale = op->inputs[1], *output = op->outputs[0];
    int64_t strides[4];
    tj_view source = tj_strided(l, tj_view_of(l, input), &input->shape, strides);
    neighbour axes[2];
    for (int i = 0; i < 2; i++)
        axes[i] = (neighbour){input->shape.dims[1 + i],   strides[1 + i],
                              tj_entry(scale, 2 * i),     tj_entry(scale, 2 * i + 1),
                              tj_entry(op->inputs[2], i), .real = tj_type_is_float(input->type)};
    const int64_t *dims = output->shape.dims;
    bool nearest = op->attrs.resize_mode == TJ_RESIZE_NEAREST;
    if (nearest && only_repeats(axes[0], dims[1]) && only_repeats(axes[1], dims[2])) {
        tj_define(l, output, repeated(source, strides, &input->shape, &output->shape));
        return;
    }
    resizer r = {l, axes, 0, 1, input->type};
    /* Pixels of few channels must be gathered, and fp8 is slow to decode. Widening each row once leaves only
     * whole rows of plain numbers to look up. */
    bool dear = !nearest && axes[0].real && tj_type_size(input->type) == 1;
    if ((dear || dims[3] < tj_lanes(&l->plan->machine, TJ_INT32)) &&
        axes[0].size < dims[1] * (nearest ? 1 : 2)) {
        tj_shape wide = {4, {dims[0], axes[0].size, dims[2], dims[3]}};
        source = tj_strided(l, resize_axes((resizer){l, axes, 1, 1, input->type}, source, strides, &wide),
                            &wide, strides);
        axes[0].stride = strides[1];
        r = (resizer){l, axes, 0, 0, source.buffer->type};
    }
    tj_define(l, output, resize_axes(r, source, strides, &output->shape));
}
