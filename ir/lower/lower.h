/* Lowering: operators become kernels, fused as they go.
 *
 * Every tensor is a view of some buffer, so most data layout operators cost nothing. An operator that
 * computes joins the latest kernel that produces one of its operands, if their elements correspond one to
 * one, and begins a new kernel if not. Each result is stored in its kernel's own order; the stores that
 * nothing reads are dropped afterwards (plan/finish.c). */
#ifndef TJ_IR_LOWER_LOWER_H
#define TJ_IR_LOWER_LOWER_H

#include "ir/element/element.h"

/* What lowering knows of a tensor. */
typedef struct tj_binding {
    tj_view view;          /* no buffer yet if it is a constant that nothing has asked for, or deferred */
    const tj_op *deferred; /* the operator that its one reader will compute in passing */
    int depth;             /* how many deferred operators it stands for */
    const tj_block *home;  /* the block whose operator gives it */
    const tj_op *reader;   /* the last, if that is in the same block */
    size_t uses;
} tj_binding;

typedef struct tj_lowering {
    tj_plan *plan;
    tj_binding *values; /* by tensor id */
    size_t value_count;
    tj_map made;           /* see tj_made_from */
    const tj_op *op;       /* being lowered */
    size_t first_open;     /* kernels before this step take no more operators */
    const tj_cycle *cycle; /* the innermost loop round it, or null */
} tj_lowering;

/* Needs: a checked and upgraded graph; a plan that is empty but for its machine and options.
 * Gives: the plan's steps and ports. */
void tj_lower(const tj_graph *graph, tj_plan *plan);
void tj_lower_block(tj_lowering *l, const tj_block *block);
bool tj_is_elementwise(const tj_op *op);

/* One for each name in the last column of ops.def. They lower l->op. */
typedef void tj_lower_function(tj_lowering *l, const tj_op *op);
tj_lower_function tj_lower_elementwise, tj_lower_view, tj_lower_concat, tj_lower_pad, tj_lower_reduction,
    tj_lower_convolution, tj_lower_transposed_convolution, tj_lower_matmul, tj_lower_depthwise, tj_lower_pool,
    tj_lower_gather, tj_lower_scatter, tj_lower_resize, tj_lower_fft, tj_lower_if, tj_lower_while,
    tj_lower_variable, tj_lower_custom;

static inline int64_t tj_count(const tj_tensor *tensor)
{
    return tj_shape_count(&tensor->shape);
}

/* Entry `index` of a constant integer tensor or shape value. */
static inline int64_t tj_entry(const tj_tensor *tensor, int64_t index)
{
    return tj_element_int(tensor->type, tensor->data, (size_t)index);
}

/* The narrowest type that can count through `buffer`. */
static inline tj_type tj_offset_type(const tj_buffer *buffer)
{
    return buffer->count <= INT32_MAX ? TJ_INT32 : TJ_INT64;
}

/* ---- Tensors as views (values.c) ---- */

tj_view tj_view_of(tj_lowering *l, const tj_tensor *tensor);
void tj_define(tj_lowering *l, const tj_tensor *tensor, tj_view view);
tj_view tj_whole(tj_buffer *buffer);
/* A new working buffer. */
tj_view tj_blank(tj_lowering *l, tj_type type, int64_t count, const char *name);
/* A constant that repeats one value. */
tj_view tj_uniform(tj_plan *plan, tj_type type, tj_scalar value, int64_t count);
/* A constant of a node's `type` that varies along one axis of `shape`: entry(context, i) at position i. */
typedef tj_scalar tj_entry_function(const void *context, int64_t position);
tj_view tj_tabulate(tj_lowering *l, tj_type type, const tj_shape *shape, int axis, tj_entry_function *entry,
                    const void *context);

/* Where to keep what is made from a constant, so that weights that many operators share are prepared once. It
 * has no buffer at first. The arguments after `view` tell the results of one function apart. */
#define TJ_MADE_FROM(l, view, ...) \
    tj_made_from(l, view, __func__, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))
tj_view *tj_made_from(tj_lowering *l, tj_view constant, const char *maker, const int64_t *facts,
                      size_t bytes);

