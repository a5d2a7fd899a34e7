/* tosa-jit run */
#include "intermediates.h"
#include <math.h>
#include <string.h>

typedef struct settings {
    common common;
    tj_strings inputs;
    const char *output_folder, *intermediates_folder, *compare_folder;
    int seed;
} settings;

static const flag flags[] = {
    {"--input", "-i", FLAG_LIST, offsetof(settings, inputs), "[NAME=]FILE", "an input, as .npy or JSON"},
    {"--output", "-o", FLAG_TEXT, offsetof(settings, output_folder), "DIR",
     "write the outputs as .npy files"},
    {"--seed", nullptr, FLAG_NUMBER, offsetof(settings, seed), "N",
     "for random inputs, used if none is given"},
    {"--dump-intermediates", nullptr, FLAG_TEXT, offsetof(settings, intermediates_folder), "DIR",
     "write every tensor of the graph as NAME.npy"},
    {"--compare", nullptr, FLAG_TEXT, offsetof(settings, compare_folder), "DIR",
     "find the first tensor that differs from its NAME.npy"},
    {0}};

static void print_element(const char *before, const buffer *tensor, size_t index)
{
    tj_type type = tensor->info.type;
    if (tj_type_is_float(type))
        printf("%s%g", before, tj_element_float(type, tensor->data, index));
    else
        printf("%s%lld", before, (long long)tj_element_int(type, tensor->data, index));
}

static void print_statistics(const buffer *tensor)
{
    size_t count = element_count(&tensor->info), least = 0, greatest = 0, nans = 0;
    double low = INFINITY, high = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = tj_element_float(tensor->info.type, tensor->data, i);
        if (isnan(value)) {
            nans++;
            continue;
        }
        sum += value;
        if (value <= low)
            low = value, least = i;
        if (value >= high)
            high = value, greatest = i;
    }
    if (nans < count) {
        print_element("  min ", tensor, least);
        print_element(", max ", tensor, greatest);
        printf(", mean %g", sum / (double)(count - nans));
    }
    if (nans)
        printf("  %zu NaN", nans);
}

static void print_summary(pool *memory, const buffer *tensor)
{
    constexpr int SHOWN = 8;
    size_t count = element_count(&tensor->info);
    printf("%s: %s =", printable(memory, tensor->info.name), type_and_shape(memory, &tensor->info));
    for (size_t i = 0; i < count && i < SHOWN; i++)
        print_element(" ", tensor, i);
    if (count > SHOWN) {
        printf(" ...");
        print_statistics(tensor);
    }
    putchar('\n');
}

/* Each goes under the case's own file name for it, else under one made from its name. */
static tj_status add_outputs(job *self, batch *files, const char *folder)
{
    tj_strings names = {}, file_names = {};
    const tj_case *test = self->test ? self->test : &(const tj_case){};
    const char **asked = NEW(&self->memory, const char *, self->output_count);
    for (size_t i = 0, index; i < test->ofm_name.count; i++) {
        TRY(job_find(self, TJ_OUTPUT, test->ofm_name.at[i], &index));
        asked[index] = test->ofm_file.at[i];
    }
    for (size_t i = 0; i < tj_graph_count(self->graph, TJ_OUTPUT); i++) {
        if (tj_graph_is_scales(self->graph, TJ_OUTPUT, i))
            continue; /* they go beside their values */
        const char *name = self->outputs[i].info.name;
        size_t first; /* a graph may list one tensor twice */
        TRY(job_find(self, TJ_OUTPUT, name, &first));
        PUSH(&self->memory, names, name);
        PUSH(&self->memory, file_names, asked[first] ? asked[first] : tensor_file_name(&self->memory, name));
    }
    TRY(job_check_case_outputs(self, folder, file_names));
    return job_add_outputs(self, files, folder, names, file_names);
}

static tj_status add_files(job *self, batch *files, const void *argument)
{
    const settings *given = argument;
    if (given->output_folder)
        TRY(add_outputs(self, files, given->output_folder));
    return given->intermediates_folder ? add_intermediates(self, files, given->intermediates_folder) : TJ_OK;
}

static tj_status run(job *self, const void *argument)
{
    const settings *given = argument;
    self->compile.keep_intermediates = given->intermediates_folder || given->compare_folder;
    TRY(job_prepare(self, given->common.paths.at[0], given->inputs));
    TRY(job_compile(self, true));
    TRY(job_read_or_make_inputs(self, given->seed));
    TRY(job_run(self));
    for (size_t i = 0; i < tj_graph_count(self->graph, TJ_OUTPUT); i++)
        print_summary(&self->memory, &self->outputs[i]);
    bool differs = false;
    if (given->compare_folder)
        TRY(compare_intermediates(self, given->compare_folder, &differs));
    TRY(job_write(self, add_files, given));
    return differs ? EXIT_MISMATCH : TJ_OK;
}

const command run_command = {
    .name = "run",
    .arguments = "GRAPH|CASE",
    .summary = "Compile a graph, run it once, and summarise or save its outputs.",
    .examples =
        "  tosa-jit run model.tosa                        try it on random inputs\n"
        "  tosa-jit run model.tosa -i image=cat.npy -o results\n"
        "  tosa-jit run case/desc.json --compare npu-dump  find where another implementation differs\n",
    .least_paths = 1,
    .most_paths = 1,
    .flags = flags,
    .defaults = &(const settings){.common = {{0}}},
    .size = sizeof(settings),
    .job = run};
