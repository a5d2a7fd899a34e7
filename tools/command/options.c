#include "options.h"
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define AT(field) offsetof(common, field)

static const flag common_flags[] = {
    {"--threads", nullptr, FLAG_NUMBER, AT(compile.threads), "N", "threads to use (default: every core)"},
    {"--cpu", nullptr, FLAG_TEXT, AT(compile.cpu), "NAME", "LLVM's name of the CPU (default: this one)"},
    {"--level", nullptr, FLAG_CHOICE, AT(level), "8k|none", "the TOSA level whose limits apply"},
    {"--shape", nullptr, FLAG_LIST, AT(shapes), "NAME=1x8x8x3",
     "the shape of an input that the graph leaves open"},
    {"--timeout", nullptr, FLAG_SECONDS, AT(timeout), "SECONDS", "give up after this long"},
    {"--optimize", nullptr, FLAG_SWITCH, AT(optimize), nullptr, "make the fastest code, even to run it once"},
    {"--no-cache", nullptr, FLAG_SWITCH, AT(no_cache), nullptr,
     "neither use nor keep compiled graphs on disk"},
    {"--cache-size", nullptr, FLAG_NUMBER, AT(compile.cache_megabytes), "MB",
     "the most that the cache may hold (default: 2048)"},
    {"--symbols", nullptr, FLAG_SWITCH, AT(compile.symbols), nullptr, "name the kernels to perf and gdb"},
    {"--help", "-h", FLAG_SWITCH, AT(help), nullptr, "show this text"},
    {0}};

static const flag testing_flags[] = {
    {"--no-fusion", nullptr, FLAG_SWITCH, AT(compile.no_fusion), nullptr,
     "give each operator its own kernels"},
    {"--full-effort", nullptr, FLAG_SWITCH, AT(compile.full_effort), nullptr,
     "treat small kernels as large ones"},
    {"--guard-pages", nullptr, FLAG_CHOICE, AT(guard), "none|end|start", "fault on access outside a buffer"},
    {"--unaligned", nullptr, FLAG_SWITCH, AT(unaligned), nullptr, "put inputs and outputs at odd addresses"},
    {0}};

typedef struct parser {
    pool *memory;
    const command *command;
    const char *title; /* "tosa-jit run" */
    char *settings;
    char **rest;
} parser;

static tj_status find_flag(const parser *p, const char *name, const flag **found)
{
    const flag *tables[] = {p->command->flags, common_flags, testing_flags};
    tj_strings names = {};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const flag *row = tables[i]; row->name; row++) {
            *found = row;
            if (strcmp(name, row->name) == 0 || (row->letter && strcmp(name, row->letter) == 0))
                return TJ_OK;
            PUSH(p->memory, names, row->name);
        }
    const char *hint = suggestion(p->memory, name, names);
    return FAIL(stderr, p->title, "there is no option %s%s", name, *hint ? hint : "; try --help");
}

static tj_status set_choice(const parser *p, const flag *row, const char *value, int *choice)
{
    tj_strings choices = split(p->memory, row->value, "|");
    for (*choice = 0; (size_t)*choice < choices.count; ++*choice)
        if (strcasecmp(value, choices.at[*choice]) == 0)
            return TJ_OK;
    return FAIL(stderr, p->title, "%s takes %s, not '%s'%s", row->name, row->value, value,
                suggestion(p->memory, value, choices));
}

static tj_status set_value(const parser *p, const flag *row, const char *value)
{
    void *field = p->settings + row->offset;
    char *end;
    double number = strtod(value, &end);
    bool is_number = end != value && !*end && isfinite(number);
    switch (row->kind) {
    case FLAG_SWITCH:
        *(bool *)field = strcmp(value, "true") == 0 || strcmp(value, "1") == 0;
        if (!*(bool *)field && strcmp(value, "false") != 0 && strcmp(value, "0") != 0)
            return FAIL(stderr, p->title, "%s takes no value, but was given '%s'", row->name, value);
        break;
    case FLAG_TEXT:
        *(const char **)field = value;
        break;
    case FLAG_LIST:
        PUSH(p->memory, *(tj_strings *)field, value);
        break;
    case FLAG_NUMBER:
        if (!is_number || number < 0 || number > INT_MAX || number != floor(number))
            return FAIL(stderr, p->title, "%s takes a whole number from 0 to %d, not '%s'", row->name,
                        INT_MAX, value);
        *(int *)field = (int)number;
        break;
    case FLAG_SECONDS:
        if (!is_number || number <= 0)
            return FAIL(stderr, p->title, "%s takes a number of seconds above 0, not '%s'", row->name, value);
        *(double *)field = number;
        break;
    case FLAG_CHOICE:
        return set_choice(p, row, value, field);
    }
    return TJ_OK;
}

/* Takes --name VALUE, --name=VALUE, -n VALUE or -nVALUE. */
static tj_status parse_flag(parser *p, const char *word)
{
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    const char *value = word[length] ? word + length + (word[length] == '=') : nullptr;
    const flag *row;
    TRY(find_flag(p, text(p->memory, "%.*s", (int)length, word), &row));
    if (!value)
        value = row->kind == FLAG_SWITCH ? "true" : *p->rest++;
    if (!value)
        return FAIL(stderr, p->title, "%s needs a value: %s", row->name, row->value);
    return set_value(p, row, value);
}

static const char *title_of(pool *memory, const command *self)
{
    return self->name ? text(memory, "tosa-jit %s", self->name) : "tosa-jit";
}

tj_status parse_arguments(pool *memory, const command *self, char **arguments, void *settings)
{
    parser p = {memory, self, title_of(memory, self), settings, arguments};
    common *options = settings;
    for (bool flags_ended = false; *p.rest;) {
        const char *word = *p.rest++;
        if (flags_ended || word[0] != '-' || !word[1])
            PUSH(memory, options->paths, word);
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else
            TRY(parse_flag(&p, word));
    }
    options->compile.level = (tj_level)options->level;
    options->compile.cache = !options->no_cache;
    options->compile.guard_pages = options->guard != GUARD_NONE;
    options->compile.guard_starts = options->guard == GUARD_START;
    if (options->help)
        return TJ_OK;
    if (options->paths.count < self->least_paths)
        return FAIL(stderr, p.title, "missing %s; try --help", self->arguments);
    if (options->paths.count > self->most_paths)
        return FAIL(stderr, p.title, "unexpected argument '%s'; try --help",
                    options->paths.at[self->most_paths]);
    return TJ_OK;
}

static void print_flags(pool *memory, const char *heading, const flag *table)
{
    constexpr int COLUMN = 32;
    printf("\n%s:\n", heading);
    for (const flag *row = table; row->name; row++) {
        const char *letter = row->letter ? text(memory, "%s,", row->letter) : "";
        int width = printf("  %-4s%s %s", letter, row->name, row->value ? row->value : "");
        if (width >= COLUMN)
            printf("\n%*s%s\n", COLUMN, "", row->help);
        else
            printf("%*s%s\n", COLUMN - width, "", row->help);
    }
}

void print_help(const command *self)
{
    pool memory = {};
    printf("Usage: %s %s [OPTION]...\n%s\n", title_of(&memory, self), self->arguments, self->summary);
    print_flags(&memory, "Options", self->flags);
    print_flags(&memory, "Common options", common_flags);
    print_flags(&memory, "For testing the compiler", testing_flags);
    printf("\nExamples:\n%s", self->examples);
    pool_free(&memory);
}
