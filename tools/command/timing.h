/* Measuring runs, whole and by kernel. */
#ifndef COMMAND_TIMING_H
#define COMMAND_TIMING_H

#include "job.h"

typedef struct spread {
    double min, p10, median, p90, max;
} spread;

/* Sorts the values, of which there is at least one. */
spread spread_of(double *values, size_t count);

/* Each kernel's median over some profiled runs. */
typedef struct profile {
    tj_step_profile *steps;
    size_t count;
    double total_ms;
} profile;

tj_status profile_take(job *self, size_t runs, profile *result);
void profile_print(pool *memory, const profile *self);
void profile_add_json(const profile *self, cJSON *report);
/* Adds the last profiled run, in the format that Perfetto and chrome://tracing read, as the file `path`. */
tj_status profile_add_trace(job *self, batch *files, const void *path);

#endif
