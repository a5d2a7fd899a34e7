/* The public C API, as a host program uses it. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <tosa_jit.h>
#include <unistd.h>

#include <cmocka.h>

// clang-format off
#define REGION(name, operators, tensors, inputs, outputs)                                  \
    "{name: " name ", blocks: [{name: " name ", operators: [" operators "], tensors: [" tensors "]," \
    "inputs: [" inputs "], outputs: [" outputs "]}]},"
#define GRAPH(regions) "{version: {_major: 1, _minor: 0, _patch: 0, _draft: false}, regions: [" regions "]}"
#define OP(code, type, inputs, output) \
    "{op: " code ", attribute_type: " type "Attribute, attribute: {}, inputs: [" inputs "], outputs: [" output "]},"
#define PAIR(name) "{name: " name ", type: INT32, shape: [2]},"
#define FLAG(name) "{name: " name ", type: BOOL, shape: [1]},"

static const char doubling[] = GRAPH(REGION("main", OP("ADD", "Add", "x, x", "y"), PAIR("x") PAIR("y"), "x", "y"));

/* y = total += x, from total = [1, 2] */
static const char accumulator[] = GRAPH(REGION("main",
    OP("IDENTITY", "Identity", "total", "before") OP("ADD", "Add", "before, x", "y") OP("IDENTITY", "Identity", "y", "total"),
    PAIR("x") PAIR("before") PAIR("y")
    "{name: total, type: INT32, shape: [2], variable: true, variable_name: total, data: [1,0,0,0, 2,0,0,0]}",
    "x", "y"));

/* Ends only if its input is false. */
static const char loop[] = GRAPH(
    REGION("main", "{op: WHILE_LOOP, attribute_type: WhileLoopAttribute, attribute: {cond_graph: test, body_graph: body},"
                   "inputs: [x], outputs: [y]}", FLAG("x") FLAG("y"), "x", "y")
    REGION("test", OP("IDENTITY", "Identity", "a", "b"), FLAG("a") FLAG("b"), "a", "b")
    REGION("body", OP("IDENTITY", "Identity", "c", "d"), FLAG("c") FLAG("d"), "c", "d"));

static const char custom[] = GRAPH(REGION("main",
    "{op: CUSTOM, attribute_type: CustomAttribute, inputs: [x], outputs: [swapped],"
    "attribute: {domain_name: lab, operator_name: swap, implementation_attrs: [7]}}," OP("ADD", "Add", "swapped, x", "y"),
    PAIR("x") PAIR("swapped") PAIR("y"), "x", "y"));
// clang-format on

typedef struct host {
    tj_diag *diag;
    tj_program *program;
    tj_context *context;
} host;

static host start(const char *text)
{
    host self = {tj_diag_new()};
    tj_graph *graph;
    if (tj_graph_load_memory(text, strlen(text), &graph, self.diag) != TJ_OK ||
        tj_compile(graph, nullptr, &self.program, self.diag) != TJ_OK ||
        tj_context_new(self.program, &self.context, self.diag) != TJ_OK)
        fail_msg("%s", tj_diag_text(self.diag));
    tj_graph_free(graph);
    return self;
}

static void finish(const host *self)
{
    tj_context_free(self->context);
    tj_program_free(self->program);
    tj_diag_free(self->diag);
}

static tj_status run(const host *self, const void *input, void *output)
{
    tj_diag_clear(self->diag);
    return tj_run(self->context, &input, &output, self->diag);
}

static void assert_gives(const host *self, int32_t x0, int32_t x1, int32_t y0, int32_t y1)
{
    int32_t x[] = {x0, x1}, y[2];
    assert_int_equal(run(self, x, y), TJ_OK);
    assert_int_equal(y[0], y0);
    assert_int_equal(y[1], y1);
}

static void a_program_describes_its_tensors_without_its_graph(void **)
{
    host self = start(doubling);
    tj_tensor_info output = tj_program_tensor(self.program, TJ_OUTPUT, 0);
    assert_string_equal(output.name, "y");
    assert_int_equal(output.type, TJ_INT32);
    assert_int_equal(output.size, 8);
    assert_null(tj_program_tensor(self.program, TJ_OUTPUT, 1).name);
    finish(&self);
}

static void failures_need_no_diag_and_frees_take_null(void **)
{
    tj_graph *graph = nullptr;
    assert_int_equal(tj_graph_load_memory(doubling, sizeof doubling / 2, &graph, nullptr), TJ_CANNOT_RUN);
    assert_null(graph);
    tj_graph_free(nullptr);
    tj_case_free(nullptr);
    finish(&(host){});
}

