/* The command line of Arm's tosa_reference_model. */
#include "intermediates.h"
#include <string.h>

typedef struct settings {
    common common;
    const char *test_desc, *flatbuffer_dir, *output_dir, *tosa_file, *logfile, *custom_library, *unused;
    const char *ifm_name, *ifm_file, *ofm_name, *ofm_file, *variable_name, *variable_file;
    int validate_only, eval, output_tensors, load_variables, dump_intermediates, precise_mode;
    bool version, unused_switch;
} settings;

#define AT(field) offsetof(settings, field)

static const flag flags[] = {
    {"--test_desc", nullptr, FLAG_TEXT, AT(test_desc), "FILE", "the case (default: desc.json)"},
    {"--flatbuffer_dir", nullptr, FLAG_TEXT, AT(flatbuffer_dir), "DIR",
     "holds the graph, inputs and variables"},
    {"--output_dir", nullptr, FLAG_TEXT, AT(output_dir), "DIR", "receives the outputs (default: the case's)"},
    {"--tosa_file", nullptr, FLAG_TEXT, AT(tosa_file), "FILE",
     "the graph; this and the next six override the case"},
    {"--ifm_name", nullptr, FLAG_TEXT, AT(ifm_name), "NAME,...", "inputs"},
    {"--ifm_file", nullptr, FLAG_TEXT, AT(ifm_file), "FILE,...", "their files"},
    {"--ofm_name", nullptr, FLAG_TEXT, AT(ofm_name), "NAME,...", "outputs"},
    {"--ofm_file", nullptr, FLAG_TEXT, AT(ofm_file), "FILE,...", "their files"},
    {"--variable_name", nullptr, FLAG_TEXT, AT(variable_name), "NAME,...", "variables"},
    {"--variable_file", nullptr, FLAG_TEXT, AT(variable_file), "FILE,...",
     "their files, written after the run"},
    {"--initialize_variable_tensor_from_numpy", nullptr, FLAG_CHOICE, AT(load_variables), "0|1",
     "read the variables' files before the run"},
    {"--tosa_level", nullptr, FLAG_CHOICE, AT(common.level), "EIGHTK|NONE", "the limits that apply"},
    {"--validate_only", nullptr, FLAG_CHOICE, AT(validate_only), "0|1", "check the graph and stop"},
    {"--eval", nullptr, FLAG_CHOICE, AT(eval), "0|1", "0 stops after reading the inputs"},
    {"--output_tensors", nullptr, FLAG_CHOICE, AT(output_tensors), "0|1", "0 writes no outputs or variables"},
    {"--dump_intermediates", nullptr, FLAG_CHOICE, AT(dump_intermediates), "0|1",
     "write every tensor to intermediates/ beside the outputs"},
    {"--logfile", "-o", FLAG_TEXT, AT(logfile), "FILE", "receives a line with the graph's result"},
    {"--version", "-v", FLAG_SWITCH, AT(version), nullptr, "print the version"},
    {"--loglevel", "-l", FLAG_TEXT, AT(unused), "LEVEL", "has no effect"},
    {"--debugmask", "-d", FLAG_TEXT, AT(unused), "MASK", "has no effect"},
    {"--fp_format", nullptr, FLAG_TEXT, AT(unused), "FORMAT", "has no effect"},
    {"--input_tensor_file", "-i", FLAG_TEXT, AT(unused), "FILE", "has no effect"},
    {"--tosa_profile", nullptr, FLAG_TEXT, AT(unused), "NUMBER", "has no effect"},
    {"--operator_fbs", nullptr, FLAG_TEXT, AT(unused), "FILE", "has no effect: the schemas are built in"},
    {"--terminate_early", nullptr, FLAG_SWITCH, AT(unused_switch), nullptr,
     "has no effect: a failed REQUIRE always stops"},
    {"--precise_mode", "-p", FLAG_CHOICE, AT(precise_mode), "0|1", "1 is refused"},
    {"--custom_op_lib_path", nullptr, FLAG_TEXT, AT(custom_library), "FILE", "is refused"},
    {0}};

/* A case with the command line's changes. */
typedef struct request {
    const settings *given;
    tj_case test;
    const char *output_folder;
} request;

static bool is_set(const char *value)
{
    return value && *value;
}

static tj_status override(job *self, const char *prefix, const char *name_list, const char *file_list,
                          tj_strings *names, tj_strings *files)
{
    if (is_set(name_list))
        *names = split(&self->memory, name_list, ",");
    if (is_set(file_list))
        *files = split(&self->memory, file_list, ",");
    if (names->count == files->count)
        return TJ_OK;
    return FAIL(self->log, "tosa-jit", "%s_name lists %zu but %s_file lists %zu", prefix, names->count,
                prefix, files->count);
}

static tj_status open_case(job *self, const settings *given, tj_case *test)
{
    const char *path = is_set(given->test_desc) ? given->test_desc : "desc.json";
    if (!is_set(given->test_desc) && is_set(given->tosa_file) && !exists(path)) {
        *test = (tj_case){.folder = "."};
        return TJ_OK;
    }
    TRY(job_open(self, path));
    if (!self->test && !exists(path))
        return FAIL(self->log, path, "there is no such file; name a case with --test_desc, or try --help");
    if (!self->test)
        return FAIL(self->log, path, "this is not a case descriptor, which has a tosa_file field");
    *test = *self->test;
    return TJ_OK;
}

