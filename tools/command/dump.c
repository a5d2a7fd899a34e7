/* tosa-jit dump */
#include "job.h"

typedef struct settings {
    common common;
    int stage;
} settings;

static const flag flags[] = {{"--stage", nullptr, FLAG_CHOICE, offsetof(settings, stage),
                              "parsed|optimized|llvm|llvm-opt|asm|dot", "what to print (default: llvm)"},
                             {"--target", nullptr, FLAG_TEXT, offsetof(settings, common.compile.target),
                              "TRIPLE", "the machine to generate code for (default: this one)"},
                             {0}};

static tj_status dump(job *self, const void *argument)
{
    const settings *given = argument;
    TRY(job_open(self, given->common.paths.at[0]));
    TRY(job_load(self));
    if (given->stage != TJ_STAGE_PARSED)
        TRY(job_set_shapes(self));
    char *listing = nullptr;
    tj_status status = tj_dump(self->graph, &self->compile, (tj_stage)given->stage, &listing, self->diag);
    TRY(job_report(self, self->graph_path, status));
    fputs(pool_keep(&self->memory, listing), stdout);
    return TJ_OK;
}

const command dump_command = {.name = "dump",
                              .arguments = "GRAPH|CASE",
                              .summary = "Print a stage of compilation, from operators to assembly.",
                              .examples = "  tosa-jit dump model.tosa --stage optimized\n"
                                          "  tosa-jit dump model.tosa --stage asm --cpu x86-64-v4\n"
                                          "  tosa-jit dump model.tosa --stage dot | dot -Tsvg > model.svg\n",
                              .least_paths = 1,
                              .most_paths = 1,
                              .flags = flags,
                              .defaults = &(const settings){.stage = TJ_STAGE_LLVM},
                              .size = sizeof(settings),
                              .job = dump};
