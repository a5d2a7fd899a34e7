/* A cache key: the builds of this library and of LLVM, the target, the options and the graph. */
#include "jit/llvm.h"
#include "lib/cache/cache.h"
#include "lib/source.h"
#include <link.h>
#include <stdlib.h>

typedef struct search {
    uintptr_t address;
    FILE *stream;
    bool found;
} search;

static bool holds(const struct dl_phdr_info *file, uintptr_t address)
{
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

static void search_notes(search *s, const char *next, const char *end, int64_t alignment)
{
    while (next < end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)next;
        const char *content = next + tj_round_up((int64_t)sizeof *note + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            s->found = fwrite(content, note->n_descsz, 1, s->stream) == 1;
        next = content + tj_round_up(note->n_descsz, alignment);
    }
}

static int search_file(struct dl_phdr_info *file, size_t, void *context)
{
    search *s = context;
    if (!holds(file, s->address))
        return 0;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
        const char *start = (const char *)(file->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_NOTE)
            search_notes(s, start, start + part->p_memsz, tj_max((int64_t)part->p_align, 4));
    }
    return 1;
}

/* The linker's hash of the executable or shared library that a function is in. */
static bool add_build_id(FILE *stream, uintptr_t function)
{
    search s = {function, stream};
    dl_iterate_phdr(search_file, &s);
    return s.found;
}

static bool add_compiler(FILE *stream)
{
    unsigned major, minor, patch;
    LLVMGetVersion(&major, &minor, &patch);
    fprintf(stream, "llvm %u.%u.%u\n", major, minor, patch);
    add_build_id(stream, (uintptr_t)LLVMGetVersion);
    return add_build_id(stream, (uintptr_t)tj_cache_key);
}

static void add_settings(FILE *stream, const tj_target *target, const tj_options *options)
{
    fprintf(stream, "\ntarget %s %s %s %s %lld %lld\n", target->triple, target->cpu, target->tune,
            target->attributes, (long long)target->machine.l2_bytes, (long long)target->machine.l3_bytes);
    fprintf(stream, "options %d %d %d %d %d %d %d %d\n", options->threads, options->level, options->once,
            options->keep_intermediates, options->no_fusion, options->full_effort, options->guard_pages,
            options->guard_starts);
}

/* A graph is its file, and the shapes that its inputs were given afterwards. */
static void add_graph(FILE *stream, const tj_graph *graph, tj_pool *pool)
{
    tj_digest content = tj_source_digest(graph->source, pool);
    fwrite(&content, sizeof content, 1, stream);
    for (size_t i = 0; i < graph->main->input_count; i++) {
        const tj_shape *shape = &graph->main->inputs[i]->shape;
        fprintf(stream, "input %d ", shape->rank);
        fwrite(shape->dims, sizeof *shape->dims, (size_t)shape->rank, stream);
    }
}

bool tj_cache_key(const tj_graph *graph, const tj_build *build, tj_pool *pool, tj_digest *key)
{
    char *text = nullptr;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return false;
    bool known = add_compiler(stream);
    add_settings(stream, &build->target, &build->plan.options);
    add_graph(stream, graph, pool);
    known = known && !ferror(stream);
    known = fclose(stream) == 0 && known;
    if (known)
        *key = tj_digest_of(nullptr, text, size);
    free(text);
    return known;
}
