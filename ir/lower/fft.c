/* FFT2D and RFFT2D: Stockham's self-sorting algorithm, each radix-4 pass a map. */
#include "ir/lower/lower.h"
#include <math.h>

typedef struct number {
    tj_node *real, *imaginary;
} number;

/* [outer, size, inner], each part dense or uniform, transformed along the middle axis. */
typedef struct signal {
    tj_view parts[2]; /* real and imaginary */
    int64_t outer, size, inner;
    bool inverse;
} signal;

typedef struct twiddle {
    double turns; /* for each step of the position */
    bool sine;
} twiddle;

static tj_scalar twiddle_at(const void *context, int64_t position)
{
    const twiddle *t = context;
    double turns = t->turns * (double)position;
    double value = t->sine ? sin(2 * M_PI * turns) : cos(2 * M_PI * turns);
    bool quarter_turns = 4 * turns == rint(4 * turns); /* give exactly 0, 1 or -1 */
    return (tj_scalar){.f = quarter_turns ? rint(value) : value};
}

static number rotate(tj_lowering *l, tj_expr *x, number a, const tj_shape *shape, double turns)
{
    tj_node *c = tj_read(x, tj_tabulate(l, TJ_FP32, shape, 1, twiddle_at, &(twiddle){turns, false}));
    tj_node *s = tj_read(x, tj_tabulate(l, TJ_FP32, shape, 1, twiddle_at, &(twiddle){turns, true}));
    return (number){x_sub(x, x_mul(x, a.real, c), x_mul(x, a.imaginary, s)),
                    x_mul_add(x, a.real, s, x_mul(x, a.imaginary, c))};
}

/* a, b = a + b, a - b */
static void butterfly(tj_expr *x, number *a, number *b)
{
    number sum = {x_add(x, a->real, b->real), x_add(x, a->imaginary, b->imaginary)};
    *b = (number){x_sub(x, a->real, b->real), x_sub(x, a->imaginary, b->imaginary)};
    *a = sum;
}

/* The transform of 2 or 4 points, in place. */
static void small_transform(tj_expr *x, number *v, int64_t radix, bool inverse)
{
    butterfly(x, &v[0], &v[radix / 2]);
    if (radix == 2)
        return;
    butterfly(x, &v[1], &v[3]);
    number odd_sum = v[1], turned = {v[3].imaginary, tj_negate(x, v[3].real)}; /* times -i */
    v[1] = v[2];
    v[2] = odd_sum;
    v[3] = inverse ? (number){tj_negate(x, turned.real), tj_negate(x, turned.imaginary)} : turned;
    butterfly(x, &v[0], &v[2]);
    butterfly(x, &v[1], &v[3]);
}

/* Elements of a part, from `first` on, as a `shape` of rank 3 whose last axis is consecutive. */
static tj_view slice_of(const tj_view *whole, const tj_shape *shape, int64_t outer_stride, int64_t stride,
                        int64_t first)
{
    int64_t unit = tj_layout_inner(&whole->layout).stride;
    tj_view view = {whole->buffer, {whole->layout.offset + first * unit}};
    tj_layout_push(&view.layout, shape->dims[0], outer_stride * unit);
    tj_layout_push(&view.layout, shape->dims[1], stride * unit);
    tj_layout_push(&view.layout, shape->dims[2], unit);
    return view;
}

/* Combines `radix` transforms of length `done` into one. */
static void pass(tj_lowering *l, signal *s, int64_t done, int64_t radix)
{
    int64_t plane = s->size * s->inner, run = plane / done / radix;
    tj_shape shape = {3, {s->outer, done, run}};
    tj_expr x = tj_begin(l, tj_shape_count(&shape));
    number v[4];
    for (int64_t j = 0; j < radix; j++) {
        v[j].real = tj_read(&x, slice_of(&s->parts[0], &shape, plane, run * radix, j * run));
        v[j].imaginary = tj_read(&x, slice_of(&s->parts[1], &shape, plane, run * radix, j * run));
        if (j > 0 && done > 1)
            v[j] = rotate(l, &x, v[j], &shape, (double)(s->inverse ? j : -j) / (double)(done * radix));
    }
    small_transform(&x, v, radix, s->inverse);
    for (int part = 0; part < 2; part++) {
        s->parts[part] = tj_blank(l, TJ_FP32, s->outer * plane, part ? "imaginary" : "real");
        for (int64_t k = 0; k < radix; k++)
            tj_write(&x, slice_of(&s->parts[part], &shape, plane, run, k * done * run),
                     part ? v[k].imaginary : v[k].real);
    }
}

static void transform(tj_lowering *l, signal *s)
{
    for (int64_t done = 1; done < s->size;) {
        int64_t radix = __builtin_ctzll((uint64_t)(s->size / done)) % 2 ? 2 : 4;
        pass(l, s, done, radix);
        done *= radix;
    }
}

void tj_lower_fft(tj_lowering *l, const tj_op *op)
{
    const tj_shape *in = &op->inputs[0]->shape, *out = &op->outputs[0]->shape;
    signal s = {
        .outer = in->dims[0] * in->dims[1], .size = in->dims[2], .inner = 1, .inverse = op->attrs.inverse};
    s.parts[1] = tj_uniform(l->plan, TJ_FP32, (tj_scalar){}, tj_shape_count(in));
    for (size_t part = 0; part < op->input_count; part++)
        s.parts[part] = tj_dense(l, tj_view_of(l, op->inputs[part]));
    transform(l, &s);
    /* RFFT2D keeps only the first half of each row. */
    for (int part = 0; part < 2; part++)
        s.parts[part] = tj_dense(l, slice_of(&s.parts[part], out, in->dims[1] * in->dims[2], in->dims[2], 0));
    s.outer = out->dims[0];
    s.size = out->dims[1];
    s.inner = out->dims[2];
    transform(l, &s);
    for (int part = 0; part < 2; part++)
        tj_define(l, op->outputs[part], s.parts[part]);
}
