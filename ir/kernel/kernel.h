/* A plan: the kernels that compute a graph, the buffers between them, and the order in which they run. */
#ifndef TJ_IR_KERNEL_KERNEL_H
#define TJ_IR_KERNEL_KERNEL_H

#include "ir/graph.h"
#include "ir/kernel/machine.h"
#include "ir/kernel/node.h"
#include "ir/map.h"

typedef struct tj_buffer tj_buffer;
typedef struct tj_kernel tj_kernel;

/* Where a buffer lies. The spaces before TJ_SPACE_INPUT are ours, and the rest the caller's. */
typedef enum tj_space {
    TJ_SPACE_WORKING,
    TJ_SPACE_CONSTANT,
    TJ_SPACE_VARIABLE,
    TJ_SPACE_INPUT,
    TJ_SPACE_OUTPUT
} tj_space;

/* Elements of a buffer, in the order of some flat index. */
typedef struct tj_view {
    tj_buffer *buffer;
    tj_layout layout;
} tj_view;

/* Another buffer that holds the same elements less `bias`, so that they need not be stored twice. */
typedef struct tj_twin {
    tj_view view;
    int64_t bias;
    bool is_unsigned;
} tj_twin;

struct tj_buffer {
    const char *name;
    tj_space space;
    tj_type type; /* a node's */
    int64_t count;
    tj_range range;

    /* A constant has `data`; or, if nothing reads it before the program is laid out, a recipe for it. */
    const void *data;
    void (*make)(const tj_buffer *buffer, void *data);
    const void *recipe;

    tj_kernel *writer;       /* the last */
    tj_node *node;           /* its value inside that kernel, if it is the only one */
    const tj_layout *stored; /* where that kernel puts it */
    const tj_twin *twin;

    bool live;   /* something reads it (plan/finish.c) */
    bool listed; /* in the plan's `buffers` (plan/places.c) */
    size_t first_step, last_step;
    size_t place; /* the index of an input or output; otherwise a byte offset in its space */
};

/* The part of a dense buffer that lies round a box, and what fills it. */
typedef struct tj_border {
    tj_shape whole, box;
    int64_t start[TJ_MAX_RANK];
    tj_scalar fill;
} tj_border;

typedef struct tj_store {
    tj_buffer *buffer;
    const tj_layout *layout;
    tj_node *value;
    tj_node *offset;         /* added to the layout's, or null */
    const tj_border *border; /* filled as well, or null */
} tj_store;

/* A REQUIRE that could not be proved, or an ERROR_IF on a value that arrives at run time. */
typedef struct tj_check {
    tj_node *holds, *values[2];
    tj_node *doubt; /* null; or cheaper than `holds`, usually false, and true wherever that fails */
    const tj_op *op;
    const tj_shape *shape;    /* of the tensor whose element is named */
    const tj_layout *element; /* the kernel's index -> that element */
    int rank;                 /* of its operator in the kernel: the lowest failure is the one reported */
    tj_status status;
    const char *rule, *text; /* in the text, {0} and {1} stand for the values */
} tj_check;

constexpr int TJ_MAX_TILE_ROWS = 14;
constexpr int TJ_MAX_TILE_VECTORS = 8;

/* How a tile multiplies. */
typedef enum tj_multiplier {
    TJ_BY_LANES,
    TJ_BY_MATRIX, /* two rows by two columns of bytes in one instruction, in groups of eight */
    TJ_BY_PAIRS   /* the first two thirds of its depth share their multiplies (winograd.h) */
} tj_multiplier;

/* sum[batch, row, column] over taps and depth of input[batch, row, tap, depth] * weights[...]. */
typedef struct tj_contraction {
    int64_t batches, rows, columns, depth;
    tj_type operand; /* FP32, FP64, INT16, INT8, or UINT8 inputs with INT8 weights */
    tj_multiplier multiplier;
    int64_t group; /* consecutive elements of the depth that are multiplied at once */
    int64_t ways;  /* the lanes that share a column's group, if vectors of columns would be wasteful */
    int64_t tile_rows, tile_columns;
    bool may_keep_sums; /* a short expression may be repeated for each row, with its sums in registers */
    int64_t part_rows;  /* a thread goes through all the weights for this many rows, before the next */

    tj_view input; /* over batches and rows */
    tj_layout taps;
    tj_view weights;   /* over batches, panels of tile_columns, and groups: where such a group's row starts */
    tj_type shortened; /* TJ_UNKNOWN; or INT8, INT16, BF16 or FP16, if they are kept in that */
    const struct tj_winograd *winograd; /* null for the direct method */
} tj_contraction;

