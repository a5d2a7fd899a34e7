/* The C header of an object. Text from the graph appears only inside string literals. */
#include "lib/export/export.h"

/* jit/entry/entry.c knows the layouts of the host and the fault. */
static const char shared_types[] = {
#embed "types.h.in" suffix(, 0)
};
static_assert(TJ_MAX_RANK == 32, "tosa_jit_tensor must hold any shape");

/* A format, in which each %s is the name. */
static const char functions[] = {
#embed "functions.h.in" suffix(, 0)
};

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
    tj_custom_call *calls = nullptr;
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
    tj_arena arena = {};
    char *capitals = tj_format(&arena, "%s", tables->name);
    for (char *c = capitals; *c; c++)
        *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    writer w = {stream, tables->name, capitals};
    fprintf(stream,
            "/* Written by tosa-jit %s. The code is for the CPU \"%s\", with features \"%s\". */\n"
            "#ifndef TOSA_JIT_OBJECT_%s_H\n#define TOSA_JIT_OBJECT_%s_H\n\n#include <stddef.h>\n#include "
            "<stdint.h>\n\n"
            "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s\n",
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
