/* Finding conformance cases and judging one. */
#include "compare.h"
#include "suite.h"
#include <errno.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int alphabetically(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static char *parent_of(pool *memory, const char *path)
{
    int length = (int)(basename(path) - path);
    return length ? text(memory, "%.*s", length > 1 ? length - 1 : 1, path) : text(memory, ".");
}

tj_status find_cases(pool *memory, const char *root, tj_strings *folders)
{
    char *roots[] = {text(memory, "%s", root), nullptr};
    FTS *walk = fts_open(roots, FTS_LOGICAL, alphabetically);
    if (!walk)
        return FAIL(stderr, root, "cannot read: %s", strerror(errno));
    tj_status status = TJ_OK;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            status = FAIL(stderr, entry->fts_path, "cannot read: %s", strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F && strcmp(basename(entry->fts_path), "desc.json") == 0)
            PUSH(memory, *folders, parent_of(memory, entry->fts_path));
    }
    fts_close(walk);
    return status;
}

trial trial_new(pool *memory, const char *folder, const char *form)
{
    char *full = realpath(folder, nullptr);
    const char *group = basename(parent_of(memory, full ? full : folder));
    free(full);
    return (trial){.folder = folder, .group = group, .form = form};
}

const char *trial_name(pool *memory, const trial *self)
{
    return printable(memory, self->form ? text(memory, "%s (%s)", self->folder, self->form) : self->folder);
}

/* Arm's framework tests keep the framework's own result above a folder named flatbuffer-FRAMEWORK. */
static tj_strings expected_files(job *self)
{
    static const char prefix[] = "flatbuffer-";
    const tj_case *test = self->test;
    tj_strings names = test->expected_result_file, paths = {};
    char *full = realpath(test->folder, nullptr);
    if (names.count == 0 && test->ofm_name.count == 1 && full &&
        strncmp(basename(full), prefix, strlen(prefix)) == 0)
        PUSH(&self->memory, names, text(&self->memory, "../%s_result.npy", basename(full) + strlen(prefix)));
    free(full);
    for (size_t i = 0; i < names.count; i++)
        PUSH(&self->memory, paths, job_case_file(self, test->folder, names.at[i]));
    return paths;
}

static outcome conclude(job *self, outcome result, const char *reason)
{
    fprintf(self->log, "%s\n", printable(&self->memory, reason));
    return result;
}

static tj_status read_expectations(job *self, tj_strings paths, expectation *pairs, double *greatest)
{
    for (size_t i = 0; i < paths.count; i++) {
        size_t index;
        TRY(job_find(self, TJ_OUTPUT, self->test->ofm_name.at[i], &index));
        TRY(expectation_read(self, paths.at[i], &self->outputs[index], &pairs[i]));
        *greatest = fmax(*greatest, pairs[i].greatest);
    }
    return TJ_OK;
}

static outcome judge_outputs(job *self, tolerance rule)
{
    tj_strings paths = expected_files(self);
    if (paths.count == 0)
        return conclude(self, SKIPPED,
                        self->test->has_compliance ? "it ran, but only Arm's compliance verifier can judge it"
                                                   : "it ran, but it names no expected result");
    for (size_t i = 0; i < paths.count; i++)
        if (!exists(paths.at[i]))
            return conclude(self, SKIPPED, text(&self->memory, "it ran, but %s is missing", paths.at[i]));
    expectation *pairs = NEW(&self->memory, expectation, paths.count);
    double greatest = 0;
    outcome result = read_expectations(self, paths, pairs, &greatest) == TJ_OK ? PASSED : FAILED;
    for (size_t i = 0; i < paths.count; i++) {
        const char *difference =
            result == PASSED ? first_difference(&self->memory, &pairs[i], rule, greatest) : nullptr;
        if (difference)
            result = conclude(self, FAILED, difference);
        free(pairs[i].want);
    }
    return result;
}

static bool lacks_generated_input(const job *self)
{
    for (size_t i = 0;
         self->test->has_data_gen && self->input_files && i < tj_graph_count(self->graph, TJ_INPUT); i++)
        if (self->input_files[i] && !exists(self->input_files[i]))
            return true;
    return false;
}

static tj_status execute(job *self, tolerance *rule)
{
    TRY(job_load(self));
    *rule = tolerance_of(self->graph);
    TRY(job_check(self));
    TRY(job_bind_arguments(self, (tj_strings){}));
    TRY(job_compile(self, true));
    TRY(job_read_inputs(self));
    return job_run(self);
}

static outcome judge(job *self, const trial *what)
{
    if (job_open(self, what->folder) != TJ_OK)
        return FAILED;
    if (what->form) {
        self->graph_path = with_extension(&self->memory, self->graph_path, what->form);
        if (!exists(self->graph_path))
            return conclude(self, SKIPPED, text(&self->memory, "there is no %s", self->graph_path));
    }
    tolerance rule = {};
    tj_status status = execute(self, &rule), expected = self->test->expected_status;
    if (status == TJ_CANNOT_RUN && lacks_generated_input(self))
        return conclude(self, SKIPPED, "its inputs are yet to be made by Arm's data generator");
    if (status != expected)
        return conclude(self, FAILED,
                        text(&self->memory, "the exit code is %d, expected %d", status, expected));
    return status == TJ_OK ? judge_outputs(self, rule) : PASSED;
}

void trial_judge(trial *self, const common *options, watch *guardian)
{
    double start = seconds_now();
    size_t length;
    FILE *log = must(open_memstream(&self->reason, &length));
    job work;
    job_begin(&work, options, guardian, log);
    self->outcome = judge(&work, self);
    job_end(&work);
    fclose(log);
    self->seconds = seconds_now() - start;
}
