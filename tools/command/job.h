/* One graph on its way from a file to its outputs: the steps that all subcommands share. */
#ifndef COMMAND_JOB_H
#define COMMAND_JOB_H

#include "buffer.h"
#include "output.h"
#include "watch.h"

/* A step that fails has said why on `log`. */
typedef struct job {
    const common *options;
    tj_options compile; /* the options' own, until a subcommand changes them */
    FILE *log;
    pool memory;
    watched work;
    tj_diag *diag;
    void (*listener)(const tj_message *, void *); /* hears each message too, if set */
    void *listener_data;

    tj_case *test; /* null for a bare graph */
    const char *graph_path;
    tj_strings sources; /* every file that must outlive the command */
    tj_graph *graph;
    catalog names[TJ_VARIABLE + 1]; /* by role, made when first needed */
    const char **input_files;       /* one for each input of the graph, or null if none was given */

    tj_program *program;
    tj_context *context;
    size_t input_count, output_count;
    buffer *inputs, *outputs;
    void **addresses; /* of the inputs, then of the outputs */
} job;

void job_begin(job *self, const common *options, watch *guardian, FILE *log);
void job_end(job *self);
/* Does a subcommand's one job under a watch. `settings` starts with a `common`. */
int with_job(const void *settings, tj_status (*body)(job *, const void *settings));

/* Logs and clears the messages that a library call left in `diag`, and returns its `status`. */
tj_status job_report(job *self, const char *file, tj_status status);

/* Takes a GRAPH or a CASE, and finds the graph's file. */
tj_status job_open(job *self, const char *path);
/* The path of a file that a case names, which may have been shipped as JSON instead. */
const char *job_case_file(job *self, const char *folder, const char *name);
tj_status job_load(job *self);

/* The position of the graph's input, output or variable of that name. */
tj_status job_find(job *self, tj_role role, const char *name, size_t *index);
/* Says which file holds each named input. */
tj_status job_bind_files(job *self, const char *folder, tj_strings names, tj_strings files);
/* The same for a case's inputs, and then for [NAME=]FILE arguments, which win. */
tj_status job_bind_arguments(job *self, tj_strings arguments);

/* Whether an input's shape is still unknown, so that its file must be bound before the graph is checked. */
bool job_has_open_shapes(const job *self);
/* Gives inputs their shapes from --shape, and else from their files. job_check does this. */
tj_status job_set_shapes(job *self);

/* Loads a GRAPH or a CASE and binds its inputs. */
tj_status job_prepare(job *self, const char *path, tj_strings input_arguments);
tj_status job_check(job *self);
tj_status job_compile(job *self, bool once);
/* Allocates the buffers and reads the inputs; an input without a file is an error. */
tj_status job_read_inputs(job *self);
/* The same, except that if no input has a file they are all random, and a note says so. */
tj_status job_read_or_make_inputs(job *self, int seed);
tj_status job_run(job *self);

/* Writes all the files that `add` names or none, sparing the job's sources. A signal waits until then. */
tj_status job_write(job *self, tj_status (*add)(job *, batch *, const void *), const void *argument);
/* Adds each named output under the file name beside it. */
tj_status job_add_outputs(job *self, batch *files, const char *folder, tj_strings names,
                          tj_strings file_names);
/* A case is untrusted, so the files that it asks for may not leave their folder. */
tj_status job_check_case_outputs(job *self, const char *folder, tj_strings file_names);

#endif
