/* The file as a whole: which function to run, and the names of its inputs and outputs. */
#include "frontend/mlir/mlir.h"
#include "frontend/mlir/builder.h"
#include <string.h>

typedef enum side { INPUTS, OUTPUTS } side;

/* The function named main is the entry; or else the only public one; or else the only one. */
typedef struct entry {
    const tj_mlir_op *function, *rival;
    int rank;
} entry;

static const char *text_of(tj_scanner *s, const tj_mlir_attributes *attributes, const char *name)
{
    tj_span value = tj_mlir_find(attributes, name);
    return value.size ? tj_mlir_read_text(s, value, nullptr) : "";
}

static tj_mlir_attributes entries_of(tj_scanner *s, tj_span dictionary)
{
    tj_mlir_attributes entries = {};
    if (dictionary.size) {
        tj_scan_seek(s, dictionary);
        tj_mlir_dictionary(s, &entries);
    }
    return entries;
}

static void read_stated_version(tj_mlir_builder *b, const tj_mlir_op *module)
{
    tj_mlir_attributes target = entries_of(b->s, tj_mlir_find(&module->attributes, "tosa.target_env"));
    const char *version = text_of(b->s, &target, "specification_version");
    version = *version ? version : text_of(b->s, &module->attributes, "tosa.fbs_version");
    if (strncmp(version, "1.0", 3) == 0 || strncmp(version, "1.1", 3) == 0)
        b->stated_version = version[2] == '0' ? 100 : 110;
    else if (*version && *version != '0')
        tj_scan_fail(b->s, module->at, "TOSA %.20s is not supported; 1.0 and the 1.1 draft are", version);
}

static void consider(tj_scanner *s, const tj_mlir_op *function, entry *best)
{
    int rank = strcmp(text_of(s, &function->attributes, "sym_name"), "main") == 0            ? 3
               : strcmp(text_of(s, &function->attributes, "sym_visibility"), "private") != 0 ? 2
                                                                                             : 1;
    if (rank > best->rank)
        *best = (entry){function, nullptr, rank};
    else if (rank == best->rank)
        best->rival = function;
}

static void read_module(tj_mlir_builder *b, const tj_mlir_op *first, entry *best)
{
    for (const tj_mlir_op *op = first; op && !b->s->failed; op = op->next) {
        if (tj_span_is(op->name, "builtin.module") && op->region_count == 1) {
            read_stated_version(b, op);
            read_module(b, op->regions[0].first, best);
        } else if (tj_span_is(op->name, "tosa.variable")) {
            tj_mlir_declare_variable(b, op);
        } else if (!tj_span_is(op->name, "func.func")) {
            tj_scan_fail(b->s, op->at, "%.*s is outside any function", TJ_SPAN_ARGS(op->name));
        } else if (op->region_count == 1 && op->regions[0].first) {
            consider(b->s, op, best);
        }
    }
}

static tj_spans port_dictionaries(tj_scanner *s, const tj_mlir_op *function, side which)
{
    tj_span generic = tj_mlir_find(&function->attributes, which == INPUTS ? "arg_attrs" : "res_attrs");
    if (!generic.size)
        return function->port_attributes[which];
    tj_spans list = {};
    tj_scan_seek(s, generic);
    tj_scan_expect(s, "[");
    while (tj_scan_item(s, list.count, "]"))
        TJ_PUSH(s->scratch, list.at, list.count, tj_scan_term(s));
    return list;
}

/* Exporters name a port in its own attributes, or list all the names in tf.entry_function. */
static const char **port_names(tj_scanner *s, const tj_mlir_op *function, side which, size_t count)
{
    tj_spans dictionaries = port_dictionaries(s, function, which);
    tj_mlir_attributes lists = entries_of(s, tj_mlir_find(&function->attributes, "tf.entry_function"));
    const char *listed = text_of(s, &lists, which == INPUTS ? "inputs" : "outputs");
    const char **names = TJ_NEW(s->scratch, const char *, count);
    tj_map taken = {};
    for (size_t i = 0; i < count; i++) {
        tj_mlir_attributes own = entries_of(s, i < dictionaries.count ? dictionaries.at[i] : (tj_span){});
        size_t length = strcspn(listed, ",");
        const char *name = text_of(s, &own, "tosa.tensor_name");
        name = *name ? name : text_of(s, &own, "ml_program.identifier");
        name = *name ? name : tj_arena_string(s->lasting, listed, length);
        if (!*name || tj_map_get(&taken, name, strlen(name)))
            name = tj_format(s->lasting, "%s%zu", which == INPUTS ? "arg" : "result", i);
        *tj_map_slot(s->scratch, &taken, name, strlen(name)) = names;
        names[i] = name;
        listed += length + (listed[length] == ',');
    }
    return names;
}

