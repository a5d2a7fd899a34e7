/* What lib/context.c and lib/run.c do for the JIT, emitted into the object so that it needs no library. */
#include "jit/entry/entry.h"

/* tosa_jit_host and tosa_jit_fault, as lib/export/header.c declares them. */
typedef struct host {
    int64_t user, parallel_for, custom;
} host;

typedef struct report {
    int64_t message, op_index, element, values[2];
} report;

typedef struct entry {
    tj_emitter *e;
    const tj_entry_tables *given;
    LLVMTypeRef pointer, integer;                 /* void * and int */
    LLVMValueRef tables[TJ_TABLE_COUNT], kernels; /* the object's constant data */
    LLVMValueRef task;                            /* see emit_task */
    LLVMValueRef state, host, report;             /* in the function being emitted */
} entry;

/* ---- Structures ---- */

static LLVMValueRef byte_at(entry *n, LLVMValueRef base, size_t offset)
{
    return v_at_k(n->e, TJ_INT8, base, (int64_t)offset);
}

/* base->field, for a `base` that points to a `type` at run time. */
#define GET(n, type, base, field) v_load((n)->e, TJ_INT64, 1, byte_at(n, base, offsetof(type, field)))
#define GET_POINTER(n, type, base, field) load_pointer(n, byte_at(n, base, offsetof(type, field)))
#define SET(n, type, base, field, value) set(n, base, offsetof(type, field), value)

static void set(entry *n, LLVMValueRef base, size_t offset, LLVMValueRef value)
{
    v_store(n->e, value, byte_at(n, base, offset));
}

static LLVMValueRef load_pointer(entry *n, LLVMValueRef address)
{
    return LLVMBuildLoad2(n->e->builder, n->pointer, address, "");
}

/* The address of base[index]. */
static LLVMValueRef row(entry *n, LLVMValueRef base, size_t row_bytes, LLVMValueRef index)
{
    return v_at(n->e, TJ_INT8, base, v_times(n->e, index, (int64_t)row_bytes));
}

static LLVMValueRef pointer_in(entry *n, LLVMValueRef list, LLVMValueRef index)
{
    return load_pointer(n, row(n, list, sizeof(int64_t), index));
}

/* An array of pointers on the stack. Call it in the function's first block. */
static LLVMValueRef list_of(entry *n, const LLVMValueRef *pointers, size_t count)
{
    LLVMValueRef list = LLVMBuildAlloca(n->e->builder, LLVMArrayType2(n->pointer, count), "");
    for (size_t i = 0; i < count; i++)
        set(n, list, i * sizeof(int64_t), pointers[i]);
    return list;
}

static LLVMValueRef table_row(entry *n, tj_entry_table table, LLVMValueRef index)
{
    static const size_t row_bytes[TJ_TABLE_COUNT] = {[TJ_TABLE_STEPS] = sizeof(tj_entry_step),
                                                     [TJ_TABLE_ADDRESSES] = sizeof(tj_entry_address),
                                                     [TJ_TABLE_FAULTS] = sizeof(tj_entry_fault),
                                                     [TJ_TABLE_MESSAGES] = sizeof(char),
                                                     [TJ_TABLE_VARIABLES] = sizeof(tj_entry_variable)};
    return row(n, n->tables[table], row_bytes[table], index);
}

static LLVMValueRef worker_of(entry *n, LLVMValueRef thread)
{
    return row(n, byte_at(n, n->state, (size_t)n->given->workers_at), (size_t)n->given->worker_bytes, thread);
}

static LLVMValueRef step_pointers(entry *n)
{
    return byte_at(n, n->state, sizeof(tj_entry_state));
}

/* ---- Functions ---- */

static LLVMValueRef status(entry *n, tj_status value)
{
    return LLVMConstInt(n->integer, value, false);
}

static LLVMValueRef parameter(entry *n, unsigned index)
{
    return LLVMGetParam(n->e->function, index);
}

static LLVMValueRef widened(entry *n, LLVMValueRef value)
{
    return LLVMBuildSExt(n->e->builder, value, v_type(n->e, TJ_INT64, 1), "");
}

static void new_block(tj_emitter *e, const char *name)
{
    LLVMPositionBuilderAtEnd(e->builder, LLVMAppendBasicBlockInContext(e->context, e->function, name));
}

/* Ends the block. What is emitted next is never reached. */
static void leave(tj_emitter *e, LLVMValueRef result)
{
    LLVMBuildRet(e->builder, result);
    new_block(e, "left");
}

