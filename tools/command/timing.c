#include "timing.h"
#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

spread spread_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    size_t last = count - 1;
    return (spread){values[0], values[last / 10], (values[last / 2] + values[count / 2]) / 2,
                    values[last - last / 10], values[last]};
}

tj_status profile_take(job *self, size_t runs, profile *result)
{
    tj_context_profile(self->context, true);
    TRY(job_run(self));
    size_t count = tj_profile_count(self->context);
    double *times = NEW(&self->memory, double, runs *count);
    for (size_t run = 0; run < runs; run++) {
        TRY(job_run(self));
        for (size_t i = 0; i < count; i++)
            times[i * runs + run] = tj_profile_step(self->context, i).ms;
    }
    *result = (profile){NEW(&self->memory, tj_step_profile, count), count};
    for (size_t i = 0; i < count; i++) {
        result->steps[i] = tj_profile_step(self->context, i);
        result->total_ms += result->steps[i].ms = spread_of(times + i * runs, runs).median;
    }
    return TJ_OK;
}

/* In thousands of millions a second. */
static double rate(int64_t amount, double ms)
{
    return ms > 0 ? (double)amount / ms * 1e-6 : 0;
}

void profile_print(pool *memory, const profile *self)
{
    printf("\n%9s %6s %14s  %s\n", "ms", "share", "rate", "kernel: operators (method)");
    for (size_t i = 0; i < self->count; i++) {
        const tj_step_profile *step = &self->steps[i];
        const char *what = text(memory, "%s: %s (%s)", step->name, step->operators, step->method);
        printf("%9.4f %5.1f%% %7.1f %-6s  %s\n", step->ms,
               self->total_ms > 0 ? 100 * step->ms / self->total_ms : 0,
               rate(step->macs ? step->macs : step->bytes, step->ms), step->macs ? "GMAC/s" : "GB/s",
               printable(memory, what));
    }
    printf("%9.4f in %zu kernel%s\n", self->total_ms, self->count, plural(self->count));
}

static void add_details(cJSON *object, const tj_step_profile *step)
{
    json_add_text(object, "operators", step->operators);
    json_add_text(object, "method", step->method);
    cJSON_AddNumberToObject(object, "macs", (double)step->macs);
    json_add_text(object, "mac_type", step->macs ? tj_type_name(step->mac_type) : nullptr);
    cJSON_AddNumberToObject(object, "bytes", (double)step->bytes);
    cJSON_AddNumberToObject(object, "gmac_per_s", rate(step->macs, step->ms));
    cJSON_AddNumberToObject(object, "gb_per_s", rate(step->bytes, step->ms));
}

void profile_add_json(const profile *self, cJSON *report)
{
    cJSON *list = cJSON_AddArrayToObject(report, "kernels");
    for (size_t i = 0; i < self->count; i++) {
        cJSON *kernel = json_append_object(list);
        json_add_text(kernel, "name", self->steps[i].name);
        cJSON_AddNumberToObject(kernel, "ms", self->steps[i].ms);
        add_details(kernel, &self->steps[i]);
    }
}

tj_status profile_add_trace(job *self, batch *files, const void *path)
{
    FILE *stream;
    TRY(batch_open(files, path, &stream));
    cJSON *trace = cJSON_CreateObject(), *events = cJSON_AddArrayToObject(trace, "traceEvents");
    for (size_t i = 0; i < tj_profile_count(self->context); i++) {
        tj_step_profile step = tj_profile_step(self->context, i);
        cJSON *event = json_append_object(events);
        json_add_text(event, "name", step.name);
        json_add_text(event, "ph", "X"); /* an event with a duration, in microseconds */
        cJSON_AddNumberToObject(event, "ts", 1e3 * step.start_ms);
        cJSON_AddNumberToObject(event, "dur", 1e3 * step.ms);
        cJSON_AddNumberToObject(event, "pid", 1);
        cJSON_AddNumberToObject(event, "tid", 1);
        add_details(cJSON_AddObjectToObject(event, "args"), &step);
    }
    print_json(stream, trace);
    return TJ_OK;
}
