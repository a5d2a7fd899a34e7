/* From a graph to an object file and its header. */
#include "lib/export/export.h"
#include <stdlib.h>

/* Code reaches its data by 32-bit offsets, and the application needs some of that range too. */
constexpr int MAX_DATA_MEGABYTES = 1900;
/* Ours, LLVM's constant, its section, and the object; the last two grow by doubling. */
constexpr int DATA_COPIES = 6;

static tj_status check_name(const char *name, tj_diag *diag)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (!*name || name[strspn(name, allowed)] || (*name >= '0' && *name <= '9'))
        return tj_cannot_run(diag, "the name \"%s\" is not a C identifier", name);
    return TJ_OK;
}

static tj_status check_limits(const tj_build *build, tj_diag *diag)
{
    const size_t *sizes = build->plan.space_sizes;
    size_t data = sizes[TJ_SPACE_CONSTANT] + sizes[TJ_SPACE_VARIABLE], megabytes = data >> 20;
    if (build->target.architecture == TJ_OTHER_ARCHITECTURE || !strstr(build->target.triple, "-linux") ||
        strstr(build->target.triple, "32"))
        return tj_cannot_run(diag,
                             "cannot write an object for %s: the targets are x86_64-linux-gnu and "
                             "aarch64-linux-gnu",
                             build->target.triple);
    if (megabytes >= MAX_DATA_MEGABYTES)
        return tj_cannot_run(diag,
                             "the packed constants and variables take %zu MB; an object holds less than %d",
                             megabytes, MAX_DATA_MEGABYTES);
    size_t room = DATA_COPIES * data + tj_module_room(build->units.all, build->units.count);
    return tj_check_room(&build->units, room, diag);
}

static tj_status write_header(const tj_build *build, const tj_program *program, const tj_entry_tables *tables,
                              char **text, tj_diag *diag)
{
    size_t size;
    FILE *stream = open_memstream(text, &size);
    if (!stream)
        return tj_cannot_run(diag, "out of memory");
    tj_export_header(stream, &build->target, program, tables);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? tj_cannot_run(diag, "out of memory") : TJ_OK;
}

/* Needs: a module with the kernels. */
static tj_status add_entry(const tj_build *build, const char *name, tj_module *m, tj_program *program,
                           char **header, tj_diag *diag)
{
    tj_entry_tables tables = {name};
    TJ_TRY(tj_schedule(build, program, diag));
    TJ_TRY(tj_export_tables(build, program, &tables, diag));
    tj_emit_entry(&m->emitter, &build->units, &tables);
    return write_header(build, program, &tables, header, diag);
}

static tj_status generate(const tj_build *build, const char *name, tj_object_files *files, tj_diag *diag)
{
    tj_program *program = calloc(1, sizeof *program);
    if (!program)
        return tj_cannot_run(diag, "out of memory");
    tj_module m;
    tj_status status = tj_module_open(&m, &build->target, build->units.all, build->units.count, false, diag);
    if (status == TJ_OK)
        status = add_entry(build, name, &m, program, &files->header, diag);
    tj_program_free(program);
    tj_object object = {};
    if (status == TJ_OK)
        status = tj_module_finish(&m, LLVMObjectFile, &object, diag);
    tj_module_close(&m);
    files->object = object.bytes;
    files->object_size = object.size;
    return status;
}

static tj_status compile(tj_graph *graph, const tj_options *options, const char *name, tj_build *build,
                         tj_object_files *files, tj_diag *diag)
{
    TJ_TRY(check_name(name, diag));
    TJ_TRY(tj_build_plan(graph, options, build, diag));
    TJ_TRY(check_limits(build, diag));
    return generate(build, name, files, diag);
}

tj_status tj_compile_object(tj_graph *graph, const tj_options *options, const char *name,
                            tj_object_files *files, tj_diag *diag)
{
    tj_build build = {};
    *files = (tj_object_files){};
    tj_status status = compile(graph, options, name, &build, files, diag);
    tj_arena_free(&build.plan.arena);
    if (status != TJ_OK) {
        free(files->header);
        *files = (tj_object_files){};
    }
    return status;
}
