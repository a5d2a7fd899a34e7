/* tosa-jit conform */
#include "progress.h"
#include "suite.h"
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { FORM_NAMED, FORM_JSON, FORM_TOSA, FORM_BOTH };

typedef struct settings {
    common common;
    const char *junit, *shard;
    int jobs, form;
} settings;

static const flag flags[] = {
    {"--jobs", "-j", FLAG_NUMBER, offsetof(settings, jobs), "N", "cases at a time (default: one a core)"},
    {"--junit", nullptr, FLAG_TEXT, offsetof(settings, junit), "FILE", "write the results as JUnit XML"},
    {"--shard", nullptr, FLAG_TEXT, offsetof(settings, shard), "I/N", "run part I of N, counting from 1"},
    {"--form", nullptr, FLAG_CHOICE, offsetof(settings, form), "named|json|tosa|both",
     "which of a case's graph files to run (default: the one named)"},
    {0}};

typedef struct crew {
    common options;
    suite trials;
    watch guardian;
    pthread_mutex_t lock; /* over the rest, and the terminal */
    size_t started, finished, failed;
    progress line;
} crew;

static void announce(crew *self, const trial *result)
{
    self->finished++;
    self->failed += result->outcome == FAILED;
    if (result->outcome != PASSED) {
        pool memory = {};
        progress_clear(&self->line);
        printf("%s %s\n", result->outcome == FAILED ? "FAIL" : "SKIP", trial_name(&memory, result));
        tj_strings lines = split(&memory, result->reason, "\n");
        for (size_t i = 0; i + 1 < lines.count; i++)
            printf("    %s\n", lines.at[i]);
        fflush(stdout);
        pool_free(&memory);
    }
    progress_show(&self->line, "%zu of %zu, %zu failed ", self->finished, self->trials.count, self->failed);
}

static void *work(void *argument)
{
    crew *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->started < self->trials.count && !watch_interrupted(&self->guardian) && !ferror(stdout)) {
        trial *next = &self->trials.at[self->started++];
        pthread_mutex_unlock(&self->lock);
        trial_judge(next, &self->options, &self->guardian);
        pthread_mutex_lock(&self->lock);
        if (!watch_interrupted(&self->guardian))
            announce(self, next);
    }
    pthread_mutex_unlock(&self->lock);
    return nullptr;
}

static size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static tj_status run_all(pool *memory, const settings *given, suite trials)
{
    crew team = {.options = given->common,
                 .trials = trials,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .line = progress_start()};
    if (team.options.compile.threads == 0)
        team.options.compile.threads = 1;
    size_t wanted = given->jobs ? (size_t)given->jobs : core_count(), helpers = 0;
    wanted = wanted < trials.count ? wanted : trials.count;
    pthread_t *threads = NEW(memory, pthread_t, wanted);
    TRY(watch_start(&team.guardian, given->common.timeout, false));
    while (helpers + 1 < wanted && pthread_create(&threads[helpers], nullptr, work, &team) == 0)
        helpers++;
    work(&team);
    while (helpers > 0)
        pthread_join(threads[--helpers], nullptr);
    progress_clear(&team.line);
    bool interrupted = watch_interrupted(&team.guardian);
    watch_stop(&team.guardian);
    if (interrupted)
        return FAIL(stderr, "tosa-jit", "interrupted after %zu of %zu cases", team.finished, trials.count);
    return flush_stdout();
}

static tj_status parse_shard(const char *shard, unsigned long *part, unsigned long *parts)
{
    char *slash, *end = nullptr;
    *part = strtoul(shard, &slash, 10);
    *parts = *slash == '/' ? strtoul(slash + 1, &end, 10) : 0;
    if (slash == shard || *parts == 0 || *end || *part > *parts || strchr(shard, '-'))
        return FAIL(stderr, "tosa-jit conform", "--shard takes I/N with I from 1 to N, not '%s'", shard);
    return TJ_OK;
}

/* Neighbouring cases cost about the same, so shards take them in turn. Part 0 is part N. */
static suite choose(pool *memory, tj_strings folders, int form, unsigned long part, unsigned long parts)
{
    static const char *const forms[][2] = {
        [FORM_JSON] = {"json"}, [FORM_TOSA] = {"tosa"}, [FORM_BOTH] = {"json", "tosa"}};
    suite trials = {};
    for (size_t i = 0; i < folders.count; i++)
        for (int j = 0; (i + 1) % parts == part % parts && j <= (form == FORM_BOTH); j++)
            PUSH(memory, trials, trial_new(memory, folders.at[i], forms[form][j]));
    return trials;
}

static int by_group(const void *left, const void *right)
{
    const trial *a = left, *b = right;
    int order = strcmp(a->group, b->group);
    order = order ? order : strcmp(a->folder, b->folder);
    return order || !a->form ? order : strcmp(a->form, b->form);
}

/* Any file in a case's folder may be one of its inputs or results, so none is replaced. */
static tj_status check_outside_suite(pool *memory, const char *path, tj_strings folders)
{
    for (size_t i = 0; path && exists(path) && i < folders.count; i++)
        if (same_file(memory, path, path_in(memory, folders.at[i], basename(path))))
            return FAIL(stderr, path, "writing here would overwrite a file of a case");
    return TJ_OK;
}

static tj_status write_junit(pool *memory, const suite *trials, const char *path)
{
    TRY(flush_stdout());
    batch files = {memory};
    FILE *stream;
    tj_status status = batch_open(&files, path, &stream);
    if (status == TJ_OK)
        suite_write_junit(memory, trials, stream);
    return batch_finish(&files, status);
}

static int report(pool *memory, const settings *given, suite *trials, double seconds)
{
    size_t counts[OUTCOME_COUNT];
    tally(trials->at, trials->count, counts);
    qsort(trials->at, trials->count, sizeof *trials->at, by_group);
    suite_print_summary(memory, trials);
    printf("%zu passed, %zu failed, %zu skipped in %.1f s\n", counts[PASSED], counts[FAILED], counts[SKIPPED],
           seconds);
    if (given->junit)
        TRY(write_junit(memory, trials, given->junit));
    return counts[PASSED] > 0 && counts[FAILED] == 0 ? TJ_OK : EXIT_MISMATCH;
}

static int conform(pool *memory, const void *argument)
{
    const settings *given = argument;
    double start = seconds_now();
    unsigned long part, parts;
    TRY(parse_shard(given->shard, &part, &parts));
    tj_strings folders = {};
    for (size_t i = 0; i < given->common.paths.count; i++)
        if (find_cases(memory, given->common.paths.at[i], &folders) != TJ_OK)
            return EXIT_MISMATCH;
    TRY(check_outside_suite(memory, given->junit, folders));
    suite trials = choose(memory, folders, given->form, part, parts);
    if (trials.count == 0) {
        print_error(stderr, "tosa-jit conform", "found no case to run; a case is a folder with a desc.json");
        return EXIT_MISMATCH;
    }
    int code = run_all(memory, given, trials);
    if (code == TJ_OK)
        code = report(memory, given, &trials, seconds_now() - start);
    for (size_t i = 0; i < trials.count; i++)
        free(trials.at[i].reason);
    return code;
}

const command conform_command = {
    .name = "conform",
    .arguments = "DIR...",
    .summary = "Run every conformance case under some folders, and judge the results.",
    .examples = "  tosa-jit conform suite\n"
                "  tosa-jit conform suite --form both --shard 2/4 --junit results.xml\n",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .flags = flags,
    .defaults = &(const settings){.shard = "1/1"},
    .size = sizeof(settings),
    .main = conform};
