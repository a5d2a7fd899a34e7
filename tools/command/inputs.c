/* A job's inputs: matching names to files, and filling buffers. */
#include "job.h"
#include <string.h>

static const catalog *names_of(job *self, tj_role role)
{
    size_t count = tj_graph_count(self->graph, role);
    if (self->names[role].names.count != count) {
        tj_strings names = {};
        for (size_t i = 0; i < count; i++)
            PUSH(&self->memory, names, tj_graph_tensor(self->graph, role, i).name);
        self->names[role] = catalog_of(&self->memory, names);
    }
    return &self->names[role];
}

/* The first few, with commas between them. */
static const char *listed(pool *memory, tj_strings names)
{
    constexpr int MOST = 12;
    const char *list = names.count ? names.at[0] : "none";
    for (size_t i = 1; i < names.count && i < MOST; i++)
        list = text(memory, "%s, %s", list, names.at[i]);
    return names.count > MOST ? text(memory, "%s and %zu more", list, names.count - MOST) : list;
}

tj_status job_find(job *self, tj_role role, const char *name, size_t *index)
{
    static const char *const roles[] = {"input", "output", "variable"};
    if (catalog_find(names_of(self, role), name, index))
        return TJ_OK;
    tj_strings names = names_of(self, role)->names;
    const char *hint = suggestion(&self->memory, name, names);
    return FAIL(self->log, self->graph_path, "there is no %s named '%s'%s", roles[role], name,
                *hint ? hint : text(&self->memory, "; the graph has %s", listed(&self->memory, names)));
}

static void bind(job *self, size_t index, const char *path)
{
    if (!self->input_files)
        self->input_files = NEW(&self->memory, const char *, tj_graph_count(self->graph, TJ_INPUT));
    self->input_files[index] = path;
    PUSH(&self->memory, self->sources, path);
    if (tj_graph_is_scales(self->graph, TJ_INPUT, index + 1) && !self->input_files[index + 1])
        bind(self, index + 1, scales_file(&self->memory, path));
}

tj_status job_bind_files(job *self, const char *folder, tj_strings names, tj_strings files)
{
    for (size_t i = 0; i < names.count; i++) {
        size_t index;
        TRY(job_find(self, TJ_INPUT, names.at[i], &index));
        bind(self, index, job_case_file(self, folder, files.at[i]));
    }
    return TJ_OK;
}

/* Finds the NAME in NAME=FILE, where either may hold an equals sign too. null for a bare FILE. */
static const char *name_in(job *self, const char *argument)
{
    const char *first = nullptr;
    for (const char *sign = strchr(argument, '='); sign; sign = strchr(sign + 1, '=')) {
        const char *name = text(&self->memory, "%.*s", (int)(sign - argument), argument);
        size_t index;
        if (catalog_find(names_of(self, TJ_INPUT), name, &index))
            return name;
        first = first ? first : name;
    }
    return exists(argument) ? nullptr : first;
}

tj_status job_bind_arguments(job *self, tj_strings arguments)
{
    if (self->test)
        TRY(job_bind_files(self, self->test->folder, self->test->ifm_name, self->test->ifm_file));
    size_t count = tj_graph_count(self->graph, TJ_INPUT), index;
    bool *given = NEW(&self->memory, bool, count);
    tj_strings unnamed = {};
    for (size_t i = 0; i < arguments.count; i++) {
        const char *name = name_in(self, arguments.at[i]);
        if (!name) {
            PUSH(&self->memory, unnamed, arguments.at[i]);
            continue;
        }
        TRY(job_find(self, TJ_INPUT, name, &index));
        if (given[index])
            return FAIL(self->log, self->graph_path, "input %s is given twice", name);
        given[index] = true;
        bind(self, index, arguments.at[i] + strlen(name) + 1);
    }
    /* Files without a name go to the remaining inputs in order. */
    size_t next = 0;
    for (index = 0; index < count && next < unnamed.count; index++)
        if (!given[index] && !tj_graph_is_scales(self->graph, TJ_INPUT, index))
            bind(self, index, unnamed.at[next++]);
    if (next < unnamed.count)
        return FAIL(self->log, self->graph_path, "the graph has %zu input%s, which leaves none for %s", count,
                    plural(count), unnamed.at[next]);
    return TJ_OK;
}

static tj_status allocate(job *self)
{
    size_t inputs = self->input_count = tj_program_count(self->program, TJ_INPUT);
    size_t total = inputs + (self->output_count = tj_program_count(self->program, TJ_OUTPUT));
    self->inputs = NEW(&self->memory, buffer, total);
    self->outputs = self->inputs + inputs;
    self->addresses = NEW(&self->memory, void *, total);
    for (size_t i = 0; i < total; i++) {
        tj_tensor_info info = i < inputs ? tj_program_tensor(self->program, TJ_INPUT, i)
                                         : tj_program_tensor(self->program, TJ_OUTPUT, i - inputs);
        if (!buffer_new(&self->inputs[i], &info, self->options))
            return FAIL(self->log, self->graph_path, "there is not the memory for %s (%zu bytes)", info.name,
                        info.size);
        self->addresses[i] = self->inputs[i].data;
    }
    return TJ_OK;
}

static tj_status check_all_bound(job *self)
{
    tj_strings missing = {};
    for (size_t i = 0; i < tj_graph_count(self->graph, TJ_INPUT); i++) {
        if (self->input_files && self->input_files[i])
            continue;
        tj_tensor_info info = tj_graph_tensor(self->graph, TJ_INPUT, i);
        const char *type = type_and_shape(&self->memory, &info);
        PUSH(&self->memory, missing, text(&self->memory, "%s (%s)", info.name, type));
    }
    if (missing.count == 0)
        return TJ_OK;
    return FAIL(self->log, self->graph_path, "no file is given for input%s %s", plural(missing.count),
                listed(&self->memory, missing));
}

tj_status job_read_inputs(job *self)
{
    TRY(check_all_bound(self));
    TRY(allocate(self));
    for (size_t i = 0; i < self->input_count; i++) {
        const char *path = self->input_files[i];
        const buffer *input = &self->inputs[i];
        TRY(job_report(self, path, tj_tensor_read(path, &input->info, input->data, self->diag)));
    }
    return TJ_OK;
}

tj_status job_read_or_make_inputs(job *self, int seed)
{
    if (self->input_files || tj_graph_count(self->graph, TJ_INPUT) == 0)
        return job_read_inputs(self);
    TRY(allocate(self));
    uint64_t state = (uint64_t)seed;
    for (size_t i = 0; i < self->input_count; i++)
        buffer_randomize(&self->inputs[i], &state);
    fprintf(self->log, "%s: note: no inputs were given, so they are random (--seed %d)\n",
            printable(&self->memory, self->graph_path), seed);
    return TJ_OK;
}
