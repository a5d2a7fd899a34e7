#include "intermediates.h"
#include "compare.h"
#include <stdlib.h>

typedef struct source_tensor {
    buffer value;
    const char *origin; /* "input", or "operator 2 (ADD)" */
} source_tensor;

/* In an order in which the graph can run. */
typedef struct source_tensors {
    job *job;
    catalog computed; /* the program's outputs */
    source_tensor *at;
    size_t count;
} source_tensors;

static void collect_results(const tj_operator_info *op, void *user)
{
    source_tensors *list = user;
    pool *memory = &list->job->memory;
    for (size_t i = 0; !op->block && i < op->output_count; i++) {
        buffer value = {op->outputs[i], (void *)op->constant};
        size_t index;
        bool computed = catalog_find(&list->computed, value.info.name, &index);
        const char *place = op->location ? text(memory, " at %s", op->location) : "";
        if (computed || op->constant)
            PUSH(
                memory, *list,
                (source_tensor){computed ? list->job->outputs[index] : value,
                                text(memory, "operator %lld (%s)%s", (long long)op->index, op->name, place)});
    }
}

static source_tensors collect(job *self)
{
    tj_strings names = {};
    for (size_t i = 0; i < self->output_count; i++)
        PUSH(&self->memory, names, self->outputs[i].info.name);
    source_tensors list = {self, catalog_of(&self->memory, names)};
    for (size_t i = 0; i < self->input_count; i++)
        PUSH(&self->memory, list, (source_tensor){self->inputs[i], "an input"});
    tj_graph_visit(self->graph, collect_results, &list);
    return list;
}

static const char *file_of(job *self, const char *folder, const source_tensor *tensor)
{
    return path_in(&self->memory, folder, tensor_file_name(&self->memory, tensor->value.info.name));
}

static bool is_file_of_input(job *self, size_t index, const char *path)
{
    return index < self->input_count && self->input_files &&
           same_file(&self->memory, self->input_files[index], path);
}

tj_status add_intermediates(job *self, batch *files, const char *folder)
{
    source_tensors list = collect(self);
    for (size_t i = 0; i < list.count; i++) {
        const char *path = file_of(self, folder, &list.at[i]);
        const buffer *value = &list.at[i].value;
        if (!is_file_of_input(self, i, path))
            TRY(batch_add_tensor(files, path, &value->info, value->data, tj_graph_tosa_version(self->graph)));
    }
    return TJ_OK;
}

static tj_status compare_one(job *self, const char *path, const buffer *got, tolerance rule,
                             const char **difference)
{
    expectation pair;
    tj_status status = expectation_read(self, path, got, &pair);
    if (status == TJ_OK)
        *difference = first_difference(&self->memory, &pair, rule, pair.greatest);
    free(pair.want);
    return status;
}

tj_status compare_intermediates(job *self, const char *folder, bool *differs)
{
    source_tensors list = collect(self);
    tolerance rule = tolerance_of(self->graph);
    size_t compared = 0, differing = 0, results = 0;
    for (size_t i = 0; i < list.count; i++) {
        const char *path = job_case_file(self, ".", file_of(self, folder, &list.at[i])),
                   *difference = nullptr;
        if (!exists(path))
            continue;
        TRY(compare_one(self, path, &list.at[i].value, rule, &difference));
        if (difference && differing++ == 0)
            printf("First difference: %s: %s\n", printable(&self->memory, list.at[i].origin), difference);
        compared++;
        results += i >= self->input_count;
    }
    if (results == 0)
        return FAIL(self->log, folder, "no file here is named after an operator's result, as NAME.npy");
    printf("%zu of %zu tensors have a file in %s: %zu agree, %zu differ\n", compared, list.count,
           printable(&self->memory, folder), compared - differing, differing);
    *differs = differing > 0;
    return TJ_OK;
}
