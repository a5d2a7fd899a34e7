/* One caller's memory and threads. All of it is set up beforehand, so a run allocates nothing. */
#ifndef TJ_LIB_CONTEXT_H
#define TJ_LIB_CONTEXT_H

#include "lib/pace.h"
#include "lib/pool.h"
#include "lib/program.h"
#include <stdatomic.h>

/* What a context keeps for each instruction. */
typedef struct tj_slot {
    tj_custom_function custom;
    void *user;
    double start_ms, ms;
} tj_slot;

struct tj_context {
    const tj_program *program;
    tj_arena arena;
    tj_pages working, variables, scratch;
    tj_worker **workers;
    tj_pool *pool;
    tj_pace pace;

    void **pointers; /* for the program's addresses */
    size_t *late;    /* which of them are into inputs and outputs */
    size_t late_count;
    tj_slot *slots;

    int64_t epoch; /* counts kernel launches */
    bool profiling;
    atomic_bool cancelled;
};

#endif
