/* tosa-jit check */
#include "job.h"
#include <stdlib.h>
#include <string.h>

typedef struct settings {
    common common;
    bool json;
} settings;

static const flag flags[] = {{"--json", nullptr, FLAG_SWITCH, offsetof(settings, json), nullptr,
                              "print the verdict as one JSON object"},
                             {0}};

static const char *const status_names[] = {"valid", "unpredictable", "error", "cannot run"};
static const char *const role_names[] = {"input", "output", "variable"};

typedef struct operator_count {
    const char *name;
    size_t count;
} operator_count;

typedef struct census {
    pool *memory;
    operator_count *at; /* the commonest first */
    size_t count, total;
} census;

static void count_operator(const tj_operator_info *op, void *user)
{
    census *operators = user;
    size_t i = 0;
    while (i < operators->count && strcmp(operators->at[i].name, op->name) != 0)
        i++;
    if (i == operators->count)
        PUSH(operators->memory, *operators, (operator_count){op->name});
    operators->at[i].count++;
    operators->total++;
}

static int commonest_first(const void *left, const void *right)
{
    const operator_count *a = left, *b = right;
    return a->count == b->count ? strcmp(a->name, b->name) : a->count < b->count ? 1 : -1;
}

static census take_census(job *self)
{
    census operators = {&self->memory};
    tj_graph_visit(self->graph, count_operator, &operators);
    if (operators.count)
        qsort(operators.at, operators.count, sizeof *operators.at, commonest_first);
    return operators;
}

static const char *version_of(job *self)
{
    int version = tj_graph_tosa_version(self->graph);
    return version < 100 ? text(&self->memory, "0.%d", version)
                         : text(&self->memory, "%d.%d", version / 100, version % 100 / 10);
}

static const char *level_of(const job *self)
{
    return tj_graph_check(self->graph, TJ_LEVEL_8K, nullptr) == TJ_OK ? "8k" : "none";
}

static void print_report(job *self, const census *operators)
{
    pool *memory = &self->memory;
    printf("%s: valid TOSA %s\n", printable(memory, self->graph_path), version_of(self));
    for (tj_role role = TJ_INPUT; role <= TJ_VARIABLE; role++)
        for (size_t i = 0; i < tj_graph_count(self->graph, role); i++) {
            tj_tensor_info info = tj_graph_tensor(self->graph, role, i);
            printf("%-11s %s: %s\n", role_names[role], printable(memory, info.name),
                   type_and_shape(memory, &info));
        }
    printf("%-11s %zu", "operators", operators->total);
    for (size_t i = 0; i < operators->count; i++)
        printf("%s %zu %s", i ? "," : ":", operators->at[i].count, operators->at[i].name);
    printf("\n%-11s level %s", "needs", level_of(self));
    for (size_t i = 0; tj_graph_need(self->graph, i); i++)
        printf(", %s", tj_graph_need(self->graph, i));
    putchar('\n');
}

static void add_tensors(job *self, cJSON *report, tj_role role)
{
    cJSON *list = cJSON_AddArrayToObject(report, text(&self->memory, "%ss", role_names[role]));
    for (size_t i = 0; i < tj_graph_count(self->graph, role); i++) {
        tj_tensor_info info = tj_graph_tensor(self->graph, role, i);
        cJSON *tensor = json_append_object(list);
        json_add_text(tensor, "name", info.name);
        json_add_text(tensor, "type", tj_type_name(info.type));
        cJSON *shape = cJSON_AddArrayToObject(tensor, "shape");
        for (int axis = 0; axis < info.shape.rank; axis++)
            cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)info.shape.dims[axis]));
    }
}

static void add_graph(job *self, cJSON *report, const census *operators)
{
    json_add_text(report, "version", version_of(self));
    for (tj_role role = TJ_INPUT; role <= TJ_VARIABLE; role++)
        add_tensors(self, report, role);
    json_add_text(report, "level", level_of(self));
    cJSON *needs = cJSON_AddArrayToObject(report, "needs");
    for (size_t i = 0; tj_graph_need(self->graph, i); i++)
        cJSON_AddItemToArray(needs, cJSON_CreateString(tj_graph_need(self->graph, i)));
    cJSON *counts = cJSON_AddObjectToObject(report, "operators");
    for (size_t i = 0; i < operators->count; i++)
        cJSON_AddNumberToObject(counts, operators->at[i].name, (double)operators->at[i].count);
}

/* Every message of every step comes here, so that --json always prints an object. */
static void add_message(const tj_message *message, void *list)
{
    cJSON *entry = json_append_object(list);
    json_add_text(entry, "status", status_names[message->status]);
    json_add_text(entry, "text", message->text);
    json_add_text(entry, "rule", message->rule);
    json_add_text(entry, "operator", message->op_name);
    cJSON_AddItemToObject(entry, "operator_index",
                          message->op_index < 0 ? cJSON_CreateNull()
                                                : cJSON_CreateNumber((double)message->op_index));
    json_add_text(entry, "tensor", message->tensor);
    json_add_text(entry, "location", message->location);
}

static tj_status examine(job *self, census *operators)
{
    TRY(job_open(self, self->options->paths.at[0]));
    TRY(job_load(self));
    /* Checking rewrites old operators, so count them first. */
    *operators = take_census(self);
    return job_check(self);
}

static tj_status check(job *self, const void *argument)
{
    const settings *given = argument;
    census operators = {};
    if (!given->json) {
        TRY(examine(self, &operators));
        print_report(self, &operators);
        return TJ_OK;
    }
    cJSON *report = cJSON_CreateObject(), *messages = cJSON_CreateArray();
    self->listener = add_message;
    self->listener_data = messages;
    tj_status status = examine(self, &operators);
    json_add_text(report, "file", self->graph_path);
    json_add_text(report, "status", status_names[status]);
    cJSON_AddNumberToObject(report, "exit_code", status);
    cJSON_AddItemToObject(report, "diagnostics", messages);
    if (status == TJ_OK)
        add_graph(self, report, &operators);
    print_json(stdout, report);
    return status;
}

const command check_command = {.name = "check",
                               .arguments = "GRAPH|CASE",
                               .summary =
                                   "List everything that is wrong with a graph, or describe a valid one.",
                               .examples = "  tosa-jit check model.tosa\n"
                                           "  tosa-jit check model.tosa --json | jq '.diagnostics[].rule'\n",
                               .least_paths = 1,
                               .most_paths = 1,
                               .flags = flags,
                               .defaults = &(const settings){.common = {{0}}},
                               .size = sizeof(settings),
                               .job = check};
