/* The C header of an object. Text from the graph appears only inside string literals. */
#include "lib/export/export.h"

/* jit/entry/entry.c knows the layouts of the host and the fault. */
static const char shared_types[] =
    "#ifndef TOSA_JIT_OBJECT_TYPES\n"
    "#define TOSA_JIT_OBJECT_TYPES\n\n"
    "/* A buffer is dense and row-major, at any alignment. */\n"
    "typedef struct tosa_jit_tensor {\n"
    "    const char *name, *type;\n"
    "    size_t bytes;\n"
    "    int rank;\n"
    "    int64_t dims[32];\n"
    "} tosa_jit_tensor;\n\n"
    "typedef struct tosa_jit_custom {\n"
    "    const char *domain, *name, *attributes;\n"
    "    size_t attributes_size, input_count, output_count;\n"
    "    const tosa_jit_tensor *tensors; /* its inputs, then its outputs */\n"
    "} tosa_jit_custom;\n\n"
    "/* Does tasks begin to end - 1. Calls at the same time need different values of `thread`, from 0 to\n"
    " * one less than the count that the memory was set up for. */\n"
    "typedef void tosa_jit_task(void *work, int thread, int64_t begin, int64_t end);\n\n"
    "/* Either function may be NULL. */\n"
    "typedef struct tosa_jit_host {\n"
    "    void *user;\n"
    "    /* Has tasks 0 to count - 1 each done once, and waits for them. `grain` is the fewest that are "
    "worth\n"
    "     * a call of their own. */\n"
    "    void (*parallel_for)(void *user, int64_t count, int64_t grain, tosa_jit_task *task, void *work);\n"
    "    /* Runs a CUSTOM operator on a buffer for each of its tensors. Any result but 0 ends the run. */\n"
    "    int (*custom)(void *user, int index, void *const *buffers);\n"
    "} tosa_jit_host;\n\n"
    "typedef struct tosa_jit_fault {\n"
    "    const char *message; /* in which {0} and {1} stand for the values */\n"
    "    int64_t op_index;    /* the operator's position in its block, or -1 */\n"
    "    int64_t element;     /* in row-major order, or -1 */\n"
    "    double values[2];\n"
    "} tosa_jit_fault;\n\n"
    "#endif\n\n";
_Static_assert(TJ_MAX_RANK == 32, "tosa_jit_tensor must hold any shape");

static const char functions[] =
    "/* Sets memory up, or resets its variables. Returns 0; or 3 if this CPU lacks the code's instructions. "
    "*/\n"
    "int %s_init(void *memory, int threads);\n"
    "/* Takes a buffer for each input and output; no output may overlap another buffer. `host` and `fault` "
    "may\n"
    " * be NULL. Returns 0, or says why not in `fault` and returns 1 (unpredictable), 2 (error) or 3 (cannot "
    "run). */\n"
    "int %s_run(void *memory, const void *const *inputs, void *const *outputs, const tosa_jit_host *host,\n"
    "    tosa_jit_fault *fault);\n"
    "/* A variable's buffer, to read or write between runs; NULL past the last. It then counts as written. "
    "*/\n"
    "void *%s_variable(void *memory, int index);\n\n"
    "#ifdef __cplusplus\n}\n#endif\n\n#endif\n";

typedef struct writer {
    FILE *stream;
    const char *name, *capitals;
} writer;

/* Octal escapes end after three digits, and question marks could form trigraphs. */
static void print_literal(FILE *stream, const char *bytes, size_t size)
{
    fputc('"', stream);
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)bytes[i];
        fprintf(stream, c < ' ' || c > '~' || strchr("\"\\?", c) ? "\\%03o" : "%c", c);
    }
    fputs("\", ", stream);
}

static void print_tensors(FILE *stream, const tj_tensor_info *infos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const tj_tensor_info *info = &infos[i];
        fputs("    {", stream);
        print_literal(stream, info->name, strlen(info->name));
        fprintf(stream, "\"%s\", %zu, %d, {%s", tj_type_name(info->type), info->size, info->shape.rank,
                info->shape.rank ? "" : "0");
        for (int axis = 0; axis < info->shape.rank; axis++)
            fprintf(stream, "%s%lld", axis ? ", " : "", (long long)info->shape.dims[axis]);
        fputs("}},\n", stream);
    }
}

