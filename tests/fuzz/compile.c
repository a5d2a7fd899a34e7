/* Loads, checks and compiles a graph, and runs it between guard pages if it is small. */
#include "ir/base.h"
#include "tests/fuzz/fuzz.h"
#include <signal.h>
#include <time.h>

constexpr int MAX_PORTS = 16;
constexpr int MAX_PORT_BYTES = 1 << 20;
constexpr int MAX_WORK = 1 << 24;
constexpr int LOOP_NS = 50 * 1000 * 1000;

static bool is_small(const tj_program *program, const tj_context *context)
{
    bool small = true;
    for (tj_role role = TJ_INPUT; role <= TJ_VARIABLE; role++)
        for (size_t i = 0; i < tj_program_count(program, role); i++)
            small = small && i < MAX_PORTS && tj_program_tensor(program, role, i).size <= MAX_PORT_BYTES;
    for (size_t i = 0; i < tj_profile_count(context); i++) {
        tj_step_profile step = tj_profile_step(context, i);
        small = small && step.macs <= MAX_WORK && step.bytes <= MAX_WORK;
    }
    return small;
}

static void cancel(int, siginfo_t *info, void *)
{
    tj_context_cancel(info->si_value.sival_ptr);
}

/* A loop may never end. */
static timer_t cancel_soon(tj_context *context)
{
    timer_t timer;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_sigaction = cancel, .sa_flags = SA_SIGINFO}, nullptr);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    event.sigev_value.sival_ptr = context;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0)
        abort();
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = LOOP_NS}, nullptr);
    return timer;
}

static void run(const tj_program *program, tj_context *context, int filling, tj_diag *diag)
{
    void *buffers[2][MAX_PORTS] = {};
    for (tj_role role = TJ_INPUT; role <= TJ_OUTPUT; role++)
        for (size_t i = 0; i < tj_program_count(program, role); i++) {
            size_t size = tj_program_tensor(program, role, i).size;
            buffers[role][i] = memset(malloc(size), filling, size);
        }
    timer_t timer = cancel_soon(context);
    succeeded(tj_run(context, (const void *const *)buffers[TJ_INPUT], buffers[TJ_OUTPUT], diag), diag);
    timer_delete(timer);
    for (size_t i = 0; i < MAX_PORTS; i++) {
        free(buffers[TJ_INPUT][i]);
        free(buffers[TJ_OUTPUT][i]);
    }
}

/* The last byte, which is padding in the seeds, chooses the options and the inputs. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int fillings[] = {0, 1, 0x80, 0xff};
    int choice = size ? data[size - 1] : 0;
    tj_options options = {.threads = 1,
                          .level = choice & 1 ? TJ_LEVEL_8K : TJ_LEVEL_NONE,
                          .full_effort = choice & 2,
                          .once = choice & 32,
                          .no_fusion = choice & 4,
                          .keep_intermediates = choice & 8,
                          .guard_pages = true,
                          .guard_starts = choice & 16};
    tj_diag *diag = tj_diag_new();
    tj_graph *graph;
    tj_program *program = nullptr;
    tj_context *context = nullptr;
    if (succeeded(tj_graph_load_memory(data, size, &graph, diag), diag) &&
        succeeded(tj_compile(graph, &options, &program, diag), diag) &&
        succeeded(tj_context_new(program, &context, diag), diag) && is_small(program, context))
        run(program, context, fillings[(size_t)choice / 64 % TJ_COUNT(fillings)], diag);
    tj_context_free(context);
    tj_program_free(program);
    tj_graph_free(graph);
    tj_diag_free(diag);
    return 0;
}
