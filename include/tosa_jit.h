/* tosa-jit: load a TOSA graph, compile it for this CPU, and run it on your own buffers.
 *
 *     file --tj_graph_load_file--> tj_graph --tj_compile--> tj_program --tj_context_new--> tj_context
 *
 * No function prints, exits or aborts on bad input. One that can fail returns a tj_status and adds its
 * reasons to `diag`, which may be NULL. Every _free function accepts NULL. */
#ifndef TOSA_JIT_H
#define TOSA_JIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TJ_API __attribute__((visibility("default")))
#define TJ_MUST_USE __attribute__((warn_unused_result))

/* The library's own version, such as "0.1.0". */
TJ_API const char *tj_version(void);

/* ---- Outcomes and diagnostics ---- */

/* The first three are the specification's outcomes. All four are the command's exit codes. */
typedef enum tj_status {
    TJ_OK = 0,
    TJ_UNPREDICTABLE = 1, /* a REQUIRE or LEVEL_CHECK failed */
    TJ_ERROR = 2,         /* an ERROR_IF is true */
    TJ_CANNOT_RUN = 3     /* wrong usage, an unreadable or unsupported file, a limit, a cancelled run */
} tj_status;

typedef struct tj_message {
    tj_status status;
    const char *text;     /* one printable line that holds all the rest, without the file's name */
    const char *rule;     /* such as "ConvOutputShapeNonInteger", or NULL */
    int64_t op_index;     /* the operator's position in its block, or -1 */
    const char *op_name;  /* such as "CONV2D", or NULL */
    const char *tensor;   /* the operator's first output, or NULL */
    const char *location; /* where the exporter says that the operator came from, or NULL */
} tj_message;

/* A list of messages, owned by the caller and used by one thread at a time. */
typedef struct tj_diag tj_diag;

TJ_API tj_diag *tj_diag_new(void);
TJ_API void tj_diag_free(tj_diag *diag);
TJ_API void tj_diag_clear(tj_diag *diag);
TJ_API size_t tj_diag_count(const tj_diag *diag);
/* Valid until the list changes. NULL past the end. */
TJ_API const tj_message *tj_diag_message(const tj_diag *diag, size_t index);
/* The first message's text, or "" if there is none. */
TJ_API const char *tj_diag_text(const tj_diag *diag);

/* ---- Tensors ---- */

/* A buffer is dense and row-major, in the host's byte order, at any alignment. Elements narrower than a
 * byte take one byte each; int48 and shape elements take eight. Any non-zero bool reads as true. */
typedef enum tj_type {
    TJ_UNKNOWN,
    TJ_BOOL,
    TJ_INT4,
    TJ_INT8,
    TJ_INT16,
    TJ_INT32,
    TJ_INT48,
    TJ_INT64,
    TJ_UINT8,  /* TOSA 0.x only */
    TJ_UINT16, /* TOSA 0.x only */
    TJ_SHAPE,
    TJ_FP16,
    TJ_BF16,
    TJ_FP32,
    TJ_FP64, /* no graph has it; tensor files may */
    TJ_FP8E4M3,
    TJ_FP8E5M2,
    TJ_FP6E2M3,
    TJ_FP6E3M2,
    TJ_FP4E2M1,
    TJ_FP8UE8M0,
    TJ_MXINT8,
    TJ_TYPE_COUNT
} tj_type;

#define TJ_MAX_RANK 32

typedef struct tj_shape {
    int rank;
    int64_t dims[TJ_MAX_RANK];
} tj_shape;

typedef struct tj_tensor_info {
    const char *name;
    tj_type type;
    tj_shape shape;
    size_t size; /* of its buffer, in bytes */
} tj_tensor_info;

typedef enum tj_role { TJ_INPUT, TJ_OUTPUT, TJ_VARIABLE } tj_role;

