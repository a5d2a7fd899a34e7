/* Many cycles, many threads, and nothing to do. An argument is the number of cycles. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tosa_jit.h>
#include <unistd.h>

#include <cmocka.h>

constexpr int SIDE = 64;
constexpr int HOSTS = 8;

/* The sum of each row of x + x', and its greatest element. */
static const char text[] =
    "func.func @main(%x: tensor<64x64xi32>) -> (tensor<64x1xi32>, tensor<1x1xi32>) {\n"
    "  %t = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<64x64xi32>) -> tensor<64x64xi32>\n"
    "  %s = tosa.add %x, %t : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi32>\n"
    "  %y = tosa.reduce_sum %s {axis = 1 : i32} : (tensor<64x64xi32>) -> tensor<64x1xi32>\n"
    "  %m = tosa.reduce_max %y {axis = 0 : i32} : (tensor<64x1xi32>) -> tensor<1x1xi32>\n"
    "  return %y, %m : tensor<64x1xi32>, tensor<1x1xi32>\n"
    "}";
static const tj_options threaded = {.threads = 3, .full_effort = true};

static tj_graph *load(void)
{
    tj_graph *graph;
    return tj_graph_load_memory(text, strlen(text), &graph, nullptr) == TJ_OK ? graph : nullptr;
}

/* With x[i][j] = i + k, row i sums to 64 * (i + 2k) + 0 + 1 + ... + 63. */
static bool runs_right(tj_context *context, int32_t k)
{
    int32_t x[SIDE][SIDE], sums[SIDE], greatest;
    for (int i = 0; i < SIDE * SIDE; i++)
        x[i / SIDE][i % SIDE] = i / SIDE + k;
    bool right = tj_run(context, (const void *[]){x}, (void *[]){sums, &greatest}, nullptr) == TJ_OK;
    for (int i = 0; right && i < SIDE; i++)
        right = sums[i] == SIDE * (i + 2 * k) + SIDE * (SIDE - 1) / 2;
    return right && greatest == sums[SIDE - 1];
}

static bool compiles_and_runs(tj_graph *graph, const tj_options *options, int runs)
{
    tj_program *program = nullptr;
    tj_context *context = nullptr;
    bool right = graph && tj_compile(graph, options, &program, nullptr) == TJ_OK &&
                 tj_context_new(program, &context, nullptr) == TJ_OK;
    for (int i = 0; right && i < runs; i++)
        right = runs_right(context, i);
    tj_context_free(context);
    tj_program_free(program);
    return right;
}

static bool whole_cycle(const tj_options *options, int runs)
{
    tj_graph *graph = load();
    bool right = compiles_and_runs(graph, options, runs);
    tj_graph_free(graph);
    return right;
}

typedef struct holdings {
    size_t heap, mapped, descriptors;
} holdings;

static holdings held(void)
{
    holdings now = {mallinfo2().uordblks};
    char line[128] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || !fgets(line, sizeof line, statm))
        abort();
    fclose(statm);
    now.mapped = strtoul(line, nullptr, 10) * (size_t)sysconf(_SC_PAGESIZE);
    struct dirent **entries;
    now.descriptors = (size_t)scandir("/proc/self/fd", &entries, nullptr, nullptr);
    for (size_t i = 0; i < now.descriptors; i++)
        free(entries[i]);
    free(entries);
    return now;
}

static void cycles_hold_memory_flat(void **state)
{
    constexpr int WARM_UP = 20;
    constexpr int HEAP_SLACK = 16 << 10;
    constexpr int MAPPED_SLACK = 1 << 20;
    long cycles = *(const long *)*state;
    holdings before = {};
    for (long i = -WARM_UP; i < cycles; i++) {
        before = i == 0 ? held() : before;
        assert_true(whole_cycle(i % 10 ? nullptr : &threaded, 1));
    }
    holdings after = held();
    print_message("after %ld cycles: heap %zu -> %zu bytes, mapped %zu -> %zu\n", cycles, before.heap,
                  after.heap, before.mapped, after.mapped);
    assert_int_equal(after.descriptors, before.descriptors);
#ifndef TJ_SANITIZED /* a sanitizer holds freed memory back, and finds leaks itself */
    assert_in_range(after.heap, 0, before.heap + HEAP_SLACK);
    assert_in_range(after.mapped, 0, before.mapped + MAPPED_SLACK);
#endif
}

/* Returns its argument if all went well. */
static void *host(void *shared_graph)
{
    constexpr int ROUNDS = 3;
    constexpr int RUNS = 50;
    bool right = true;
    for (int i = 0; i < ROUNDS; i++)
        right = right && whole_cycle(nullptr, RUNS) && compiles_and_runs(shared_graph, &threaded, RUNS);
    return right ? shared_graph : nullptr;
}

static void threads_compile_and_run_at_once(void **)
{
    tj_graph *graph = load();
    assert_int_equal(tj_graph_check(graph, TJ_LEVEL_8K, nullptr), TJ_OK);
    pthread_t threads[HOSTS];
    void *results[HOSTS];
    for (int i = 0; i < HOSTS; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, host, graph), 0);
    for (int i = 0; i < HOSTS; i++)
        pthread_join(threads[i], &results[i]);
    for (int i = 0; i < HOSTS; i++)
        assert_non_null(results[i]);
    tj_graph_free(graph);
}

static void idle_workers_use_no_processor(void **)
{
    constexpr int NAP_US = 300000;
    tj_graph *graph = load();
    tj_program *program;
    tj_context *context;
    assert_int_equal(tj_compile(graph, &threaded, &program, nullptr), TJ_OK);
    assert_int_equal(tj_context_new(program, &context, nullptr), TJ_OK);
    assert_true(runs_right(context, 0));
    clock_t start = clock();
    usleep(NAP_US);
    assert_in_range(clock() - start, 0, CLOCKS_PER_SEC / 100);
    assert_true(runs_right(context, 1));
    tj_context_free(context);
    tj_program_free(program);
    tj_graph_free(graph);
}

int main(int count, char **arguments)
{
    long cycles = count > 1 ? strtol(arguments[1], nullptr, 10) : 200;
    /* Otherwise the C library reserves more address space whenever two threads first allocate together. */
    mallopt(M_ARENA_MAX, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_compile_and_run_at_once), /* first, so that they race to start LLVM too */
        cmocka_unit_test_prestate(cycles_hold_memory_flat, &cycles),
        cmocka_unit_test(idle_workers_use_no_processor),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