/* These copy if they must. */
tj_view tj_dense(tj_lowering *l, tj_view view);
/* Gives each axis of `shape` one stride. */
tj_view tj_strided(tj_lowering *l, tj_view view, const tj_shape *shape, int64_t *strides);
/* Element i of the result is element order(i) of `view`; `order` only permutes and repeats. */
tj_view tj_reorder(tj_lowering *l, tj_view view, const tj_layout *order);
/* A tensor's elements, repeated to fill `shape`; their last axes line up. */
tj_view tj_broadcast(tj_lowering *l, const tj_tensor *tensor, const tj_shape *shape);

/* ---- Fusion (fuse.c) ---- */

tj_step *tj_add_step(tj_lowering *l, tj_step step);
/* No later operator may join a kernel that exists now. */
void tj_seal(tj_lowering *l);
/* A new kernel whose index is the operator's own. */
tj_expr tj_begin(tj_lowering *l, int64_t count);
/* A new kernel that follows its first whole operand through memory, so that transposes round it cancel. */
tj_expr tj_begin_along(tj_lowering *l, const tj_view *operands, size_t count);
/* A place where all of `operands` can be read, and where `target`, unless null, can be written. */
tj_expr tj_join(tj_lowering *l, const tj_view *operands, size_t count, const tj_layout *target);
/* Makes `op` the one being written at `x`. */
void tj_enter(tj_expr *x, const tj_op *op);

/* Lets later kernels read `twin` in place of `source`, if one kernel stores both. Their indices are alike. */
void tj_offer_twin(tj_lowering *l, tj_view source, tj_twin twin);

/* Views and layouts here are over the operator's index. */
tj_node *tj_read(tj_expr *x, tj_view view);
/* The position along one axis, which `positions` (from tj_layout_along) picks. */
tj_node *tj_index(tj_expr *x, const tj_layout *positions);
/* Stores a result in a new buffer, in the kernel's own order; a constant needs no store. */
tj_view tj_yield(tj_expr *x, tj_node *value);
/* Stores it in a given place instead. */
tj_store *tj_write(tj_expr *x, tj_view target, tj_node *value);
/* Joins, reads and writes. */
void tj_copy(tj_lowering *l, tj_view target, tj_view source);

/* ---- Operands in the form that a kernel wants (prepare.c) ---- */

/* Floats are decoded to `to`. Integers are converted to it, less their zero point. */
typedef struct tj_form {
    tj_type from, to;
    const tj_tensor *zero_point; /* or null */
    bool flips;                  /* from int8 to uint8, by adding 128 */
    tj_scalar fill;              /* the padding, as a `to` */
    int64_t slack;               /* elements past the end that may be read, though not used */
} tj_form;

bool tj_form_changes(const tj_form *form);
bool tj_stays_constant(tj_view view, const tj_form *form);
/* For a form whose zero point, if it has one, is a constant. */
int64_t tj_known_zero_point(const tj_form *form);
/* One element, as stored; `zero_point` is the value of the form's, if it has one. */
tj_node *tj_in_form(tj_expr *x, tj_node *value, const tj_form *form, tj_node *zero_point);
tj_view tj_converted(tj_lowering *l, tj_view view, const tj_form *form);
/* A dense tensor of border->whole, with `view`, converted, as its box. */
tj_view tj_padded(tj_lowering *l, tj_view view, const tj_form *form, const tj_border *border);
/* Checks the operator's last two inputs, if they are zero points that arrive at run time. */
void tj_check_zero_points(tj_lowering *l, const tj_op *op);

/* ---- Reductions (reduction.c) ---- */

/* Folds `term` along the kernel's reduced digits. */
tj_node *tj_reduce(tj_expr *x, tj_prim prim, tj_node *term);
/* The int32 sum, wrapping, of each run of `size` bytes. */
tj_view tj_sum_bytes(tj_lowering *l, tj_view view, int64_t size, bool is_unsigned);
/* Sums them; every partial sum of integers is required to fit. */
tj_node *tj_reduce_sum(tj_expr *x, tj_node *term);

#endif
