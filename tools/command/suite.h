/* A set of conformance cases, and what became of each. */
#ifndef COMMAND_SUITE_H
#define COMMAND_SUITE_H

#include "job.h"

typedef enum outcome { NOT_RUN, PASSED, FAILED, SKIPPED, OUTCOME_COUNT } outcome;

typedef struct trial {
    const char *folder;
    const char *group; /* the name of the folder above, which suites name after the operator */
    const char *form;  /* the extension of the graph file to use; null for the one that the case names */
    outcome outcome;
    char *reason; /* printable lines; release with free() */
    double seconds;
} trial;

typedef struct suite {
    trial *at;
    size_t count;
} suite;

/* Adds every folder under `root` that holds a desc.json, in alphabetical order. */
tj_status find_cases(pool *memory, const char *root, tj_strings *folders);
trial trial_new(pool *memory, const char *folder, const char *form);
const char *trial_name(pool *memory, const trial *self);
/* Runs the case and records its outcome. */
void trial_judge(trial *self, const common *options, watch *guardian);

/* Counts the outcomes. */
void tally(const trial *trials, size_t count, size_t counts[OUTCOME_COUNT]);
/* These two need the trials sorted by group. */
void suite_print_summary(pool *memory, const suite *self);
void suite_write_junit(pool *memory, const suite *self, FILE *stream);

#endif
