/* tosa-jit compile */
#include "job.h"
#include <ctype.h>
#include <string.h>

typedef struct settings {
    common common;
    const char *object, *header, *name;
} settings;

static const flag flags[] = {
    {"--output", "-o", FLAG_TEXT, offsetof(settings, object), "FILE.o", "the object file to write"},
    {"--header", nullptr, FLAG_TEXT, offsetof(settings, header), "FILE.h", "also write its C header"},
    {"--name", nullptr, FLAG_TEXT, offsetof(settings, name), "NAME",
     "what its symbols start with (default: the object's name)"},
    {"--target", nullptr, FLAG_TEXT, offsetof(settings, common.compile.target), "TRIPLE",
     "the machine to generate code for (default: this one)"},
    {0}};

/* my_net for build/my-net.o. */
static const char *name_after(pool *memory, const char *path)
{
    const char *file = basename(path);
    char *name =
        text(memory, "%s%.*s", isalpha((unsigned char)*file) ? "" : "graph_", (int)strcspn(file, "."), file);
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return name;
}

/* Neither file need exist yet. */
static bool same_place(pool *memory, const char *a, const char *b)
{
    return strcmp(a, b) == 0 || (strcmp(basename(a), basename(b)) == 0 &&
                                 same_file(memory, text(memory, "%.*s.", (int)(basename(a) - a), a),
                                           text(memory, "%.*s.", (int)(basename(b) - b), b)));
}

typedef struct results {
    const settings *given;
    tj_object_files files;
} results;

static tj_status add_files(job *, batch *files, const void *argument)
{
    const results *made = argument;
    FILE *stream;
    TRY(batch_open(files, made->given->object, &stream));
    fwrite(made->files.object, 1, made->files.object_size, stream);
    return made->given->header ? batch_add_text(files, made->given->header, made->files.header) : TJ_OK;
}

static tj_status compile(job *self, const void *argument)
{
    const settings *given = argument;
    if (!given->object)
        return FAIL(stderr, "tosa-jit compile", "missing -o FILE.o; try --help");
    if (given->header && same_place(&self->memory, given->header, given->object))
        return FAIL(stderr, given->object, "both the object and the header would be written here");
    TRY(job_open(self, given->common.paths.at[0]));
    TRY(job_load(self));
    TRY(job_check(self));
    results made = {given};
    const char *name = given->name ? given->name : name_after(&self->memory, given->object);
    TRY(job_report(self, self->graph_path,
                   tj_compile_object(self->graph, &self->compile, name, &made.files, self->diag)));
    pool_keep(&self->memory, made.files.object);
    pool_keep(&self->memory, made.files.header);
    return job_write(self, add_files, &made);
}

const command compile_command = {
    .name = "compile",
    .arguments = "GRAPH|CASE -o FILE.o",
    .summary = "Write an object file that runs the graph, and links without LLVM or this library.",
    .examples = "  tosa-jit compile model.tosa -o model.o --header model.h --cpu x86-64-v3\n"
                "  tosa-jit compile model.tosa -o model.o --target aarch64-linux-gnu --cpu cortex-a76\n",
    .least_paths = 1,
    .most_paths = 1,
    .flags = flags,
    .defaults = &(const settings){.common = {{0}}},
    .size = sizeof(settings),
    .job = compile};
