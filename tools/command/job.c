#include "job.h"
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void job_begin(job *self, const common *options, watch *guardian, FILE *log)
{
    *self = (job){.options = options, .compile = options->compile, .log = log, .diag = must(tj_diag_new())};
    watched_begin(&self->work, guardian);
}

void job_end(job *self)
{
    watched_end(&self->work);
    for (size_t i = 0; i < self->input_count + self->output_count; i++)
        buffer_free(&self->inputs[i]);
    tj_context_free(self->context);
    tj_program_free(self->program);
    tj_graph_free(self->graph);
    tj_case_free(self->test);
    tj_diag_free(self->diag);
    pool_free(&self->memory);
}

int with_job(const void *settings, tj_status (*body)(job *, const void *))
{
    const common *options = settings;
    watch guardian;
    TRY(watch_start(&guardian, options->timeout, true));
    job self;
    job_begin(&self, options, &guardian, stderr);
    tj_status status = body(&self, settings);
    job_end(&self);
    watch_stop(&guardian);
    return status;
}

tj_status job_report(job *self, const char *file, tj_status status)
{
    static const char *const labels[] = {"note", "unpredictable", "error", "error"};
    for (size_t i = 0; i < tj_diag_count(self->diag); i++) {
        const tj_message *message = tj_diag_message(self->diag, i);
        fprintf(self->log, "%s: %s: %s\n", printable(&self->memory, file), labels[message->status],
                message->text);
        if (self->listener)
            self->listener(message, self->listener_data);
    }
    tj_diag_clear(self->diag);
    return status;
}

const char *job_case_file(job *self, const char *folder, const char *name)
{
    const char *path = path_in(&self->memory, folder, name);
    const char *as_json = with_extension(&self->memory, path, "json");
    if (!exists(path) && exists(as_json))
        path = as_json;
    PUSH(&self->memory, self->sources, path);
    return path;
}

/* A descriptor may not leave us waiting on a pipe or a terminal. */
static tj_status check_case_files(job *self, tj_strings names)
{
    for (size_t i = 0; i < names.count; i++) {
        const char *path = job_case_file(self, self->test->folder, names.at[i]);
        struct stat file;
        if (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))
            return FAIL(self->log, self->test->path, "%s is a device or a pipe, which a case may not name",
                        path);
    }
    return TJ_OK;
}

tj_status job_open(job *self, const char *path)
{
    self->graph_path = path;
    PUSH(&self->memory, self->sources, path);
    TRY(job_report(self, path, tj_case_load(path, &self->test, self->diag)));
    const tj_case *test = self->test;
    if (!test)
        return TJ_OK;
    PUSH(&self->memory, self->sources, test->path);
    self->graph_path = job_case_file(self, test->folder, test->tosa_file);
    TRY(check_case_files(self, (tj_strings){&self->test->tosa_file, 1}));
    TRY(check_case_files(self, test->ifm_file));
    return check_case_files(self, test->expected_result_file);
}

tj_status job_load(job *self)
{
    return job_report(self, self->graph_path, tj_graph_load_file(self->graph_path, &self->graph, self->diag));
}

tj_status job_prepare(job *self, const char *path, tj_strings input_arguments)
{
    TRY(job_open(self, path));
    TRY(job_load(self));
    if (job_has_open_shapes(self))
        TRY(job_bind_arguments(self, input_arguments));
    /* The graph is judged first: a case that is in error need not have usable inputs. */
    TRY(job_check(self));
    return job_bind_arguments(self, input_arguments);
}

tj_status job_check(job *self)
{
    TRY(job_set_shapes(self));
    return job_report(self, self->graph_path, tj_graph_check(self->graph, self->compile.level, self->diag));
}

tj_status job_compile(job *self, bool once)
{
    self->compile.once = once && !self->options->optimize;
    tj_status status = tj_compile(self->graph, &self->compile, &self->program, self->diag);
    if (status == TJ_OK)
        status = tj_context_new(self->program, &self->context, self->diag);
    if (status == TJ_OK)
        watched_runs(&self->work, self->context);
    return job_report(self, self->graph_path, status);
}

tj_status job_run(job *self)
{
    tj_status status = tj_run(self->context, (const void *const *)self->addresses,
                              self->addresses + self->input_count, self->diag);
    if (status == TJ_OK)
        return TJ_OK;
    const char *verdict = status == TJ_CANNOT_RUN ? watched_verdict(&self->work) : nullptr;
    if (!verdict)
        return job_report(self, self->graph_path, status);
    tj_diag_clear(self->diag);
    return FAIL(self->log, self->graph_path, "%s", verdict);
}

tj_status job_write(job *self, tj_status (*add)(job *, batch *, const void *), const void *argument)
{
    TRY(flush_stdout());
    batch files = {&self->memory, self->sources};
    pthread_mutex_lock(&self->work.watch->lock);
    tj_status status = batch_finish(&files, add(self, &files, argument));
    pthread_mutex_unlock(&self->work.watch->lock);
    return status;
}

/* A link to a regular file is harmless, since the output replaces the link. */
static bool follows_link(job *self, const char *folder, const char *name)
{
    const char *path = folder;
    tj_strings steps = split(&self->memory, name, "/");
    for (size_t i = 0; i < steps.count; i++) {
        struct stat link, target;
        path = path_in(&self->memory, path, steps.at[i]);
        if (lstat(path, &link) != 0)
            return false;
        if (S_ISLNK(link.st_mode) && stat(path, &target) == 0 && !S_ISREG(target.st_mode))
            return true;
    }
    return false;
}

tj_status job_check_case_outputs(job *self, const char *folder, tj_strings file_names)
{
    for (size_t i = 0; self->test && i < file_names.count; i++) {
        const char *name = file_names.at[i];
        if (name[0] == '/' || strstr(text(&self->memory, "/%s/", name), "/../") ||
            follows_link(self, folder, name))
            return FAIL(self->log, self->test->path, "the output file %s would leave its folder", name);
    }
    return TJ_OK;
}

static tj_status add_output(job *self, batch *files, const char *path, size_t index)
{
    const buffer *output = &self->outputs[index];
    return batch_add_tensor(files, path, &output->info, output->data, tj_graph_tosa_version(self->graph));
}

tj_status job_add_outputs(job *self, batch *files, const char *folder, tj_strings names,
                          tj_strings file_names)
{
    catalog outputs = catalog_of(&self->memory, names), targets = catalog_of(&self->memory, file_names);
    for (size_t i = 0; i < names.count; i++) {
        size_t index, first;
        TRY(job_find(self, TJ_OUTPUT, names.at[i], &index));
        if (catalog_find(&targets, file_names.at[i], &first) && strcmp(names.at[i], names.at[first]) != 0)
            return FAIL(self->log, file_names.at[i], "both %s and %s would be written here", names.at[first],
                        names.at[i]);
        const char *path = path_in(&self->memory, folder, file_names.at[i]);
        TRY(add_output(self, files, path, index));
        if (tj_graph_is_scales(self->graph, TJ_OUTPUT, index + 1) &&
            !catalog_find(&outputs, self->outputs[index + 1].info.name, &first))
            TRY(add_output(self, files, scales_file(&self->memory, path), index + 1));
    }
    return TJ_OK;
}
