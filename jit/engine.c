/* Links objects into this process with ORC. */
#include "jit/module.h"
#include <llvm-c/LLJIT.h>

/* ORC would print these; the look-up that they break fails too, and is reported. */
static void ignore_error(void *context, LLVMErrorRef error)
{
    (void)context;
    LLVMConsumeError(error);
}

tj_status tj_engine_new(const tj_object *objects, size_t count, tj_engine **engine, tj_diag *diag)
{
    tj_llvm_start();
    LLVMOrcLLJITRef jit = NULL;
    TJ_TRY(tj_llvm_status(LLVMOrcCreateLLJIT(&jit, NULL), diag));
    *engine = (tj_engine *)jit;
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), ignore_error, NULL);
    for (size_t i = 0; i < count; i++) {
        LLVMMemoryBufferRef copy =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(objects[i].bytes, objects[i].size, "kernels");
        TJ_TRY(tj_llvm_status(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), copy), diag));
    }
    return TJ_OK;
}

tj_status tj_engine_find(tj_engine *engine, const char *symbol, tj_kernel_function **function, tj_diag *diag)
{
    LLVMOrcExecutorAddress address = 0;
    TJ_TRY(tj_llvm_status(LLVMOrcLLJITLookup((LLVMOrcLLJITRef)engine, &address, symbol), diag));
    memcpy(function, &address, sizeof *function);
    return TJ_OK;
}

void tj_engine_free(tj_engine *engine)
{
    if (engine)
        (void)tj_llvm_status(LLVMOrcDisposeLLJIT((LLVMOrcLLJITRef)engine), NULL);
}