/* C has no empty arrays. */
static void print_ports(const writer *w, const char *macro, const char *list, const tj_tensor_info *infos,
                        size_t count)
{
    fprintf(w->stream, "#define %s_%s_COUNT %zu\n", w->capitals, macro, count);
    for (size_t i = 0; i < count; i++)
        fprintf(w->stream, "#define %s_%s_%zu_BYTES %zu\n", w->capitals, macro, i, infos[i].size);
    if (!count) {
        fprintf(w->stream, "static const tosa_jit_tensor *const %s_%s = NULL;\n\n", w->name, list);
        return;
    }
    fprintf(w->stream, "static const tosa_jit_tensor %s_%s[] = {\n", w->name, list);
    print_tensors(w->stream, infos, count);
    fputs("};\n\n", w->stream);
}

static void print_custom_list(const writer *w, const tj_custom_call *calls, size_t count)
{
    fprintf(w->stream, "static const tosa_jit_custom %s_customs[] = {\n", w->name);
    for (size_t i = 0, first = 0; i < count; i++) {
        fputs("    {", w->stream);
        print_literal(w->stream, calls[i].domain, strlen(calls[i].domain));
        print_literal(w->stream, calls[i].name, strlen(calls[i].name));
        print_literal(w->stream, calls[i].attributes, calls[i].attributes_size);
        fprintf(w->stream, "%zu, %zu, %zu, %s_custom_tensors + %zu},\n", calls[i].attributes_size,
                calls[i].input_count, calls[i].output_count, w->name, first);
        first += calls[i].input_count + calls[i].output_count;
    }
    fputs("};\n", w->stream);
}

static void print_customs(const writer *w, tj_arena *arena, const tj_program *program)
{
    tj_custom_call *calls = NULL;
    size_t count = 0;
    for (size_t i = 0; i < program->instruction_count; i++)
        if (program->instructions[i].custom)
            TJ_PUSH(arena, calls, count, program->instructions[i].custom->call);
    fprintf(w->stream, "#define %s_CUSTOM_COUNT %zu\n", w->capitals, count);
    if (!count)
        return;
    fprintf(w->stream, "static const tosa_jit_tensor %s_custom_tensors[] = {\n", w->name);
    for (size_t i = 0; i < count; i++) {
        print_tensors(w->stream, calls[i].input_info, calls[i].input_count);
        print_tensors(w->stream, calls[i].output_info, calls[i].output_count);
    }
    fputs("    {NULL, NULL, 0, 0, {0}}};\n", w->stream);
    print_custom_list(w, calls, count);
}

void tj_export_header(FILE *stream, const tj_target *target, const tj_program *program,
                      const tj_entry_tables *tables)
{
    tj_arena arena = {0};
    char *capitals = tj_format(&arena, "%s", tables->name);
    for (char *c = capitals; *c; c++)
        *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    writer w = {stream, tables->name, capitals};
    fprintf(stream,
            "/* Written by tosa-jit %s. The code is for the CPU \"%s\", with features \"%s\". */\n"
            "#ifndef TOSA_JIT_OBJECT_%s_H\n#define TOSA_JIT_OBJECT_%s_H\n\n#include <stddef.h>\n#include "
            "<stdint.h>\n\n"
            "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s",
            tj_version(), target->tune, target->attributes, w.name, w.name, shared_types);
    print_ports(&w, "INPUT", "inputs", program->ports[TJ_INPUT], program->port_counts[TJ_INPUT]);
    print_ports(&w, "OUTPUT", "outputs", program->ports[TJ_OUTPUT], program->port_counts[TJ_OUTPUT]);
    print_ports(&w, "VARIABLE", "variables", program->ports[TJ_VARIABLE], program->port_counts[TJ_VARIABLE]);
    print_customs(&w, &arena, program);
    fprintf(stream,
            "\n/* One caller's scratch memory and variables, at any alignment. */\n"
            "#define %s_MEMORY_BYTES(threads) ((size_t)%lld + (size_t)%lld * (size_t)(threads))\n\n",
            capitals, (long long)tables->workers_at + TJ_ENTRY_ALIGNMENT - 1,
            (long long)tables->worker_bytes);
    fprintf(stream, functions, w.name, w.name, w.name);
    tj_arena_free(&arena);
}