void tj_return_if(tj_emitter *e, LLVMValueRef condition, LLVMValueRef result)
{
    TJ_IF_RARELY(e, early, condition) {
        leave(e, result);
    }
}

/* Its first parameter is the memory. It uses only the baseline's instructions, so any CPU can be refused. */
static void begin_function(entry *n, const char *suffix, LLVMTypeRef result, LLVMTypeRef *parameters,
                           unsigned count)
{
    tj_emitter *e = n->e;
    e->function = LLVMAddFunction(e->module, tj_format(&e->arena, "%s_%s", n->given->name, suffix),
                                  LLVMFunctionType(result, parameters, count, false));
    LLVMAddTargetDependentFunctionAttr(e->function, "target-features", "");
    new_block(e, "entry");
    LLVMValueRef address = LLVMBuildPtrToInt(e->builder, parameter(n, 0), v_type(e, TJ_INT64, 1), "");
    LLVMValueRef gap = v_remainder(e, LLVMBuildNeg(e->builder, address, ""), TJ_ENTRY_ALIGNMENT);
    n->state = v_at(e, TJ_INT8, parameter(n, 0), gap);
}

/* `result` is null for void. */
static LLVMValueRef call(entry *n, LLVMTypeRef result, LLVMValueRef function, LLVMValueRef *arguments,
                         unsigned count)
{
    LLVMTypeRef *types = TJ_NEW(&n->e->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type =
        LLVMFunctionType(result ? result : LLVMVoidTypeInContext(n->e->context), types, count, false);
    return LLVMBuildCall2(n->e->builder, type, function, arguments, count, "");
}

/* int NAME_init(void *memory, int threads) */
static void emit_init(entry *n)
{
    tj_emitter *e = n->e;
    begin_function(n, "init", n->integer, (LLVMTypeRef[]){n->pointer, n->integer}, 2);
    SET(n, tj_entry_state, n->state, threads, v_index(e, 0));
    SET(n, tj_entry_state, n->state, epoch, v_index(e, 0));
    LLVMValueRef threads = widened(n, parameter(n, 1));
    tj_return_if(e, v_compare(e, LLVMIntSLT, threads, 1), status(n, TJ_CANNOT_RUN));
    tj_return_if_unsupported(e, status(n, TJ_CANNOT_RUN));
    LLVMBuildMemCpy(e->builder, byte_at(n, n->state, (size_t)n->given->variables_at), 1,
                    n->tables[TJ_TABLE_INITIAL_VALUES], 1,
                    v_index(e, (int64_t)n->given->tables[TJ_TABLE_INITIAL_VALUES].size));
    TJ_FOR_RANGE(e, thread, v_index(e, 0), threads) {
        SET(n, tj_worker, worker_of(n, thread.index), epoch, v_index(e, 0));
    }
    SET(n, tj_entry_state, n->state, threads, threads);
    LLVMBuildRet(e->builder, status(n, TJ_OK));
}

/* void *NAME_variable(void *memory, int index) */
static void emit_variable(entry *n)
{
    tj_emitter *e = n->e;
    begin_function(n, "variable", n->pointer, (LLVMTypeRef[]){n->pointer, n->integer}, 2);
    LLVMValueRef index = widened(n, parameter(n, 1));
    size_t count = n->given->tables[TJ_TABLE_VARIABLES].size / sizeof(tj_entry_variable);
    tj_return_if(e, v_compare(e, LLVMIntUGE, index, (int64_t)count), LLVMConstNull(n->pointer));
    LLVMValueRef variable = table_row(n, TJ_TABLE_VARIABLES, index);
    v_store(e, v_const(e, TJ_INT8, (tj_scalar){.i = 1}),
            v_at(e, TJ_INT8, n->state, GET(n, tj_entry_variable, variable, written)));
    LLVMBuildRet(e->builder, v_at(e, TJ_INT8, n->state, GET(n, tj_entry_variable, variable, value)));
}

/* void NAME_task(void *memory, int thread, int64_t begin, int64_t end): part of the current launch. */
static void emit_task(entry *n)
{
    tj_emitter *e = n->e;
    LLVMTypeRef index = v_type(e, TJ_INT64, 1);
    begin_function(n, "task", LLVMVoidTypeInContext(e->context),
                   (LLVMTypeRef[]){n->pointer, n->integer, index, index}, 4);
    n->task = e->function;
    LLVMSetLinkage(n->task, LLVMInternalLinkage);
    LLVMValueRef worker = worker_of(n, widened(n, parameter(n, 1)));
    LLVMValueRef epoch = GET(n, tj_entry_state, n->state, epoch);
    TJ_IF(e, first_call, LLVMBuildICmp(e->builder, LLVMIntNE, GET(n, tj_worker, worker, epoch), epoch, "")) {
        SET(n, tj_worker, worker, memo, v_index(e, -1));
        SET(n, tj_worker, worker, epoch, epoch);
    }
    LLVMValueRef kernel = pointer_in(n, n->kernels, GET(n, tj_entry_state, n->state, kernel));
    LLVMValueRef begin = parameter(n, 2), end = parameter(n, 3);
    TJ_IF(e, any, LLVMBuildICmp(e->builder, LLVMIntSLT, begin, end, "")) {
        LLVMValueRef arguments[] = {step_pointers(n), begin, end, worker};
        call(n, nullptr, kernel, arguments, TJ_COUNT(arguments));
    }
    LLVMBuildRetVoid(e->builder);
}

/* ---- NAME_run ---- */

/* Fills in the report but for its element and values, and returns the fault's row. */
static LLVMValueRef blame(entry *n, LLVMValueRef index)
{
    tj_emitter *e = n->e;
    LLVMValueRef fault = table_row(n, TJ_TABLE_FAULTS, index);
    SET(n, report, n->report, message,
        table_row(n, TJ_TABLE_MESSAGES, GET(n, tj_entry_fault, fault, message)));
    SET(n, report, n->report, op_index, GET(n, tj_entry_fault, fault, op_index));
    SET(n, report, n->report, element, v_index(e, -1));
    SET(n, report, n->report, values[0], v_index(e, 0));
    SET(n, report, n->report, values[1], v_index(e, 0));
    return fault;
}

static void fail_check(entry *n, LLVMValueRef step, LLVMValueRef worker)
{
    tj_emitter *e = n->e;
    LLVMValueRef first = GET(n, tj_entry_step, step, first_fault);
    LLVMValueRef fault = blame(n, v_plus(e, first, GET(n, tj_worker, worker, check)));
    TJ_IF(e, has_element, v_compare(e, LLVMIntNE, GET(n, tj_entry_fault, fault, has_element), 0)) {
        SET(n, report, n->report, element,
            v_remainder(e, GET(n, tj_worker, worker, order), INT64_C(1) << TJ_ELEMENT_BITS));
    }
    for (int i = 0; i < 2; i++) {
        LLVMValueRef value = GET(n, tj_worker, worker, values[i]);
        SET(n, report, n->report, values[i], value);
        TJ_IF(e, integer, v_compare(e, LLVMIntEQ, GET(n, tj_entry_fault, fault, real[i]), 0)) {
            SET(n, report, n->report, values[i],
                LLVMBuildSIToFP(e->builder, value, v_type(e, TJ_FP64, 1), ""));
        }
    }
    leave(e, LLVMBuildTrunc(e->builder, GET(n, tj_entry_fault, fault, status), n->integer, ""));
}

/* The lowest fault wins, so the report does not depend on how the work was shared. */
static void collect_faults(entry *n, LLVMValueRef step, LLVMValueRef threads)
{
    tj_emitter *e = n->e;
    tj_var lowest = tj_var_new(e, worker_of(n, v_index(e, 0)), "lowest");
    TJ_FOR_RANGE(e, thread, v_index(e, 0), threads) {
        LLVMValueRef worker = worker_of(n, thread.index);
        LLVMValueRef order = GET(n, tj_worker, worker, order);
        LLVMValueRef least = GET(n, tj_worker, tj_var_get(e, lowest), order);
        TJ_IF(e, lower, LLVMBuildICmp(e->builder, LLVMIntSLT, order, least, "")) {
            tj_var_set(e, lowest, worker);
        }
    }
    LLVMValueRef worker = tj_var_get(e, lowest);
    TJ_IF_RARELY(e, failed, v_compare(e, LLVMIntNE, GET(n, tj_worker, worker, order), INT64_MAX)) {
        fail_check(n, step, worker);
    }
}

static void run_kernel(entry *n, LLVMValueRef step, LLVMValueRef threads)
{
    tj_emitter *e = n->e;
    SET(n, tj_entry_state, n->state, kernel, GET(n, tj_entry_step, step, target));
    SET(n, tj_entry_state, n->state, epoch, v_plus_k(e, GET(n, tj_entry_state, n->state, epoch), 1));
    LLVMValueRef tasks = GET(n, tj_entry_step, step, tasks);
    LLVMValueRef grain = GET(n, tj_entry_step, step, grain);
    LLVMValueRef parallel_for = GET_POINTER(n, host, n->host, parallel_for);
    LLVMValueRef alone = LLVMBuildIsNull(e->builder, parallel_for, "");
    alone = LLVMBuildOr(e->builder, alone, v_compare(e, LLVMIntEQ, threads, 1), "");
    alone = LLVMBuildOr(e->builder, alone, LLVMBuildICmp(e->builder, LLVMIntSLE, tasks, grain, ""), "");
    TJ_IF(e, serial, alone) {
        LLVMValueRef arguments[] = {n->state, LLVMConstNull(n->integer), v_index(e, 0), tasks};
        call(n, nullptr, n->task, arguments, TJ_COUNT(arguments));
    }
    TJ_IF(e, parallel, LLVMBuildNot(e->builder, alone, "")) {
        LLVMValueRef arguments[] = {GET_POINTER(n, host, n->host, user), tasks, grain, n->task, n->state};
        call(n, nullptr, parallel_for, arguments, TJ_COUNT(arguments));
    }
    TJ_IF(e, checked, v_compare(e, LLVMIntNE, GET(n, tj_entry_step, step, fault_count), 0)) {
        collect_faults(n, step, threads);
    }
}

static void run_custom(entry *n, LLVMValueRef step)
{
    tj_emitter *e = n->e;
    LLVMValueRef function = GET_POINTER(n, host, n->host, custom);
    tj_var result = tj_var_new(e, status(n, TJ_CANNOT_RUN), "result");
    TJ_IF(e, given, LLVMBuildIsNotNull(e->builder, function, "")) {
        LLVMValueRef index = LLVMBuildTrunc(e->builder, GET(n, tj_entry_step, step, target), n->integer, "");
        LLVMValueRef user = GET_POINTER(n, host, n->host, user);
        LLVMValueRef arguments[] = {user, index, step_pointers(n)};
        tj_var_set(e, result, call(n, n->integer, function, arguments, TJ_COUNT(arguments)));
    }
    TJ_IF_RARELY(e, failed, v_compare(e, LLVMIntNE, tj_var_get(e, result), TJ_OK)) {
        blame(n, GET(n, tj_entry_step, step, first_fault));
        leave(e, tj_var_get(e, result));
    }
}

static void resolve_addresses(entry *n, LLVMValueRef step, LLVMValueRef lists)
{
    tj_emitter *e = n->e;
    LLVMValueRef count = GET(n, tj_entry_step, step, address_count);
    LLVMValueRef first = table_row(n, TJ_TABLE_ADDRESSES, GET(n, tj_entry_step, step, first_address));
    TJ_IF(e, any, v_compare(e, LLVMIntNE, count, 0)) {
        TJ_FOR_RANGE(e, i, v_index(e, 0), count) {
            LLVMValueRef address = row(n, first, sizeof(tj_entry_address), i.index);
            LLVMValueRef list = pointer_in(n, lists, GET(n, tj_entry_address, address, list));
            LLVMValueRef base = pointer_in(n, list, GET(n, tj_entry_address, address, index));
            LLVMValueRef pointer = v_at(e, TJ_INT8, base, GET(n, tj_entry_address, address, offset));
            v_store(e, pointer, row(n, step_pointers(n), sizeof(int64_t), i.index));
        }
    }
}

static void run_step(entry *n, tj_var next, LLVMValueRef lists, LLVMValueRef threads)
{
    tj_emitter *e = n->e;
    LLVMValueRef index = tj_var_get(e, next);
    LLVMValueRef step = table_row(n, TJ_TABLE_STEPS, index);
    LLVMValueRef kind = GET(n, tj_entry_step, step, kind);
    LLVMValueRef target = GET(n, tj_entry_step, step, target);
    tj_return_if(e, v_compare(e, LLVMIntEQ, kind, TJ_ENTRY_END), status(n, TJ_OK));
    tj_var_set(e, next, v_plus_k(e, index, 1));
    resolve_addresses(n, step, lists);
    TJ_IF(e, kernel, v_compare(e, LLVMIntEQ, kind, TJ_STEP_KERNEL)) {
        run_kernel(n, step, threads);
    }
    TJ_IF(e, custom, v_compare(e, LLVMIntEQ, kind, TJ_STEP_CUSTOM)) {
        run_custom(n, step);
    }
    TJ_IF(e, jump, v_compare(e, LLVMIntEQ, kind, TJ_STEP_JUMP)) {
        tj_var_set(e, next, target);
    }
    TJ_IF(e, branch, v_compare(e, LLVMIntEQ, kind, TJ_STEP_JUMP_UNLESS)) {
        LLVMValueRef condition = v_load(e, TJ_INT8, 1, load_pointer(n, step_pointers(n)));
        TJ_IF(e, taken, v_compare(e, LLVMIntEQ, condition, 0)) {
            tj_var_set(e, next, target);
        }
    }
}

/* A pointer; or, if it is null, one to that many bytes of zeros. */
static LLVMValueRef or_zeros(entry *n, LLVMValueRef given, size_t size)
{
    tj_emitter *e = n->e;
    LLVMTypeRef type = LLVMArrayType2(n->pointer, size / sizeof(int64_t));
    LLVMValueRef zeros = tj_var_new(e, LLVMConstNull(type), "").slot;
    return LLVMBuildSelect(e->builder, LLVMBuildIsNull(e->builder, given, ""), zeros, given, "");
}

/* int NAME_run(void *memory, inputs, outputs, const tosa_jit_host *, tosa_jit_fault *) */
static void emit_run(entry *n)
{
    tj_emitter *e = n->e;
    LLVMTypeRef parameters[] = {n->pointer, n->pointer, n->pointer, n->pointer, n->pointer};
    begin_function(n, "run", n->integer, parameters, TJ_COUNT(parameters));
    LLVMValueRef own[] = {[TJ_OWN_MEMORY] = n->state, [TJ_OWN_CONSTANTS] = n->tables[TJ_TABLE_CONSTANTS]};
    LLVMValueRef all[] = {[TJ_LIST_OWN] = list_of(n, own, TJ_COUNT(own)),
                          [TJ_LIST_INPUTS] = parameter(n, 1),
                          [TJ_LIST_OUTPUTS] = parameter(n, 2)};
    LLVMValueRef lists = list_of(n, all, TJ_COUNT(all));
    LLVMValueRef threads = GET(n, tj_entry_state, n->state, threads);
    n->host = or_zeros(n, parameter(n, 3), sizeof(host));
    n->report = or_zeros(n, parameter(n, 4), sizeof(report));
    TJ_IF_RARELY(e, unready, v_compare(e, LLVMIntEQ, threads, 0)) {
        blame(n, v_index(e, TJ_FAULT_UNREADY));
        leave(e, status(n, TJ_CANNOT_RUN));
    }
    TJ_FOR_RANGE(e, thread, v_index(e, 0), threads) {
        SET(n, tj_worker, worker_of(n, thread.index), order, v_index(e, INT64_MAX));
    }
    tj_var next = tj_var_new(e, v_index(e, 0), "next");
    TJ_FOR(e, turn, INT64_MAX) {
        run_step(n, next, lists, threads);
    }
    LLVMBuildUnreachable(e->builder);
}

static LLVMValueRef add_table(tj_emitter *e, LLVMValueRef content, const char *name)
{
    LLVMValueRef table = LLVMAddGlobal(e->module, LLVMTypeOf(content), name);
    LLVMSetInitializer(table, content);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMInternalLinkage);
    LLVMSetAlignment(table, TJ_ENTRY_ALIGNMENT);
    return table;
}

