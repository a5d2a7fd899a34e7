/* A suite's results, for a person and as JUnit XML. */
#include "suite.h"
#include <string.h>

void tally(const trial *trials, size_t count, size_t counts[OUTCOME_COUNT])
{
    memset(counts, 0, OUTCOME_COUNT * sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[trials[i].outcome]++;
}

static size_t group_size(const suite *self, size_t first)
{
    size_t end = first;
    while (end < self->count && strcmp(self->at[end].group, self->at[first].group) == 0)
        end++;
    return end - first;
}

void suite_print_summary(pool *memory, const suite *self)
{
    size_t counts[OUTCOME_COUNT];
    printf("%8s %7s %7s  %s\n", "passed", "failed", "skipped", "operator");
    for (size_t first = 0, size; first < self->count; first += size) {
        tally(self->at + first, size = group_size(self, first), counts);
        printf("%8zu %7zu %7zu  %s\n", counts[PASSED], counts[FAILED], counts[SKIPPED],
               printable(memory, self->at[first].group));
    }
}

/* `value` is printable already, so markup is all that is left to escape. */
static void write_attribute(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, " %s=\"", name);
    for (const char *c = value; *c; c++)
        if (strchr("<>&\"\n", *c))
            fprintf(stream, "&#%d;", *c);
        else
            fputc(*c, stream);
    fputc('"', stream);
}

static void write_counts(FILE *stream, const trial *trials, size_t count)
{
    size_t counts[OUTCOME_COUNT];
    tally(trials, count, counts);
    fprintf(stream, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n", count, counts[FAILED],
            counts[SKIPPED]);
}

static void write_case(pool *memory, const trial *result, FILE *stream)
{
    fputs("    <testcase", stream);
    write_attribute(stream, "classname", printable(memory, result->group));
    write_attribute(stream, "name", trial_name(memory, result));
    fprintf(stream, " time=\"%.3f\">", result->seconds);
    if (result->outcome != PASSED) {
        fputs(result->outcome == FAILED ? "<failure" : "<skipped", stream);
        write_attribute(stream, "message", result->reason);
        fputs("/>", stream);
    }
    fputs("</testcase>\n", stream);
}

void suite_write_junit(pool *memory, const suite *self, FILE *stream)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tosa-jit conform\"", stream);
    write_counts(stream, self->at, self->count);
    for (size_t first = 0, size; first < self->count; first += size) {
        fputs("  <testsuite", stream);
        write_attribute(stream, "name", printable(memory, self->at[first].group));
        write_counts(stream, self->at + first, size = group_size(self, first));
        for (size_t i = first; i < first + size; i++)
            write_case(memory, &self->at[i], stream);
        fputs("  </testsuite>\n", stream);
    }
    fputs("</testsuites>\n", stream);
}
