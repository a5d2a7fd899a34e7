#include "jit/module.h"
#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>

/* The IR is already vectorised and tiled. It needs only its phis, its common subexpressions found, and what
 * does not change hoisted out of loops; instruction selection does the rest. */
static const char hot_passes[] = "function(mem2reg,early-cse,loop-mssa(licm))";
/* The quick register allocator keeps nothing across blocks, and would copy each phi through memory twice. */
static const char cold_passes[] = "function(early-cse)";

tj_status tj_llvm_status(LLVMErrorRef error, tj_diag *diag)
{
    if (!error)
        return TJ_OK;
    char *message = LLVMGetErrorMessage(error);
    tj_status status = tj_cannot_run(diag, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return status;
}

static tj_status message_status(bool failed, char *message, tj_diag *diag)
{
    tj_status status = failed ? tj_cannot_run(diag, "LLVM: %s", message) : TJ_OK;
    LLVMDisposeMessage(message);
    return status;
}

static tj_status create_machine(tj_module *m, const tj_target *target, tj_diag *diag)
{
    LLVMTargetRef backend = nullptr;
    char *message = nullptr;
    bool failed = LLVMGetTargetFromTriple(target->triple, &backend, &message);
    TJ_TRY(message_status(failed, message, diag));
    m->machine = LLVMCreateTargetMachine(backend, target->triple, target->cpu, target->attributes,
                                         m->hot ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone,
                                         LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(m->machine);
    LLVMSetModuleDataLayout(m->emitter.module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(m->emitter.module, target->triple);
    return TJ_OK;
}

tj_status tj_module_open(tj_module *m, const tj_target *target, tj_unit *const *units, size_t count,
                         bool readable, tj_diag *diag)
{
    tj_llvm_start();
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(context, !readable);
    *m = (tj_module){{context, LLVMModuleCreateWithNameInContext("tosa", context),
                      LLVMCreateBuilderInContext(context), target, &target->machine}};
    for (size_t i = 0; i < count; i++)
        m->hot |= units[i]->hot;
    TJ_TRY(create_machine(m, target, diag));
    tj_emitter *e = &m->emitter;
    for (size_t i = 0; i < count; i++) {
        e->step = units[i]->step;
        e->hot = units[i]->hot;
        tj_emit_kernel(e, units[i]->symbol);
        units[i]->tasks = e->tasks;
        units[i]->scratch_bytes = e->scratch_bytes;
    }
    return TJ_OK;
}

static tj_status optimise(tj_module *m, tj_diag *diag)
{
    char *message = nullptr;
    bool failed = LLVMVerifyModule(m->emitter.module, LLVMReturnStatusAction, &message);
    TJ_TRY(message_status(failed, message, diag));
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error =
        LLVMRunPasses(m->emitter.module, m->hot ? hot_passes : cold_passes, m->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (m->hot)
        tj_freeze_bases(&m->emitter);
    tj_pad_odd_vectors(&m->emitter);
    return tj_llvm_status(error, diag);
}

tj_status tj_module_finish(tj_module *m, LLVMCodeGenFileType kind, tj_object *object, tj_diag *diag)
{
    TJ_TRY(optimise(m, diag));
    LLVMMemoryBufferRef buffer = nullptr;
    char *message = nullptr;
    bool failed = LLVMTargetMachineEmitToMemoryBuffer(m->machine, m->emitter.module, kind, &message, &buffer);
    TJ_TRY(message_status(failed, message, diag));
    *object = (tj_object){malloc(LLVMGetBufferSize(buffer)), LLVMGetBufferSize(buffer)};
    if (object->bytes)
        memcpy(object->bytes, LLVMGetBufferStart(buffer), object->size);
    LLVMDisposeMemoryBuffer(buffer);
    return object->bytes ? TJ_OK : tj_cannot_run(diag, "out of memory");
}

void tj_module_close(tj_module *m)
{
    if (m->machine)
        LLVMDisposeTargetMachine(m->machine);
    LLVMDisposeBuilder(m->emitter.builder);
    LLVMDisposeModule(m->emitter.module);
    LLVMContextDispose(m->emitter.context);
}

tj_status tj_compile_units(const tj_target *target, tj_unit *const *units, size_t count, tj_object *object,
                           tj_diag *diag)
{
    tj_module m;
    tj_status status = tj_module_open(&m, target, units, count, false, diag);
    if (status == TJ_OK)
        status = tj_module_finish(&m, LLVMObjectFile, object, diag);
    tj_module_close(&m);
    return status;
}

static tj_status print_stage(FILE *stream, tj_module *m, tj_stage stage, tj_diag *diag)
{
    if (stage == TJ_STAGE_ASM) {
        tj_object text;
        TJ_TRY(tj_module_finish(m, LLVMAssemblyFile, &text, diag));
        fwrite(text.bytes, 1, text.size, stream);
        free(text.bytes);
        return TJ_OK;
    }
    if (stage == TJ_STAGE_LLVM_OPT)
        TJ_TRY(optimise(m, diag));
    char *text = LLVMPrintModuleToString(m->emitter.module);
    fputs(text, stream);
    LLVMDisposeMessage(text);
    return TJ_OK;
}

tj_status tj_print_units(FILE *stream, const tj_target *target, const tj_units *units, tj_stage stage,
                         tj_diag *diag)
{
    /* Names, and then the text, take as much again. */
    TJ_TRY(tj_check_room(units, 2 * tj_module_room(units->all, units->count), diag));
    tj_module m;
    tj_status status = tj_module_open(&m, target, units->all, units->count, true, diag);
    if (status == TJ_OK)
        status = print_stage(stream, &m, stage, diag);
    tj_module_close(&m);
    return status;
}
