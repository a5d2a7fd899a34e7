/* RESIZE: a map that looks its inputs up through a table for each axis. */
#include "ir/lower/lower.h"

/* One of the two neighbours along one axis. */
typedef struct neighbour {
    int64_t size, stride;                   /* of the input */
    int64_t numerator, denominator, offset; /* the operator's scale and offset */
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

enum { HEIGHT, WIDTH };

/* A kernel that resizes the axes from `first` to `last`. */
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

static tj_node *moved_to(resizer *r, int axis, const neighbour *n, tj_node *offset)
{
    return x_add(&r->x, offset, table(r, offset->type, axis, offset_at, n));
}

static tj_node *stored_at(resizer *r, tj_node *offset)
{
    return tj_lookup(&r->x, r->origin.buffer, &r->origin.layout, r->origin.buffer->type, offset);
}

static tj_node *nearest(resizer *r, tj_node *offset)
{
    for (int axis = r->first; axis <= r->last; axis++)
        offset = moved_to(r, axis, &r->axes[axis], offset);
    return stored_at(r, offset);
}

/* Along `axis` and those after it, `offset` having been reached by those before. */
static tj_node *interpolate(resizer *r, int axis, tj_node *offset)
{
    tj_expr *x = &r->x;
    if (axis > r->last)
        return tj_decode(x, stored_at(r, offset), r->stored);
    neighbour n = r->axes[axis];
    tj_type output = x->op->outputs[0]->type;
    /* Along one axis even int16 stays within 27 bits. */
    tj_type integer = axis == WIDTH ? TJ_INT32 : tj_stored_type(output), type = n.real ? TJ_FP32 : integer;
    tj_node *sum = nullptr;
    for (n.which = BELOW; n.which <= ABOVE; n.which++) {
        tj_node *value = x_convert(x, interpolate(r, axis + 1, moved_to(r, axis, &n, offset)), type);
        tj_node *weight = table(r, type, axis, weight_at, &n);
        sum = sum ? x_mul_add(x, value, weight, sum) : x_mul(x, value, weight);
    }
    return axis == HEIGHT ? tj_encode(x, sum, output) : sum;
}

static bool takes_nearest(const tj_op *op)
{
    return op->attrs.resize_mode == TJ_RESIZE_NEAREST;
}

/* The axes that are resized have their strides in r.axes. */
static tj_view resize_axes(resizer r, tj_view source, const int64_t *strides, const tj_shape *shape)
{
    r.origin = (tj_view){source.buffer, {source.layout.offset}};
    for (int i = 0; i < 4; i++) {
        bool resized = i >= 1 + r.first && i <= 1 + r.last;
        tj_layout_push(&r.origin.layout, shape->dims[i], resized ? 0 : strides[i]);
    }
    r.x = tj_begin(r.l, tj_shape_count(shape));
    r.x.shape = shape;
    tj_node *zero = x_int(&r.x, tj_offset_type(source.buffer), 0);
    return tj_yield(&r.x, takes_nearest(r.x.op) ? nearest(&r, zero) : interpolate(&r, r.first, zero));
}

/* Whether each of an axis's elements is the nearest to a run of equally many outputs. */
static bool only_repeats(neighbour n, int64_t outputs)
{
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

/* Pixels of few channels must be gathered, odd ones waste lanes, and fp8 is slow to decode. Widening each row
 * once leaves only whole rows of plain numbers to look up. That always pays if each row is read many times.
 */
static bool widens_rows_first(const tj_lowering *l, const tj_op *op)
{
    constexpr int OFTEN = 8;
    const tj_tensor *input = op->inputs[0];
    const int64_t *out = op->outputs[0]->shape.dims;
    bool decodes_bytes =
        !takes_nearest(op) && tj_type_is_float(input->type) && tj_type_size(input->type) == 1;
    int lanes = tj_lanes(&l->plan->machine, TJ_INT32);
    bool awkward = out[3] < lanes || (!takes_nearest(op) && out[3] < 4 * lanes && out[3] % lanes);
    int64_t rows_read = out[1] * (takes_nearest(op) ? 1 : 2);
    if (decodes_bytes || awkward)
        return input->shape.dims[1] < rows_read;
    return !takes_nearest(op) && input->shape.dims[1] * OFTEN <= rows_read;
}

void tj_lower_resize(tj_lowering *l, const tj_op *op)
{
    const tj_tensor *input = op->inputs[0], *scale = op->inputs[1], *output = op->outputs[0];
    int64_t strides[4];
    tj_view source = tj_strided(l, tj_view_of(l, input), &input->shape, strides);
    neighbour axes[2];
    for (int i = HEIGHT; i <= WIDTH; i++)
        axes[i] = (neighbour){.size = input->shape.dims[1 + i],
                              .stride = strides[1 + i],
                              .numerator = tj_entry(scale, 2 * i),
                              .denominator = tj_entry(scale, 2 * i + 1),
                              .offset = tj_entry(op->inputs[2], i),
                              .which = NEAREST,
                              .real = tj_type_is_float(input->type)};
    const int64_t *dims = output->shape.dims;
    if (takes_nearest(op) && only_repeats(axes[HEIGHT], dims[1]) && only_repeats(axes[WIDTH], dims[2])) {
        tj_define(l, output, repeated(source, strides, &input->shape, &output->shape));
        return;
    }
    resizer r = {l, axes, .first = HEIGHT, .last = WIDTH, .stored = input->type};
    if (widens_rows_first(l, op)) {
        tj_shape wide = {4, {dims[0], axes[HEIGHT].size, dims[2], dims[3]}};
        r.first = WIDTH;
        source = tj_strided(l, resize_axes(r, source, strides, &wide), &wide, strides);
        axes[HEIGHT].stride = strides[1];
        r = (resizer){l, axes, .first = HEIGHT, .last = HEIGHT, .stored = source.buffer->type};
    }
    tj_define(l, output, resize_axes(r, source, strides, &output->shape));
}
