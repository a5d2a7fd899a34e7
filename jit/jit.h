/* From a plan's kernels to machine code. No LLVM type shows here. */
#ifndef TJ_JIT_JIT_H
#define TJ_JIT_JIT_H

#include "ir/kernel/kernel.h"
#include "jit/abi.h"
#include "jit/target.h"
#include <stdio.h>

/* One function, which serves every step whose kernel is the same. */
typedef struct tj_unit {
    const tj_step *step; /* the first of them */
    const char *symbol;
    double work;                  /* of all of them */
    bool hot;                     /* worth optimising */
    int64_t tasks, scratch_bytes; /* known once it is emitted */
} tj_unit;

typedef struct tj_units {
    tj_unit **all;
    size_t count;
    tj_unit **of_step; /* null where a step has no kernel */
} tj_units;

tj_units tj_find_units(tj_plan *plan);

/* The most memory that LLVM is expected to work in, with these units as one module. */
size_t tj_module_room(tj_unit *const *units, size_t count);
/* Fails unless the process can still have `working` bytes, and keep the code of all the units. */
[[nodiscard]] tj_status tj_check_room(const tj_units *units, size_t working, tj_diag *diag);

/* An object file; release `bytes` with free(). */
typedef struct tj_object {
    char *bytes;
    size_t size;
} tj_object;

/* Compiles units into one object. Calls share nothing, so they can run at once. */
[[nodiscard]] tj_status tj_compile_units(const tj_target *target, tj_unit *const *units, size_t count,
                                         tj_object *object, tj_diag *diag);
/* For TJ_STAGE_LLVM, TJ_STAGE_LLVM_OPT and TJ_STAGE_ASM. */
[[nodiscard]] tj_status tj_print_units(FILE *stream, const tj_target *target, const tj_units *units,
                                       tj_stage stage, tj_diag *diag);

/* Objects, linked into this process by ORC. */
typedef struct tj_engine tj_engine;

/* The objects must outlive it. With `symbols`, perf and gdb are told of their functions. */
[[nodiscard]] tj_status tj_engine_new(const tj_object *objects, size_t count, bool symbols,
                                      tj_engine **engine, tj_diag *diag);
[[nodiscard]] tj_status tj_engine_find(tj_engine *engine, const char *symbol, tj_kernel_function **function,
                                       tj_diag *diag);
void tj_engine_free(tj_engine *engine);

#endif
