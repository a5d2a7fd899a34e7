/* tosa-jit bench */
#include "progress.h"
#include "timing.h"

typedef struct settings {
    common common;
    tj_strings inputs;
    const char *trace;
    double seconds;
    int seed, runs;
    bool profile, json;
} settings;

static const flag flags[] = {
    {"--input", "-i", FLAG_LIST, offsetof(settings, inputs), "[NAME=]FILE", "an input (default: random)"},
    {"--seed", nullptr, FLAG_NUMBER, offsetof(settings, seed), "N", "for random inputs"},
    {"--seconds", nullptr, FLAG_SECONDS, offsetof(settings, seconds), "SECONDS",
     "time to measure for (default: 1)"},
    {"--runs", nullptr, FLAG_NUMBER, offsetof(settings, runs), "N", "measure this many runs instead"},
    {"--profile", nullptr, FLAG_SWITCH, offsetof(settings, profile), nullptr, "time each kernel too"},
    {"--trace", nullptr, FLAG_TEXT, offsetof(settings, trace), "FILE",
     "write a run's kernels as a Chrome trace"},
    {"--json", nullptr, FLAG_SWITCH, offsetof(settings, json), nullptr, "print one JSON object"},
    {0}};

constexpr int LEAST_RUNS = 10;
constexpr int MOST_RUNS = 200000;
constexpr int MOST_PROFILED_RUNS = 50;

typedef struct measurement {
    double load_ms, compile_ms, first_run_ms;
    spread run_ms;
    size_t runs;
} measurement;

/* The milliseconds since `*mark`, which moves to now. */
static double lap(double *mark)
{
    double before = *mark;
    *mark = seconds_now();
    return 1e3 * (*mark - before);
}

/* Runs at least `least` times, and on until `seconds` have passed. */
static tj_status repeat(job *self, const char *label, size_t least, double seconds, measurement *result)
{
    struct {
        double *at;
        size_t count;
    } times = {};
    progress line = progress_start();
    tj_status status = TJ_OK;
    double end = seconds_now() + seconds;
    do {
        double mark = seconds_now();
        status = job_run(self);
        double ms = lap(&mark);
        PUSH(&self->memory, times, ms);
        progress_show(&line, "%s: run %zu took %.3f ms ", label, times.count, ms);
    } while (status == TJ_OK && (times.count < least || (times.count < MOST_RUNS && seconds_now() < end)));
    progress_clear(&line);
    result->runs = times.count;
    result->run_ms = spread_of(times.at, times.count);
    return status;
}

static tj_status measure(job *self, const settings *given, measurement *result)
{
    double mark = seconds_now();
    TRY(job_prepare(self, given->common.paths.at[0], given->inputs));
    result->load_ms = lap(&mark);
    TRY(job_compile(self, false));
    result->compile_ms = lap(&mark);
    TRY(job_read_or_make_inputs(self, given->seed));
    lap(&mark);
    TRY(job_run(self));
    result->first_run_ms = lap(&mark);
    double seconds = given->runs ? 0 : given->seconds;
    TRY(repeat(self, "warming up", 2, seconds / 5, result));
    return repeat(self, "measuring", given->runs ? (size_t)given->runs : LEAST_RUNS, seconds, result);
}

static void print_text(job *self, const measurement *times, const profile *kernels)
{
    const spread *run = &times->run_ms;
    int threads = tj_program_threads(self->program);
    printf("%s on %d thread%s\n", printable(&self->memory, self->graph_path), threads,
           plural((size_t)threads));
    printf("load and check %10.3f ms\ncompile        %10.3f ms\nfirst run      %10.3f ms\n", times->load_ms,
           times->compile_ms, times->first_run_ms);
    printf("median run     %10.4g ms  (%zu run%s: least %.4g, 80%% within %.4g to %.4g)\n", run->median,
           times->runs, plural(times->runs), run->min, run->p10, run->p90);
    if (kernels)
        profile_print(&self->memory, kernels);
}

static void print_object(job *self, const measurement *times, const profile *kernels)
{
    cJSON *report = cJSON_CreateObject();
    json_add_text(report, "file", self->graph_path);
    cJSON_AddNumberToObject(report, "threads", tj_program_threads(self->program));
    cJSON_AddNumberToObject(report, "load_ms", times->load_ms);
    cJSON_AddNumberToObject(report, "compile_ms", times->compile_ms);
    cJSON_AddNumberToObject(report, "first_run_ms", times->first_run_ms);
    cJSON_AddNumberToObject(report, "runs", (double)times->runs);
    cJSON_AddNumberToObject(report, "min_ms", times->run_ms.min);
    cJSON_AddNumberToObject(report, "p10_ms", times->run_ms.p10);
    cJSON_AddNumberToObject(report, "median_ms", times->run_ms.median);
    cJSON_AddNumberToObject(report, "p90_ms", times->run_ms.p90);
    cJSON_AddNumberToObject(report, "max_ms", times->run_ms.max);
    if (kernels)
        profile_add_json(kernels, report);
    print_json(stdout, report);
}

static tj_status bench(job *self, const void *argument)
{
    const settings *given = argument;
    measurement times;
    profile kernels = {};
    TRY(measure(self, given, &times));
    if (given->profile || given->trace)
        TRY(profile_take(self, times.runs < MOST_PROFILED_RUNS ? times.runs : MOST_PROFILED_RUNS, &kernels));
    (given->json ? print_object : print_text)(self, &times, given->profile ? &kernels : nullptr);
    return given->trace ? job_write(self, profile_add_trace, given->trace) : TJ_OK;
}

const command bench_command = {.name = "bench",
                               .arguments = "GRAPH|CASE",
                               .summary = "Time compiling and running a graph, whole or by kernel.",
                               .examples = "  tosa-jit bench model.tosa --threads 1\n"
                                           "  tosa-jit bench model.tosa --profile --trace trace.json\n",
                               .least_paths = 1,
                               .most_paths = 1,
                               .flags = flags,
                               .defaults = &(const settings){.seconds = 1},
                               .size = sizeof(settings),
                               .job = bench};
