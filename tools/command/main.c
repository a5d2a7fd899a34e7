/* The tosa-jit command: picks a subcommand, and makes sure that what it printed arrived. */
#include "job.h"
#include <signal.h>
#include <string.h>

static const command *const commands[] = {&run_command,      &check_command, &dump_command,
                                          &conform_command,  &bench_command, &compile_command,
                                          &operators_command};

static void print_overview(FILE *stream)
{
    fputs("Usage: tosa-jit COMMAND ARGUMENT...\n"
          "Checks Arm TOSA graphs, compiles them for this CPU, and runs them.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nA GRAPH is a TOSA file in any format. A CASE is a desc.json or its folder.\n"
          "Exit codes: 0 valid, 1 unpredictable, 2 error in the graph, 3 could not run.\n\nExamples:\n"
          "  tosa-jit run model.tosa -i input.npy -o results\n"
          "  tosa-jit run --help\n"
          "  tosa-jit --test_desc desc.json      the reference model's command line\n"
          "  tosa-jit --test_desc= --help\n"
          "  tosa-jit --version\n",
          stream);
}

static int run(pool *memory, const command *self, char **arguments)
{
    common *settings = memcpy(pool_alloc(memory, 1, self->size), self->defaults, self->size);
    TRY(parse_arguments(memory, self, arguments, settings));
    if (!settings->help)
        return self->job ? with_job(settings, self->job) : self->main(memory, settings);
    print_help(self);
    return TJ_OK;
}

static int dispatch(pool *memory, char **arguments)
{
    const char *word = arguments[0];
    if (!word) {
        print_overview(stderr);
        return TJ_CANNOT_RUN;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_overview(stdout);
        return TJ_OK;
    }
    if (word[0] == '-')
        return run(memory, &reference_command, arguments);
    tj_strings names = {};
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcmp(word, commands[i]->name) == 0)
            return run(memory, commands[i], arguments + 1);
        PUSH(memory, names, commands[i]->name);
    }
    const char *hint = exists(word) ? text(memory, "; did you mean tosa-jit run %s?", word)
                                    : suggestion(memory, word, names);
    return FAIL(stderr, "tosa-jit", "there is no command '%s'%s", word, *hint ? hint : "; try --help");
}

int main(int argc, char **argv)
{
    /* A closed pipe or a file size limit then fails a write, which is reported like any other failure. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pool memory = {};
    int code = dispatch(&memory, argv + (argc > 0));
    pool_free(&memory);
    return code == TJ_CANNOT_RUN || flush_stdout() == TJ_OK ? code : TJ_CANNOT_RUN;
}