static tj_tensor *copy_of(tj_graph *graph, tj_tensor *source, const char *name)
{
    tj_tensor *copy = tj_declare_tensor(graph, graph->main, name, source->type, &source->shape);
    copy->unranked = source->unranked;
    if (source->scales)
        tj_add_scales(graph, copy, source->scales->type);
    tj_op *op = tj_add_op(graph, graph->main, TJ_OP_IDENTITY);
    op->synthetic = true;
    tj_add_input(graph, op, source);
    tj_add_output(graph, op, copy);
    return copy;
}

/* A value that is a port twice over is copied, so that each port has its own name. */
static void name_ports(tj_mlir_builder *b, const tj_mlir_op *function, tj_block *block)
{
    bool *named = TJ_NEW(b->s->scratch, bool, b->graph->tensor_count);
    for (side which = INPUTS; which <= OUTPUTS; which++) {
        tj_tensor **ports = which == INPUTS ? block->inputs : block->outputs;
        size_t count = which == INPUTS ? block->input_count : block->output_count;
        const char **names = port_names(b->s, function, which, count);
        for (size_t i = 0; i < count; i++) {
            if (named[ports[i]->id]) {
                ports[i] = copy_of(b->graph, ports[i], names[i]);
            } else {
                named[ports[i]->id] = true;
                ports[i]->name = names[i];
            }
            if (ports[i]->scales)
                ports[i]->scales->name = tj_format(b->s->lasting, "%s_scale", names[i]);
        }
    }
}

static void build_graph(void *builder)
{
    tj_mlir_builder *b = builder;
    b->s->scratch->allowance = b->graph->arena.allowance;
    tj_scanner *s = b->s;
    entry best = {};
    const tj_mlir_op *first = tj_mlir_parse(s);
    read_module(b, first, &best);
    if (best.rival)
        tj_scan_fail(s, best.rival->at, "either @%s or @%s could be the function to run: name just one @main",
                     text_of(s, &best.function->attributes, "sym_name"),
                     text_of(s, &best.rival->attributes, "sym_name"));
    if (!best.function)
        tj_scan_fail(s, s->start, "the file has no function to run");
    if (s->failed || !best.function)
        return;
    b->graph->version = 100;
    tj_block *main = tj_mlir_build_function(b, best.function);
    if (!s->failed)
        name_ports(b, best.function, main);
    if (!s->failed)
        tj_mlir_settle_version(b);
}

/* Takes a copy, to look ahead with. */
static bool begins_mlir(tj_scanner s)
{
    static const char *const openings[] = {"func.func",          "builtin.module", "tosa.variable",
                                           "\"builtin.module\"", "\"func.func\"",  "{-#"};
    for (size_t i = 0; i < TJ_COUNT(openings); i++)
        if (tj_scan_accept(&s, openings[i]))
            return true;
    char first = tj_scan_peek(&s);
    tj_span word = tj_scan_word(&s);
    if (first == '#' || first == '!')
        return word.size > 1 && tj_scan_peek(&s) == '=';
    if (tj_span_is(word, "module") || tj_span_is(word, "func"))
        return tj_scan_accept(&s, "{") || tj_scan_accept(&s, "@") || tj_scan_accept(&s, "attributes");
    /* These are refused, but as MLIR: a loose operation, and another dialect's function. */
    return first == '%' ? tj_scan_peek(&s) == '='
                        : word.size > 5 && tj_span_is((tj_span){word.at + word.size - 5, 5}, ".func");
}

/* Passes lines of other text, such as a title. One with a brace may be a graph's own, and ends the search. */
static bool find_opening(tj_scanner *s)
{
    constexpr int MOST_TITLE_LINES = 100;
    for (int lines = 0; lines <= MOST_TITLE_LINES && tj_scan_peek(s); lines++) {
        if (begins_mlir(*s))
            return true;
        for (; s->at < s->end && *s->at != '\n' && *s->at != '\r'; s->at++)
            if (*s->at == '{' || *s->at == 0)
                return false;
    }
    return false;
}

static tj_scanner scanner_for(const char *text, size_t size, tj_arena *scratch)
{
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (tj_scanner){text + mark, text + mark, text + size, scratch, scratch};
}

bool tj_mlir_is_likely(const char *text, size_t size)
{
    tj_arena scratch = {};
    tj_scanner s = scanner_for(text, size, &scratch);
    bool likely = find_opening(&s);
    tj_arena_free(&scratch);
    return likely;
}

tj_status tj_mlir_read(const char *text, size_t size, tj_graph *graph, tj_diag *diag)
{
    tj_arena scratch = {};
    tj_scanner s = scanner_for(text, size, &scratch);
    find_opening(&s);
    s.lasting = &graph->arena;
    s.diag = diag;
    s.c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!s.c_locale)
        return tj_cannot_run(diag, "out of memory");
    tj_status status = tj_build_within_memory(graph, build_graph, &(tj_mlir_builder){&s, graph}, diag);
    freelocale(s.c_locale);
    tj_arena_free(&scratch);
    return s.failed ? TJ_CANNOT_RUN : status;
}
