/* The function round a kernel. */
#include "jit/emit/emit.h"

static void add_attribute(tj_emitter *e, LLVMAttributeIndex where, const char *name)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(e->function, where, LLVMCreateEnumAttribute(e->context, kind, 0));
}

static void add_setting(tj_emitter *e, const char *key, const char *value)
{
    LLVMAddAttributeAtIndex(
        e->function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(e->context, key, (unsigned)strlen(key), value, (unsigned)strlen(value)));
}

static void declare(tj_emitter *e, const char *symbol)
{
    static const char *const names[] = {"arguments", "begin", "end", "worker"};
    LLVMTypeRef pointer = LLVMPointerTypeInContext(e->context, 0), index = v_type(e, TJ_INT64, 1);
    LLVMTypeRef parameters[] = {pointer, index, index, pointer};
    e->function = LLVMAddFunction(
        e->module, symbol,
        LLVMFunctionType(LLVMVoidTypeInContext(e->context), parameters, TJ_COUNT(parameters), false));
    for (unsigned i = 0; i < TJ_COUNT(names); i++)
        LLVMSetValueName2(LLVMGetParam(e->function, i), names[i], strlen(names[i]));
    e->begin = LLVMGetParam(e->function, 1);
    e->end = LLVMGetParam(e->function, 2);
    e->worker = LLVMGetParam(e->function, 3);
    add_attribute(e, LLVMAttributeFunctionIndex, "nounwind");
    add_setting(e, "target-cpu", e->target->cpu);
    add_setting(e, "target-features", e->target->attributes);
    add_setting(e, "tune-cpu", e->target->tune);
}

static void load_arguments(tj_emitter *e)
{
    LLVMValueRef list = LLVMGetParam(e->function, 0);
    LLVMTypeRef pointer = LLVMTypeOf(list);
    e->pointers = TJ_NEW(&e->arena, LLVMValueRef, e->step->argument_count);
    for (size_t i = 0; i < e->step->argument_count; i++) {
        LLVMValueRef index = v_index(e, (int64_t)i);
        LLVMValueRef slot = LLVMBuildGEP2(e->builder, pointer, list, &index, 1, "");
        e->pointers[i] =
            v_named(LLVMBuildLoad2(e->builder, pointer, slot, ""), e->step->arguments[i].buffer->name);
    }
}

void tj_emit_kernel(tj_emitter *e, const char *symbol)
{
    const tj_kernel *kernel = e->kernel = e->step->kernel;
    e->scratch_bytes = 0;
    declare(e, symbol);
    LLVMPositionBuilderAtEnd(e->builder, LLVMAppendBasicBlockInContext(e->context, e->function, "entry"));
    load_arguments(e);
    if (!kernel->contraction)
        tj_emit_map(e);
    else if (kernel->contraction->winograd)
        tj_emit_winograd(e);
    else
        tj_emit_direct(e);
    for (size_t i = 0; i < kernel->store_count; i++)
        if (kernel->stores[i].border)
            tj_emit_border(e, &kernel->stores[i]);
    LLVMBuildRetVoid(e->builder);
    tj_arena_free(&e->arena);
}