/* In groups. The last third overlaps the second if it must. */
static inline int64_t tj_third(const tj_contraction *c)
{
    return tj_ceil_div(c->depth / c->group, 3);
}

/* Narrow rows of integers are finished several at a time, so that they fill a register once they are bytes.
 */
static inline int64_t tj_rows_together(const tj_machine *machine, const tj_contraction *c, int64_t rows)
{
    if (tj_is_real(c->operand) || c->columns > c->tile_columns)
        return 1;
    int64_t together = tj_max(machine->vector_bytes / tj_power_above(c->columns), 1);
    while (rows % together || c->rows % together)
        together /= 2;
    return together;
}

struct tj_kernel {
    size_t step;
    int64_t count;                     /* of elements; the kernel's index runs over them */
    tj_layout order;                   /* its index -> that of the operator that began it */
    const tj_contraction *contraction; /* null for a map */
    int64_t reduce_step, reduce_size;  /* a map may fold the digits index / step % size; or both are 0 */
    int64_t slide_step, slide_size;    /* neighbours along these digits load the same elements; or 0 */
    bool walks;   /* so do neighbours along the next digits, which are to be taken one after another */
    bool serial;  /* its stores may collide, and the last must win */
    int64_t macs; /* multiply-adds, for profiles */
    tj_type mac_type;

    tj_map known; /* every node, by its content */
    size_t size;  /* how many */
    tj_store *stores;
    tj_check *checks;
    const tj_op **ops;
    size_t store_count, check_count, op_count;

    tj_node **nodes; /* once finished: those in use, operands first */
    size_t node_count;
};

typedef enum tj_step_kind { TJ_STEP_KERNEL, TJ_STEP_JUMP, TJ_STEP_JUMP_UNLESS, TJ_STEP_CUSTOM } tj_step_kind;

/* A pointer that a step is given. A kernel's accesses are relative to it, so that kernels can be shared. */
typedef struct tj_argument {
    tj_buffer *buffer;
    int64_t offset;
} tj_argument;

/* The steps of a WHILE_LOOP, both ends included. */
typedef struct tj_cycle {
    size_t first, last;
    const struct tj_cycle *outer;
} tj_cycle;

typedef struct tj_step {
    tj_step_kind kind;
    tj_kernel *kernel; /* null once it has turned out to do nothing */
    const tj_op *op;   /* a CUSTOM */
    size_t target;
    const tj_cycle *cycle;
    tj_argument *arguments;
    size_t argument_count;
} tj_step;

/* An input, output or variable. */
typedef struct tj_port {
    const tj_tensor *tensor;
    tj_buffer *buffer;
    tj_buffer *written; /* for a variable with no initial value: one byte, set by the first write */
} tj_port;

typedef struct tj_plan {
    tj_arena arena;
    tj_machine machine;
    tj_options options;
    double constant_bytes; /* of the graph */
    tj_map layouts;
    double folding_left; /* what constants may still cost, in steps or in bytes; the rest wait for run time */

    tj_step *steps;
    size_t step_count;
    tj_port *ports[TJ_VARIABLE + 1];
    size_t port_counts[TJ_VARIABLE + 1];

    /* Once memory is planned, for each space that is ours: the buffers in use, and their bytes. */
    tj_buffer **buffers[TJ_SPACE_INPUT];
    size_t buffer_counts[TJ_SPACE_INPUT], space_sizes[TJ_SPACE_INPUT];
} tj_plan;

/* The node type that holds a tensor's elements as they lie in memory. */
tj_type tj_stored_type(tj_type type);

tj_buffer *tj_buffer_new(tj_plan *plan, tj_space space, tj_type type, int64_t count, const char *name);
size_t tj_buffer_bytes(const tj_buffer *buffer);
/* A constant that borrows `data`. */
tj_buffer *tj_constant(tj_plan *plan, tj_type type, int64_t count, const void *data, const char *name);
/* Zeroed room for a constant. Planning is abandoned if there is none. */
void *tj_plan_memory(tj_plan *plan, tj_type type, int64_t count);

/* A lasting copy. Equal layouts share one, so their pointers can be compared. */
const tj_layout *tj_intern(tj_plan *plan, const tj_layout *layout);

/* The index of the argument that points into `buffer`, or the count if none does. */
size_t tj_argument_index(const tj_step *step, const tj_buffer *buffer);

/* Whether a node looks bytes up in one table that has all of 256 entries. */
bool tj_is_byte_table(const tj_node *node);

/* Roughly how many operations on single elements a finished kernel makes. */
double tj_kernel_work(const tj_kernel *kernel);
/* Whether so much work is over, in a program that runs once, before better code for it could be made. */
bool tj_is_fleeting(const tj_plan *plan, double work);

#endif