TJ_API const char *tj_type_name(tj_type type); /* "int8", "fp32", ... */
TJ_API size_t tj_type_size(tj_type type);      /* bytes that one element takes in a buffer */
TJ_API bool tj_type_is_float(tj_type type);
/* Element `index` of a buffer. tj_element_int is for integer and bool types, tj_element_float for any. */
TJ_API int64_t tj_element_int(tj_type type, const void *buffer, size_t index);
TJ_API double tj_element_float(tj_type type, const void *buffer, size_t index);
/* Integers wrap to the type's width; floats round to nearest even. */
TJ_API void tj_set_element_int(tj_type type, void *buffer, size_t index, int64_t value);
TJ_API void tj_set_element_float(tj_type type, void *buffer, size_t index, double value);

/* ---- Graphs ---- */

typedef struct tj_graph tj_graph;

typedef enum tj_level { TJ_LEVEL_8K, TJ_LEVEL_NONE } tj_level;

/* Reads a graph, finding its format from its content. It is not checked yet. */
TJ_API TJ_MUST_USE tj_status tj_graph_load_file(const char *path, tj_graph **graph, tj_diag *diag);
/* The same from memory, which is copied. */
TJ_API TJ_MUST_USE tj_status tj_graph_load_memory(const void *bytes, size_t size, tj_graph **graph,
                                                  tj_diag *diag);
TJ_API void tj_graph_free(tj_graph *graph);

/* Applies the rules of the graph's own TOSA version and lists every independent failure; an error wins
 * over an unpredictable result. tj_compile calls it. A graph that has passed is never changed again,
 * so threads may share it from then on. */
TJ_API TJ_MUST_USE tj_status tj_graph_check(tj_graph *graph, tj_level level, tj_diag *diag);

/* The TOSA version as major * 100 + minor for 0.x (40, 80), and 100 for 1.0, 110 for 1.1. */
TJ_API int tj_graph_tosa_version(const tj_graph *graph);
TJ_API size_t tj_graph_count(const tj_graph *graph, tj_role role);
/* Names live as long as the graph. All zero past the end. */
TJ_API tj_tensor_info tj_graph_tensor(const tj_graph *graph, tj_role role, size_t index);

/* A block-scaled input or output counts as two: its values, and next its scales, for which this is true. */
TJ_API bool tj_graph_is_scales(const tj_graph *graph, tj_role role, size_t index);

/* A graph may leave dimensions (as -1) or whole shapes unknown; such a tensor's size is 0. Give each such
 * input its shape before tj_graph_check, which infers all the others. For another shape, load the graph
 * again. */
TJ_API TJ_MUST_USE tj_status tj_graph_set_input_shape(tj_graph *graph, size_t index, const tj_shape *shape,
                                                      tj_diag *diag);

/* A Markdown page of every operator with its types, versions and extensions, or NULL. Release it with free().
 */
TJ_API char *tj_support_table(void);

/* The profiles and extensions that a checked graph needs, by their names in TOSA 1.x, such as "PRO-INT" and
 * "EXT-BF16". NULL past the end. A graph that names no profile can run in either. */
TJ_API const char *tj_graph_need(const tj_graph *graph, size_t index);

typedef struct tj_operator_info {
    const char *name;              /* as the file spells it */
    const char *block;             /* NULL in the main block */
    int64_t index;                 /* in its block, as the file lists them */
    const char *location;          /* or NULL */
    const tj_tensor_info *outputs; /* those that the file names */
    size_t output_count;
    const void *constant; /* the first output's buffer, if it is a constant */
} tj_operator_info;

/* Calls `visit` for the operators of every block. Before tj_graph_check they are the file's own. Afterwards
 * they are in an order that can run, and one that was rewritten as several appears several times. */
TJ_API void tj_graph_visit(const tj_graph *graph, void (*visit)(const tj_operator_info *op, void *user),
                           void *user);

/* ---- Programs ---- */

