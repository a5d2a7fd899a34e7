/* Subcommands, their flags, and the parser and help text that both drive. */
#ifndef COMMAND_OPTIONS_H
#define COMMAND_OPTIONS_H

#include "text.h"

typedef enum flag_kind {
    FLAG_SWITCH,  /* bool */
    FLAG_TEXT,    /* const char * */
    FLAG_LIST,    /* tj_strings: the flag may be repeated */
    FLAG_NUMBER,  /* int, not negative */
    FLAG_SECONDS, /* double, positive */
    FLAG_CHOICE   /* int: a position in `value`, which lists the choices as "a|b" */
} flag_kind;

/* Tables of these end with an empty row. */
typedef struct flag {
    const char *name, *letter; /* "--input", and "-i" or null */
    flag_kind kind;
    size_t offset; /* in the struct that the table fills */
    const char *value, *help;
} flag;

typedef enum guard { GUARD_NONE, GUARD_END, GUARD_START } guard;

/* What the common flags set. */
typedef struct common {
    tj_options compile;
    tj_strings paths; /* the arguments that are not flags */
    tj_strings shapes;
    int level, guard;
    double timeout;
    bool optimize, no_cache, unaligned, help;
} common;

/* Results that differ from those expected give this exit code, as they do in diff. */
#define EXIT_MISMATCH TJ_UNPREDICTABLE

struct job;

typedef struct command {
    const char *name; /* null for the reference model's command line */
    const char *arguments, *summary, *examples;
    size_t least_paths, most_paths;
    const flag *flags;
    /* The struct that `flags` fills. It starts with a `common`; `defaults` holds its first value. */
    const void *defaults;
    size_t size;
    /* One of these does the work: the first if it is about a single graph. */
    tj_status (*job)(struct job *, const void *settings);
    int (*main)(pool *memory, const void *settings);
} command;

extern const command run_command, check_command, dump_command, conform_command, bench_command,
    compile_command, operators_command, reference_command;

/* Fills `settings`, a struct of the command's own type, from a list that ends with null. */
tj_status parse_arguments(pool *memory, const command *self, char **arguments, void *settings);
void print_help(const command *self);

#endif
