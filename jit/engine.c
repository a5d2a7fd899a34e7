/* Links objects into this process with ORC. */
#include "jit/module.h"
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Object.h>
#include <llvm-c/OrcEE.h>
#include <sys/stat.h>
#include <unistd.h>

/* ORC would print these; the look-up that they break fails too, and is reported. */
static void ignore_error(void *, LLVMErrorRef error)
{
    LLVMConsumeError(error);
}

/* Of ORC's two linkers, only this one can be given gdb's listener through the C API. */
static LLVMOrcObjectLayerRef linker_for_gdb(void *, LLVMOrcExecutionSessionRef session, const char *)
{
    LLVMOrcObjectLayerRef linker = LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker, LLVMCreateGDBRegistrationListener());
    return linker;
}

static LLVMMemoryBufferRef borrow(const tj_object *object)
{
    return LLVMCreateMemoryBufferWithMemoryRange(object->bytes, object->size, "kernels", false);
}

/* The engine knows only the symbols that the object exports, which are its kernels. */
static void list_functions(int map, tj_engine *engine, const tj_object *object)
{
    LLVMMemoryBufferRef buffer = borrow(object);
    char *message = nullptr;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, nullptr, &message);
    LLVMSymbolIteratorRef symbol = binary ? LLVMObjectFileCopySymbolIterator(binary) : nullptr;
    for (; symbol && !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        tj_kernel_function *function;
        const char *name = LLVMGetSymbolName(symbol);
        if (LLVMGetSymbolSize(symbol) && tj_engine_find(engine, name, &function, nullptr) == TJ_OK)
            dprintf(map, "%zx %zx %s\n", (size_t)function, (size_t)LLVMGetSymbolSize(symbol), name);
    }
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeBinary(binary);
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(buffer);
}

/* perf looks for the names of generated code at this path alone. */
static tj_status tell_perf(tj_engine *engine, const tj_object *objects, size_t count, tj_diag *diag)
{
    char path[sizeof "/tmp/perf-2147483647.map"];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (map < 0)
        return tj_cannot_run(diag, "cannot write %s: %s", path, strerror(errno));
    for (size_t i = 0; i < count; i++)
        list_functions(map, engine, &objects[i]);
    close(map);
    return TJ_OK;
}

/* ORC only links here, so it needs none of the CPU's features. Finding them would double its set-up time. */
static LLVMOrcJITTargetMachineBuilderRef plain_machine(void)
{
    char *triple = LLVMGetDefaultTargetTriple();
    LLVMTargetRef backend = nullptr;
    bool failed = LLVMGetTargetFromTriple(triple, &backend, nullptr);
    assert(!failed);
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(backend, triple, "", "", LLVMCodeGenLevelNone,
                                                           LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMDisposeMessage(triple);
    return LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine);
}

tj_status tj_engine_new(const tj_object *objects, size_t count, bool symbols, tj_engine **engine,
                        tj_diag *diag)
{
    tj_llvm_start();
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(builder, plain_machine());
    if (symbols)
        LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, linker_for_gdb, nullptr);
    LLVMOrcLLJITRef jit = nullptr;
    TJ_TRY(tj_llvm_status(LLVMOrcCreateLLJIT(&jit, builder), diag));
    *engine = (tj_engine *)jit;
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), ignore_error, nullptr);
    for (size_t i = 0; i < count; i++)
        TJ_TRY(tj_llvm_status(
            LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), borrow(&objects[i])), diag));
    return symbols ? tell_perf(*engine, objects, count, diag) : TJ_OK;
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
        (void)tj_llvm_status(LLVMOrcDisposeLLJIT((LLVMOrcLLJITRef)engine), nullptr);
}