/* All zero, or a NULL pointer to it, asks for the defaults. */
typedef struct tj_options {
    int threads;             /* for compiling and running; 0 is every core that the process may use */
    const char *cpu;         /* an LLVM name such as "x86-64-v3"; NULL is this machine's */
    const char *target;      /* an LLVM triple, for code that will run elsewhere; NULL is this machine's */
    tj_level level;          /* the limits to check */
    bool keep_intermediates; /* adds every other computed tensor of the main block to the outputs */
    bool once;               /* it will run only once or twice, so compile for the soonest result */
    bool cache;              /* keeps programs under $XDG_CACHE_HOME/tosa-jit, and looks there first */
    bool symbols;            /* names the kernels to gdb, and to perf in /tmp/perf-PID.map */
    int cache_megabytes;     /* the most that the cache may hold; 0 is 2048 */

    /* For testing the compiler itself. */
    bool no_fusion;    /* every operator gets kernels of its own */
    bool full_effort;  /* even the smallest kernel is tiled, threaded and optimised as a large one is */
    bool guard_pages;  /* constants and working buffers each lie against an inaccessible page */
    bool guard_starts; /* with guard_pages: at their first byte instead of their last */
} tj_options;

/* Machine code and packed constants. It is immutable, and does not need its graph any more. */
typedef struct tj_program tj_program;

TJ_API TJ_MUST_USE tj_status tj_compile(tj_graph *graph, const tj_options *options, tj_program **program,
                                        tj_diag *diag);
/* Free its contexts first. */
TJ_API void tj_program_free(tj_program *program);
TJ_API size_t tj_program_count(const tj_program *program, tj_role role);
TJ_API tj_tensor_info tj_program_tensor(const tj_program *program, tj_role role, size_t index);
TJ_API int tj_program_threads(const tj_program *program);

typedef enum tj_stage {
    TJ_STAGE_PARSED,    /* the operators as read */
    TJ_STAGE_OPTIMIZED, /* the fused kernels and their buffers */
    TJ_STAGE_LLVM,      /* LLVM IR as we emit it */
    TJ_STAGE_LLVM_OPT,  /* the same after LLVM's passes */
    TJ_STAGE_ASM,
    TJ_STAGE_DOT /* Graphviz, with each kernel's operators boxed */
} tj_stage;

/* Describes a stage of compilation. Release `*text` with free(). */
TJ_API TJ_MUST_USE tj_status tj_dump(tj_graph *graph, const tj_options *options, tj_stage stage, char **text,
                                     tj_diag *diag);

/* ---- Ahead of time ---- */

/* Release both with free(). */
typedef struct tj_object_files {
    void *object; /* ELF */
    size_t object_size;
    char *header; /* C */
} tj_object_files;

/* Compiles a graph for options->target and options->cpu, into an object that needs neither LLVM nor this
 * library. It defines NAME_init, NAME_run and NAME_variable, which the header describes. */
TJ_API TJ_MUST_USE tj_status tj_compile_object(tj_graph *graph, const tj_options *options, const char *name,
                                               tj_object_files *files, tj_diag *diag);

/* ---- Running ---- */

/* One caller's working memory, variables and worker threads. Use one for each thread that runs a program. */
typedef struct tj_context tj_context;

TJ_API TJ_MUST_USE tj_status tj_context_new(const tj_program *program, tj_context **context, tj_diag *diag);
TJ_API void tj_context_free(tj_context *context);

/* Takes one buffer for each input and output, in order. No output may overlap another buffer.
 * Unless the result is TJ_OK the outputs hold nothing of use. */
TJ_API TJ_MUST_USE tj_status tj_run(tj_context *context, const void *const *inputs, void *const *outputs,
                                    tj_diag *diag);

/* Makes the current run, or else the next one, stop between two kernels with TJ_CANNOT_RUN.
 * Safe from any thread and from a signal handler. */
TJ_API void tj_context_cancel(tj_context *context);

/* Variables keep their values from one run to the next. */
TJ_API TJ_MUST_USE tj_status tj_variable_get(const tj_context *context, size_t index, void *buffer,
                                             tj_diag *diag);
TJ_API TJ_MUST_USE tj_status tj_variable_set(tj_context *context, size_t index, const void *buffer,
                                             tj_diag *diag);
TJ_API void tj_variables_reset(tj_context *context);