static void a_context_works_again_after_an_unpredictable_run(void **)
{
    host self = start(doubling);
    int32_t x[] = {1, INT32_MAX}, y[2];
    assert_int_equal(run(&self, x, y), TJ_UNPREDICTABLE);
    assert_string_equal(tj_diag_message(self.diag, 0)->op_name, "ADD");
    assert_gives(&self, 3, -4, 6, -8);
    finish(&self);
}

static void variables_persist_and_can_be_read_set_and_reset(void **)
{
    host self = start(accumulator);
    assert_gives(&self, 10, 20, 11, 22);
    assert_gives(&self, 10, 20, 21, 42);
    int32_t total[2];
    assert_int_equal(tj_variable_get(self.context, 0, total, nullptr), TJ_OK);
    assert_int_equal(total[1], 42);
    assert_int_equal(tj_variable_set(self.context, 0, (int32_t[]){-5, 5}, nullptr), TJ_OK);
    assert_gives(&self, 1, 1, -4, 6);
    tj_variables_reset(self.context);
    assert_gives(&self, 0, 0, 1, 2);
    assert_int_equal(tj_variable_get(self.context, 1, total, nullptr), TJ_CANNOT_RUN);
    finish(&self);
}

/* Returns its argument if its own context counted every run. */
static void *count_runs(void *program)
{
    constexpr int RUNS = 2000;
    host self = {.program = program};
    int32_t x[] = {1, -1}, y[2] = {};
    tj_status status = tj_context_new(program, &self.context, nullptr);
    for (int i = 0; status == TJ_OK && i < RUNS; i++)
        status = run(&self, x, y);
    tj_context_free(self.context);
    return status == TJ_OK && y[0] == 1 + RUNS && y[1] == 2 - RUNS ? program : nullptr;
}

static void threads_share_a_program_but_not_its_variables(void **)
{
    constexpr int THREADS = 8;
    host self = start(accumulator);
    pthread_t threads[THREADS];
    void *results[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, count_runs, self.program), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], &results[i]);
    for (int i = 0; i < THREADS; i++)
        assert_non_null(results[i]);
    finish(&self);
}

static void *cancel_soon(void *context)
{
    usleep(20000);
    tj_context_cancel(context);
    return nullptr;
}

static void cancelling_ends_one_run_only(void **)
{
    host self = start(loop);
    bool again = true, result = true;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, cancel_soon, self.context), 0);
    assert_int_equal(run(&self, &again, &result), TJ_CANNOT_RUN);
    pthread_join(thread, nullptr);
    again = false;
    assert_int_equal(run(&self, &again, &result), TJ_OK);
    assert_false(result);
    finish(&self);
}

/* Swaps a pair and scales it by the attribute, then returns `*user`. */
static tj_status swap(const tj_custom_call *call, void *user)
{
    int64_t scale = call->attributes_size == 1 ? *(const char *)call->attributes : 0;
    for (size_t i = 0; i < 2; i++)
        tj_set_element_int(call->output_info[0].type, call->outputs[0], i,
                           scale * tj_element_int(call->input_info[0].type, call->inputs[0], 1 - i));
    return *(const tj_status *)user;
}

static void custom_operators_call_the_host(void **)
{
    host self = start(custom);
    int32_t x[2] = {}, y[2];
    tj_status verdict = TJ_OK;
    tj_context_set_custom(self.context, "other", "swap", swap, &verdict);
    assert_int_not_equal(run(&self, x, y), TJ_OK);
    assert_non_null(strstr(tj_diag_text(self.diag), "swap"));
    tj_context_set_custom(self.context, "lab", "swap", swap, &verdict);
    assert_gives(&self, 1, 10, 71, 17);
    verdict = TJ_UNPREDICTABLE;
    assert_int_equal(run(&self, x, y), verdict);
    finish(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_describes_its_tensors_without_its_graph),
        cmocka_unit_test(failures_need_no_diag_and_frees_take_null),
        cmocka_unit_test(a_context_works_again_after_an_unpredictable_run),
        cmocka_unit_test(variables_persist_and_can_be_read_set_and_reset),
        cmocka_unit_test(threads_share_a_program_but_not_its_variables),
        cmocka_unit_test(cancelling_ends_one_run_only),
        cmocka_unit_test(custom_operators_call_the_host),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
