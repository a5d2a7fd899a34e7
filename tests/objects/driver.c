/* Runs the object that graph.h describes: inputs from stdin, outputs to stdout, a fault to stderr.
 * Usage: driver THREADS RUNS [VARIABLE_BYTE]. Every buffer ends against an inaccessible page. */
#include "graph.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16, MAX_THREADS = 8, BROKEN = 99 };

static void *guarded(size_t size)
{
    size_t room = (size / PAGE + 1) * PAGE;
    char *pages = mmap(NULL, room + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + room, PAGE, PROT_NONE) != 0)
        exit(BROKEN);
    return memset(pages + room - size, 0xA5, size);
}

typedef struct loop {
    tosa_jit_task *task;
    void *work;
    _Atomic int64_t left;
    atomic_int threads;
} loop;

/* One task at a time and backwards, which is as unlike a single call as can be. */
static void *take_tasks(void *argument)
{
    loop *l = argument;
    int thread = l->threads++;
    for (int64_t end = l->left--; end > 0; end = l->left--)
        l->task(l->work, thread, end - 1, end);
    return NULL;
}

static void parallel_for(void *user, int64_t count, int64_t grain, tosa_jit_task *task, void *work)
{
    (void)grain;
    int threads = *(int *)user;
    pthread_t ids[MAX_THREADS];
    loop l = {task, work, count, 0};
    for (int i = 0; i < threads; i++)
        if (pthread_create(&ids[i], NULL, take_tasks, &l) != 0)
            exit(BROKEN);
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}

/* "add" adds its one attribute byte to each byte of its input. */
static int custom(void *user, int index, void *const *buffers)
{
    (void)user, (void)index, (void)buffers;
#if GRAPH_CUSTOM_COUNT
    const tosa_jit_custom *op = &graph_customs[index];
    if (strcmp(op->name, "add") != 0)
        return 2;
    for (size_t i = 0; i < op->tensors[op->input_count].bytes; i++)
        ((char *)buffers[op->input_count])[i] = (char)(((char *)buffers[0])[i] + op->attributes[0]);
#endif
    return 0;
}

int main(int argc, char **argv)
{
    int threads = (int)strtol(argv[1], NULL, 10), runs = (int)strtol(argv[2], NULL, 10);
    void *memory = guarded(GRAPH_MEMORY_BYTES(threads)), *inputs[GRAPH_INPUT_COUNT + 1],
         *outputs[GRAPH_OUTPUT_COUNT + 1];
    for (int i = 0; i < GRAPH_INPUT_COUNT; i++) {
        inputs[i] = guarded(graph_inputs[i].bytes);
        if (!fread(inputs[i], graph_inputs[i].bytes, 1, stdin))
            return BROKEN;
    }
    for (int i = 0; i < GRAPH_OUTPUT_COUNT; i++)
        outputs[i] = guarded(graph_outputs[i].bytes);
    int ready = graph_init(memory, threads), status = 0;
    for (int i = 0; argc > 3 && i < GRAPH_VARIABLE_COUNT; i++)
        memset(graph_variable(memory, i), (int)strtol(argv[3], NULL, 10), graph_variables[i].bytes);
    tosa_jit_fault fault = {0};
    for (int i = 0; i < runs && !status; i++)
        status = graph_run(memory, (const void *const *)inputs, outputs,
                           &(tosa_jit_host){&threads, parallel_for, custom}, &fault);
    if (graph_variable(memory, GRAPH_VARIABLE_COUNT) || (ready && status != ready))
        return BROKEN;
    if (status)
        fprintf(stderr, "%lld|%lld|%.10g|%.10g|%s", (long long)fault.op_index, (long long)fault.element,
                fault.values[0], fault.values[1], fault.message);
    for (int i = 0; !status && i < GRAPH_OUTPUT_COUNT; i++)
        fwrite(outputs[i], graph_outputs[i].bytes, 1, stdout);
    return status;
}
