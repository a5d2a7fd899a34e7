/* One LLVM module, from its first function to its machine code. */
#ifndef TJ_JIT_MODULE_H
#define TJ_JIT_MODULE_H

#include "jit/emit/emit.h"
#include "jit/jit.h"

typedef struct tj_module {
    tj_emitter emitter;
    LLVMTargetMachineRef machine;
    bool hot;
} tj_module;

/* Emits the units. Whatever the result, close the module afterwards. */
[[nodiscard]] tj_status tj_module_open(tj_module *m, const tj_target *target, tj_unit *const *units,
                                       size_t count, bool readable, tj_diag *diag);
/* Optimises, and generates code. */
[[nodiscard]] tj_status tj_module_finish(tj_module *m, LLVMCodeGenFileType kind, tj_object *object,
                                         tj_diag *diag);
void tj_module_close(tj_module *m);

/* Needs: invariant code hoisted out of loops. Makes code generation quicker (bases.c). */
void tj_freeze_bases(tj_emitter *e);
/* Keeps vectors of odd sizes in registers between blocks (odd_vectors.c). */
void tj_pad_odd_vectors(tj_emitter *e);

/* TJ_OK for no error; otherwise reports and consumes it. */
tj_status tj_llvm_status(LLVMErrorRef error, tj_diag *diag);

#endif
