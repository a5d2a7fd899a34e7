#include "compare.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void note_operator(const tj_operator_info *op, void *user)
{
    static const char *const summing[] = {
        "CONV2D",          "CONV3D",     "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "MATMUL",
        "FULLY_CONNECTED", "AVG_POOL2D", "REDUCE_SUM",       "RESIZE",           "FFT2D",
        "RFFT2D"};
    tolerance *rule = user;
    for (size_t i = 0; i < COUNT(summing); i++)
        rule->sums |= strcmp(op->name, summing[i]) == 0;
    rule->near_zero |= strcmp(op->name, "LOG") == 0 || strcmp(op->name, "TANH") == 0;
}

tolerance tolerance_of(const tj_graph *graph)
{
    tolerance rule = {};
    tj_graph_visit(graph, note_operator, &rule);
    return rule;
}

tj_status expectation_read(job *self, const char *path, const buffer *got, expectation *result)
{
    size_t count = element_count(&got->info);
    *result = (expectation){got, must(calloc(count + 1, sizeof(tj_value)))};
    TRY(job_report(self, path, tj_tensor_read_expected(path, &got->info, result->want, self->diag)));
    for (size_t i = 0; tj_type_is_float(got->info.type) && i < count; i++)
        if (isfinite(result->want[i].real))
            result->greatest = fmax(result->greatest, fabs(result->want[i].real));
    return TJ_OK;
}

static bool floats_agree(tj_type type, double got, double want, double magnitude_floor)
{
    /* Narrower floats have no row, and must be equal. */
    static const struct {
        double relative, least_normal;
    } limits[TJ_TYPE_COUNT] = {
        [TJ_FP32] = {1e-4, 0x1p-126}, [TJ_FP16] = {2e-2, 0x1p-14}, [TJ_BF16] = {4e-2, 0x1p-126}};
    if (!isfinite(got) || !isfinite(want))
        return got == want || (isnan(got) && isnan(want));
    return fabs(got - want) <=
           limits[type].relative * (fabs(want) + magnitude_floor) + limits[type].least_normal;
}

static const char *describe(pool *memory, const expectation *pair, size_t index)
{
    tj_type type = pair->got->info.type;
    if (tj_type_is_float(type)) {
        double got = tj_element_float(type, pair->got->data, index), want = pair->want[index].real;
        return text(memory, "%.9g, expected %.9g (off by %.3g)", got, want, got - want);
    }
    long long got = tj_element_int(type, pair->got->data, index), want = pair->want[index].integer;
    return text(memory, "%lld, expected %lld (off by %.0Lf)", got, want, (long double)got - want);
}

const char *first_difference(pool *memory, const expectation *pair, tolerance rule, double greatest)
{
    const tj_tensor_info *info = &pair->got->info;
    const void *got = pair->got->data;
    double magnitude_floor = rule.sums ? greatest : rule.near_zero ? 0.01 : 0;
    size_t count = element_count(info), first = 0, differing = 0;
    for (size_t i = 0; i < count; i++) {
        bool agree = tj_type_is_float(info->type)
                         ? floats_agree(info->type, tj_element_float(info->type, got, i), pair->want[i].real,
                                        magnitude_floor)
                         : tj_element_int(info->type, got, i) == pair->want[i].integer;
        if (!agree && differing++ == 0)
            first = i;
    }
    if (differing == 0)
        return nullptr;
    return text(memory, "%s%s is %s; %zu of %zu element%s differ%s", printable(memory, info->name),
                coordinates(memory, &info->shape, first), describe(memory, pair, first), differing, count,
                plural(count), differing == 1 ? "s" : "");
}