static tj_status make_request(job *self, const settings *given, request *result)
{
    tj_case *test = &result->test;
    TRY(open_case(self, given, test));
    result->given = given;
    result->output_folder = is_set(given->output_dir) ? given->output_dir : test->folder;
    if (is_set(given->flatbuffer_dir))
        test->folder = given->flatbuffer_dir;
    if (!is_set(given->ofm_file))
        TRY(job_check_case_outputs(self, result->output_folder, test->ofm_file));
    if (!is_set(given->variable_file))
        TRY(job_check_case_outputs(self, test->folder, test->variable_file));
    self->graph_path =
        job_case_file(self, test->folder, is_set(given->tosa_file) ? given->tosa_file : test->tosa_file);
    TRY(override(self, "ifm", given->ifm_name, given->ifm_file, &test->ifm_name, &test->ifm_file));
    TRY(override(self, "ofm", given->ofm_name, given->ofm_file, &test->ofm_name, &test->ofm_file));
    return override(self, "variable", given->variable_name, given->variable_file, &test->variable_name,
                    &test->variable_file);
}

/* Reads the case's variable `which` from its file or, given a batch, adds that file to it. */
static tj_status move_variable(job *self, const tj_case *test, size_t which, batch *files)
{
    size_t index;
    TRY(job_find(self, TJ_VARIABLE, test->variable_name.at[which], &index));
    tj_tensor_info info = tj_program_tensor(self->program, TJ_VARIABLE, index);
    void *data = pool_alloc(&self->memory, info.size, 1);
    const char *path = path_in(&self->memory, test->folder, test->variable_file.at[which]);
    if (files) {
        TRY(job_report(self, self->graph_path, tj_variable_get(self->context, index, data, self->diag)));
        return batch_add_tensor(files, path, &info, data, tj_graph_tosa_version(self->graph));
    }
    TRY(job_report(self, path, tj_tensor_read(path, &info, data, self->diag)));
    return job_report(self, path, tj_variable_set(self->context, index, data, self->diag));
}

static tj_status add_results(job *self, batch *files, const void *argument)
{
    const request *asked = argument;
    const tj_case *test = &asked->test;
    if (asked->given->dump_intermediates)
        TRY(add_intermediates(self, files, path_in(&self->memory, asked->output_folder, "intermediates")));
    if (!asked->given->output_tensors)
        return TJ_OK;
    if (test->ofm_name.count == 0 && tj_graph_count(self->graph, TJ_OUTPUT) > 0)
        return FAIL(self->log, self->graph_path, "no output is named; give --ofm_name and --ofm_file");
    for (size_t i = 0; i < test->variable_name.count; i++)
        TRY(move_variable(self, test, i, files));
    return job_add_outputs(self, files, asked->output_folder, test->ofm_name, test->ofm_file);
}

static tj_status evaluate(job *self, const settings *given)
{
    request asked;
    TRY(make_request(self, given, &asked));
    TRY(job_load(self));
    if (job_has_open_shapes(self))
        TRY(job_bind_files(self, asked.test.folder, asked.test.ifm_name, asked.test.ifm_file));
    TRY(job_check(self));
    if (given->validate_only)
        return TJ_OK;
    TRY(job_bind_files(self, asked.test.folder, asked.test.ifm_name, asked.test.ifm_file));
    self->compile.keep_intermediates = given->dump_intermediates;
    TRY(job_compile(self, true));
    TRY(job_read_inputs(self));
    if (!given->eval)
        return TJ_OK;
    for (size_t i = 0; given->load_variables && i < asked.test.variable_name.count; i++)
        TRY(move_variable(self, &asked.test, i, nullptr));
    TRY(job_run(self));
    return job_write(self, add_results, &asked);
}

static tj_status imitate(job *self, const void *argument)
{
    static const char *const results[] = {"VALID", "UNPREDICTABLE", "ERROR"};
    const settings *given = argument;
    if (given->version) {
        printf("tosa-jit %s\n", tj_version());
        return TJ_OK;
    }
    if (given->precise_mode)
        return FAIL(self->log, "tosa-jit",
                    "--precise_mode computes in fp64, which only the reference model does; use it for that");
    if (is_set(given->custom_library))
        return FAIL(self->log, "tosa-jit",
                    "--custom_op_lib_path needs the reference model's C++ classes; register CUSTOM operators "
                    "through the C or Python interface instead");
    tj_status status = evaluate(self, given);
    if (status == TJ_CANNOT_RUN)
        return status;
    const char *verdict = text(&self->memory, "Graph result: %s.\n", results[status]);
    if (status != TJ_OK)
        fputs(verdict, self->log);
    if (is_set(given->logfile)) {
        batch files = {&self->memory, self->sources};
        TRY(batch_finish(&files, batch_add_text(&files, given->logfile, verdict)));
    }
    return status;
}

const command reference_command = {
    .arguments = "--test_desc desc.json",
    .summary = "Run a case as Arm's tosa_reference_model does, with its options.",
    .examples = "  tosa-jit --test_desc case/desc.json --output_dir results\n"
                "  tosa-jit --tosa_file m.tosa --ifm_name x --ifm_file x.npy --ofm_name y --ofm_file y.npy\n",
    .flags = flags,
    .defaults = &(const settings){.eval = 1, .output_tensors = 1},
    .size = sizeof(settings),
    .job = imitate};