void tj_emit_entry(tj_emitter *e, const tj_units *units, const tj_entry_tables *tables)
{
    static const char *const names[TJ_TABLE_COUNT] = {
        [TJ_TABLE_STEPS] = "steps",         [TJ_TABLE_ADDRESSES] = "addresses",
        [TJ_TABLE_FAULTS] = "faults",       [TJ_TABLE_MESSAGES] = "messages",
        [TJ_TABLE_VARIABLES] = "variables", [TJ_TABLE_INITIAL_VALUES] = "initial",
        [TJ_TABLE_CONSTANTS] = "constants"};
    entry n = {e, tables, .pointer = LLVMPointerTypeInContext(e->context, 0),
               .integer = v_type(e, TJ_INT32, 1)};
    LLVMValueRef *kernels = TJ_NEW(&e->arena, LLVMValueRef, units->count);
    for (size_t i = 0; i < units->count; i++) {
        kernels[i] = LLVMGetNamedFunction(e->module, units->all[i]->symbol);
        LLVMSetLinkage(kernels[i], LLVMInternalLinkage);
    }
    n.kernels = add_table(e, LLVMConstArray2(n.pointer, kernels, units->count), "kernels");
    for (size_t i = 0; i < TJ_TABLE_COUNT; i++) {
        unsigned size = (unsigned)tables->tables[i].size;
        LLVMValueRef bytes = LLVMConstStringInContext(e->context, tables->tables[i].bytes, size, true);
        n.tables[i] = add_table(e, bytes, names[i]);
    }
    emit_init(&n);
    emit_variable(&n);
    emit_task(&n);
    emit_run(&n);
    tj_arena_free(&e->arena);
}
