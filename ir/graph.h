/* The operator graph: one form for every TOSA version, modelled on 1.x. The graph's arena owns all of it.
 *
 * After tj_pass_upgrade, which is all that lowering sees:
 *   - each block's operators are in an order that can be run, and each tensor is written once;
 *   - operands, their types and their shapes are those of TOSA 1.x, and are valid. UINT8 and UINT16
 *     remain as names for the bits of INT8 and INT16, with RESCALE's flags set to match; a float
 *     convolution's output may be fp32 when its input is narrower. Of the 1.1 draft only its types
 *     remain: int64, and the narrow floats, which CAST takes to and from fp32;
 *   - a tensor with `data` is a constant, whether or not an operator produces it; shape values have it;
 *   - a block may read the tensors of the block that runs it;
 *   - variables are touched by VARIABLE_READ (no inputs) and VARIABLE_WRITE (no outputs) alone. */
#ifndef TJ_IR_GRAPH_H
#define TJ_IR_GRAPH_H

#include "ir/diag.h"
#include "ir/map.h"
#include "ir/types.h"

typedef enum tj_opcode {
#define TJ_OP(code, ...) TJ_OP_##code,
#include "ir/ops.def"
#undef TJ_OP
    TJ_OP_COUNT
} tj_opcode;

constexpr int TJ_BLOCK_SIZE = 32;

typedef struct tj_op tj_op;
typedef struct tj_block tj_block;

typedef struct tj_tensor {
    const char *name;
    size_t id; /* below the graph's tensor_count */
    tj_type type;
    tj_shape shape;   /* a shape value of n entries has the shape [n] */
    const void *data; /* laid out as a buffer is (tosa_jit.h), at any alignment; or null */
    tj_op *producer;
    bool synthetic; /* made by a reader or a pass: the file does not name it */

    /* The rest is for the readers and the checks. A dimension of -1 is unknown until it is inferred. */
    tj_block *block;   /* where it is declared */
    size_t variable;   /* 1 + the index of the variable that it stands for, or 0 */
    size_t data_short; /* how many bytes the file's data lacks; `data` is then null */
    /* A block-scaled tensor has one for every TJ_BLOCK_SIZE values along its last axis. The upgrade makes
     * the two separate operands. */
    struct tj_tensor *scales;
    bool is_scales, unranked, undeclared, is_input;
    /* Was an attribute in an older TOSA. It is int64 or fp64 until the upgrade narrows it. */
    bool from_attribute;
} tj_tensor;

typedef struct tj_ints {
    const int64_t *at;
    size_t count;
} tj_ints;

typedef enum tj_nan_mode { TJ_NAN_UNSET, TJ_NAN_PROPAGATE, TJ_NAN_IGNORE } tj_nan_mode;
typedef enum tj_rounding { TJ_ROUND_UNSET, TJ_ROUND_SINGLE, TJ_ROUND_INEXACT, TJ_ROUND_DOUBLE } tj_rounding;
typedef enum tj_resize_mode { TJ_RESIZE_UNSET, TJ_RESIZE_NEAREST, TJ_RESIZE_BILINEAR } tj_resize_mode;

/* The attributes of all operators; each uses a few. */
typedef struct tj_attrs {
    int64_t axis;
    tj_ints kernel, stride, dilation, perms;
    tj_ints pad; /* TRANSPOSE_CONV2D's out_pad too */
    tj_type acc_type;
    tj_nan_mode nan_mode;
    tj_rounding rounding;
    tj_resize_mode resize_mode;
    tj_scalar min, max; /* CLAMP's bounds, which the tensor's type can hold */
    bool local_bound, inverse, round, scale32, per_channel, input_unsigned, output_unsigned;
    tj_block *blocks[2]; /* then and else; or condition and body */
    size_t variable;     /* an index into the graph's variables */
    const char *custom_domain, *custom_name;
    const void *custom_data;
    size_t custom_size;

    /* The older, laxer rule applies: a logical shift may count up to 31 whatever the type; POW takes any
     * operands; SCATTER may repeat an index, and the last wins; SLICE's size may be -1. */
    bool lax;

    /* Only before the upgrade. */
    tj_ints output_shape; /* TRANSPOSE_CONV2D in 0.x */
    const char *block_names[2];
    int64_t block_size;
    bool allow_broadcast;
} tj_attrs;

struct tj_op {
    tj_opcode code;
    tj_origin origin;
    tj_tensor **inputs, **outputs;
    size_t input_count, output_count;
    tj_attrs attrs;
    bool synthetic; /* made by a pass */
    bool broken;    /* its operands are not all there, so no rule can be applied */
    int visit;      /* for sorting */
};

struct tj_block {
    const char *name;
    tj_op **ops;
    tj_tensor **inputs, **outputs;
    size_t op_count, input_count, output_count;
    size_t id;    /* below the graph's block_count */
    tj_map names; /* of its tensors */
};

/* A broken rule, kept to be reported later. */
typedef struct tj_fault {
    tj_status status;
    const tj_origin *origin;
    const char *rule, *text;
} tj_fault;

typedef struct tj_faults {
    tj_fault *at;
    size_t count;
    size_t worded[TJ_CANNOT_RUN + 1]; /* how many of each status have a text; the rest are only counted */
} tj_faults;

/* What a valid graph asks of an implementation, found before the upgrade. */
typedef struct tj_usage {

    unsigned needs;     /* of tj_need */
    tj_fault beyond_8k; /* the first limit of level 8K that it passes; all zero if there is none */
} tj_usage;

typedef enum tj_graph_state {
    TJ_GRAPH_READ,
    TJ_GRAPH_LINKED,
    TJ_GRAPH_TANGLED,
    TJ_GRAPH_UPGRADED
} tj_graph_state;

struct tj_graph {
    tj_arena arena;
    int version; /* as tj_graph_tosa_version gives it */
    tj_block *main;
    size_t tensor_count;
    tj_tensor **variables; /* `data` is the initial value, if there is one */
    size_t variable_count;

    tj_block **blocks;
    size_t block_count, op_count;
    tj_map variable_names;
    struct tj_file *file; /* a mapped file that constants point into, or null */
    struct tj_source *source;
    tj_graph_state state;
    tj_faults structure_faults;
    tj_usage usage;
};

#endif
