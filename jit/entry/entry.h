/* The entry points of an object that is compiled ahead of time. They are a small, fixed interpreter of
 * tables, so their size does not grow with the graph. Every field is 64 bits wide, and both targets lay it
 * out alike. */
#ifndef TJ_JIT_ENTRY_ENTRY_H
#define TJ_JIT_ENTRY_ENTRY_H

#include "jit/module.h"

/* The caller's memory is rounded up to this. */
constexpr int TJ_ENTRY_ALIGNMENT = 128;

/* The start of the caller's memory. */
typedef struct tj_entry_state {
    int64_t threads;        /* 0 unless NAME_init has succeeded */
    int64_t epoch, kernel;  /* of the current launch */
    int64_t always_written; /* the `written` of every variable that has an initial value */
    /* The current step's pointers follow; then the variables, the working buffers and the workers. */
} tj_entry_state;

typedef enum tj_entry_list { TJ_LIST_OWN, TJ_LIST_INPUTS, TJ_LIST_OUTPUTS } tj_entry_list;
enum { TJ_OWN_MEMORY, TJ_OWN_CONSTANTS };

/* lists[list][index] + offset. */
typedef struct tj_entry_address {
    int64_t list, index, offset;
} tj_entry_address;

/* The kind of the step after the last. */
constexpr int TJ_ENTRY_END = -1;

typedef struct tj_entry_step {
    int64_t kind, first_address, address_count;
    int64_t target; /* of a jump; or which kernel; or which CUSTOM operator */
    int64_t tasks, grain;
    int64_t first_fault, fault_count; /* a CUSTOM has one */
} tj_entry_step;

/* The first fault is for memory that is not ready. */
enum { TJ_FAULT_UNREADY };

typedef struct tj_entry_fault {
    int64_t status, op_index;
    int64_t message; /* an offset into the messages */
    int64_t has_element, real[2];
} tj_entry_fault;

/* Offsets into the memory. */
typedef struct tj_entry_variable {
    int64_t value, written;
} tj_entry_variable;

typedef enum tj_entry_table {
    TJ_TABLE_STEPS,
    TJ_TABLE_ADDRESSES,
    TJ_TABLE_FAULTS,
    TJ_TABLE_MESSAGES,
    TJ_TABLE_VARIABLES,
    TJ_TABLE_INITIAL_VALUES,
    TJ_TABLE_CONSTANTS,
    TJ_TABLE_COUNT
} tj_entry_table;

typedef struct tj_entry_tables {
    const char *name; /* that the symbols start with */
    struct {
        const void *bytes;
        size_t size;
    } tables[TJ_TABLE_COUNT];
    int64_t variables_at, working_at, workers_at; /* offsets into the memory */
    int64_t worker_bytes;
} tj_entry_tables;

/* Adds NAME_init, NAME_variable and NAME_run to a module that has the units, and hides all else. */
void tj_emit_entry(tj_emitter *e, const tj_units *units, const tj_entry_tables *tables);

/* Returns `result` from the function if `condition` holds. */
void tj_return_if(tj_emitter *e, LLVMValueRef condition, LLVMValueRef result);
/* Returns `result` if the CPU lacks one of the target's features. */
void tj_return_if_unsupported(tj_emitter *e, LLVMValueRef result);

#endif
