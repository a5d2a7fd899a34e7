/* A compiled program: kernel objects, a blob of packed constants, and a schedule. Apart from the fields
 * marked as belonging to this process, it is plain data that refers to neither the graph nor the plan.
 * lib/cache/image.c follows every pointer in it. */
#ifndef TJ_LIB_PROGRAM_H
#define TJ_LIB_PROGRAM_H

#include "jit/jit.h"
#include "lib/pages.h"
#include "lib/pool.h"

/* Where a pointer that a step is given comes from. */
typedef struct tj_address {
    tj_space space;
    size_t port;   /* for inputs and outputs */
    size_t offset; /* in bytes */
} tj_address;

/* How to word a failed check. */
typedef struct tj_complaint {
    tj_origin origin;
    tj_status status;
    const char *rule, *text;
    bool real[2];   /* whether each value is a float */
    tj_shape shape; /* of rank -1 if no element is to be named */
} tj_complaint;

typedef struct tj_custom {
    tj_origin origin;
    tj_custom_call call; /* without its buffers */
} tj_custom;

typedef struct tj_instruction {
    tj_step_kind kind;
    size_t first_address, address_count;
    size_t target; /* of a jump */

    tj_kernel_function *function; /* belongs to this process */
    int64_t tasks, grain;         /* grain: the fewest that are worth giving to a thread */
    int64_t eager_grain;          /* the same where threads have proved cheap (pace.h) */
    const tj_complaint *complaints;
    size_t complaint_count;
    const tj_custom *custom;
    tj_step_profile about; /* its name is the kernel's symbol */
} tj_instruction;

typedef struct tj_variable {
    size_t offset;
    const void *initial;   /* or null, */
    size_t written_offset; /* and then this byte says whether it has a value */
} tj_variable;

struct tj_program {
    tj_arena arena;
    tj_tensor_info *ports[TJ_VARIABLE + 1];
    size_t port_counts[TJ_VARIABLE + 1];
    tj_variable *variables;
    tj_instruction *instructions;
    tj_address *addresses;
    size_t instruction_count, address_count;

    size_t space_sizes[TJ_SPACE_INPUT], scratch_bytes;
    double port_bytes;                 /* of the inputs and outputs together */
    tj_offsets guards[TJ_SPACE_INPUT]; /* with options.guard_pages */
    bool guard_scratch;
    tj_pages constants;
    tj_object *objects;
    size_t object_count;

    int threads;       /* belongs to this process */
    tj_engine *engine; /* likewise */
};

/* A plan, with the target that it is for and its distinct kernels. */
typedef struct tj_build {
    tj_target target;
    tj_plan plan;
    tj_units units;
} tj_build;

/* Checks and plans. Whatever the result, release build->plan.arena afterwards. */
[[nodiscard]] tj_status tj_build_plan(tj_graph *graph, const tj_options *options, tj_build *build,
                                      tj_diag *diag);

/* As many of the program's threads as there is the memory for. */
int tj_compiling_threads(const tj_program *program);
/* Fills in the program's objects and constants, with a pool of that many threads. */
[[nodiscard]] tj_status tj_generate(tj_build *build, tj_pool *pool, tj_program *program, tj_diag *diag);
/* Writes one constant into the blob, which starts as zeros. */
void tj_place_constant(const tj_buffer *buffer, char *blob);

/* Needs: units that have been emitted. Fills in the program's ports, sizes and instructions. */
[[nodiscard]] tj_status tj_schedule(const tj_build *build, tj_program *program, tj_diag *diag);

/* Links the program's objects and finds its kernels. */
[[nodiscard]] tj_status tj_program_link(tj_program *program, bool symbols, tj_diag *diag);

#endif