/* What a CUSTOM operator asks of the host. */
typedef struct tj_custom_call {
    const char *domain, *name;
    const void *attributes; /* its implementation_attrs */
    size_t attributes_size;
    size_t input_count, output_count;
    const tj_tensor_info *input_info, *output_info;
    const void *const *inputs;
    void *const *outputs;
} tj_custom_call;

/* Returning anything but TJ_OK ends the run with that status. */
typedef tj_status (*tj_custom_function)(const tj_custom_call *call, void *user);

/* Has `function` run this context's CUSTOM operators of that domain and name. */
TJ_API void tj_context_set_custom(tj_context *context, const char *domain, const char *name,
                                  tj_custom_function function, void *user);

/* ---- Profiling ---- */

typedef struct tj_step_profile {
    const char *name;      /* the kernel's symbol */
    const char *operators; /* those fused into it, such as "CONV2D RESCALE CLAMP" */
    const char *method;    /* how it is computed, with its shape */
    int64_t macs;          /* multiply-accumulates by the operators' definitions */
    tj_type mac_type;      /* of the operands that they multiply */
    int64_t bytes;         /* read and written */
    double start_ms, ms;   /* in the last profiled run */
} tj_step_profile;

/* Makes later runs time each step. */
TJ_API void tj_context_profile(tj_context *context, bool on);
TJ_API size_t tj_profile_count(const tj_context *context);
TJ_API tj_step_profile tj_profile_step(const tj_context *context, size_t index);

/* ---- Tensor files and test cases ---- */

/* Fills `buffer` from a .npy file or a JSON tensor of the tensor's shape. The file may have another width of
 * integer for an integer, or of float for a float, if every value fits exactly. Floats that NumPy lacks may
 * also be raw bits, as the reference model saves them. */
TJ_API TJ_MUST_USE tj_status tj_tensor_read(const char *path, const tj_tensor_info *info, void *buffer,
                                            tj_diag *diag);
TJ_API TJ_MUST_USE tj_status tj_tensor_read_shape(const char *path, tj_shape *shape, tj_diag *diag);

typedef union tj_value {
    int64_t integer; /* for integer and bool types */
    double real;
} tj_value;

/* Reads another implementation's result, a value for each element, as conformance suites ask: axes of size 1
 * do not count, integers wrap to the tensor's type, and floats keep the file's precision. */
TJ_API TJ_MUST_USE tj_status tj_tensor_read_expected(const char *path, const tj_tensor_info *info,
                                                     tj_value *values, tj_diag *diag);

/* Writes a .npy file, in the element type that the reference model of that TOSA version uses, and flushes. */
TJ_API TJ_MUST_USE tj_status tj_tensor_write(FILE *stream, const tj_tensor_info *info, const void *buffer,
                                             int tosa_version, tj_diag *diag);

typedef struct tj_strings {
    const char **at;
    size_t count;
} tj_strings;

/* A desc.json, with its own names for the fields. Each list of files is as long as its list of names;
 * expected_result_file goes with ofm_name, or is empty. */
typedef struct tj_case {
    const char *path, *folder; /* of the descriptor; its files are relative to that folder */
    const char *tosa_file;
    tj_strings ifm_name, ifm_file, ofm_name, ofm_file, variable_name, variable_file, expected_result_file;
    tj_status expected_status;
    bool has_compliance, has_data_gen; /* in its meta field */
} tj_case;

/* Takes a descriptor or its folder. For any other path, such as a graph's, `*test` is NULL and all is well.
 */
TJ_API TJ_MUST_USE tj_status tj_case_load(const char *path, tj_case **test, tj_diag *diag);
TJ_API void tj_case_free(tj_case *test);

/* ---- Text from files ---- */

/* A copy with control characters and malformed UTF-8 written as \xNN, or NULL. Release it with free(). */
TJ_API char *tj_text_printable(const char *text);
/* The candidate that `word` is, or is most likely a misspelling of; or NULL. */
TJ_API const char *tj_text_nearest(const char *word, tj_strings candidates);

#ifdef __cplusplus
}
#endif

#endif
