#include "frontend/descriptor.h"
#include "frontend/json.h"
#include <string.h>

static const char *const fields_read[] = {"tosa_file",
                                          "ifm_name",
                                          "ifm_file",
                                          "ofm_name",
                                          "ofm_file",
                                          "variable_name",
                                          "variable_file",
                                          "expected_result_file",
                                          "expected_return_code",
                                          "expected_failure"};

static bool has_key(const tj_file *file, const char *key)
{
    const char *end = file->bytes + file->size;
    for (const char *at = file->bytes; (at = memmem(at, (size_t)(end - at), key, strlen(key)));) {
        for (at += strlen(key); at < end && *at && strchr("\"' \t\r\n", *at);)
            at++;
        if (at < end && *at == ':')
            return true;
    }
    return false;
}

bool tj_descriptor_is_likely(const tj_file *file)
{
    /* Flatbuffers hold a zero early on. Arm's descriptors are far smaller than this, and graphs may be far
     * larger. */
    constexpr int SEARCHED = 1 << 20;
    tj_file head = {file->bytes, (size_t)tj_min((int64_t)file->size, SEARCHED)};
    return head.size > 0 && !memchr(head.bytes, 0, head.size) &&
           (has_key(&head, "tosa_file") || has_key(&head, "ofm_file"));
}

/* Tools add fields of their own, so the only mistake is one that is nearly a field that is missing. */
static tj_status check_keys(const cJSON *root, tj_diag *diag)
{
    const cJSON *field;
    cJSON_ArrayForEach(field, root) {
        const char *nearest =
            tj_text_nearest(field->string, (tj_strings){(const char **)fields_read, TJ_COUNT(fields_read)});
        const cJSON *meant = nearest ? cJSON_GetObjectItemCaseSensitive(root, nearest) : nullptr;
        if (nearest && !meant)
            return tj_cannot_run(diag, "there is no field %s; did you mean %s?", field->string, nearest);
        if (nearest && meant != field && strcmp(nearest, field->string) == 0)
            return tj_cannot_run(diag, "the field %s appears twice", nearest);
    }
    return TJ_OK;
}

/* null if the field is absent or null. */
static const cJSON *field_of(const cJSON *object, const char *key)
{
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(field) ? nullptr : field;
}

static const char *copy_of(tj_arena *arena, const cJSON *string)
{
    return tj_arena_string(arena, string->valuestring, strlen(string->valuestring));
}

/* A lone string counts as a list of one. */
static tj_status read_list(tj_arena *arena, const cJSON *root, const char *key, tj_strings *list,
                           tj_diag *diag)
{
    const cJSON *field = field_of(root, key), *item = cJSON_IsArray(field) ? field->child : field;
    size_t count = cJSON_IsArray(field) ? (size_t)cJSON_GetArraySize(field) : field != nullptr;
    const char **strings = TJ_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!cJSON_IsString(item))
            return tj_cannot_run(diag, "%s must be a list of strings", key);
        strings[i] = copy_of(arena, item);
    }
    *list = (tj_strings){strings, count};
    return TJ_OK;
}

static tj_status read_pairs(tj_arena *arena, const cJSON *root, const char *prefix, tj_strings *names,
                            tj_strings *files, tj_diag *diag)
{
    TJ_TRY(read_list(arena, root, tj_format(arena, "%s_name", prefix), names, diag));
    TJ_TRY(read_list(arena, root, tj_format(arena, "%s_file", prefix), files, diag));
    if (names->count != files->count)
        return tj_cannot_run(diag, "%s_name lists %zu but %s_file lists %zu", prefix, names->count, prefix,
                             files->count);
    return TJ_OK;
}

static tj_status read_expected_status(const cJSON *root, tj_status *expected, tj_diag *diag)
{
    const cJSON *failure = field_of(root, "expected_failure"), *code = field_of(root, "expected_return_code");
    if (failure && !cJSON_IsBool(failure))
        return tj_cannot_run(diag, "expected_failure must be true or false");
    int64_t value = cJSON_IsTrue(failure) ? TJ_ERROR : TJ_OK;
    if (code && (!tj_json_integer(code, &value) || value < TJ_OK || value > TJ_ERROR))
        return tj_cannot_run(diag, "expected_return_code must be 0, 1 or 2");
    *expected = (tj_status)value;
    return TJ_OK;
}

static tj_status read_fields(tj_arena *arena, const cJSON *root, tj_case *test, tj_diag *diag)
{
    TJ_TRY(check_keys(root, diag));
    const cJSON *graph = field_of(root, "tosa_file"), *meta = field_of(root, "meta");
    if (!cJSON_IsString(graph) || !*graph->valuestring)
        return tj_cannot_run(diag, "a case descriptor needs a tosa_file field that names its graph");
    test->tosa_file = copy_of(arena, graph);
    test->has_compliance = field_of(meta, "compliance");
    test->has_data_gen = field_of(meta, "data_gen");
    TJ_TRY(read_pairs(arena, root, "ifm", &test->ifm_name, &test->ifm_file, diag));
    TJ_TRY(read_pairs(arena, root, "ofm", &test->ofm_name, &test->ofm_file, diag));
    TJ_TRY(read_pairs(arena, root, "variable", &test->variable_name, &test->variable_file, diag));
    TJ_TRY(read_list(arena, root, "expected_result_file", &test->expected_result_file, diag));
    size_t results = test->expected_result_file.count;
    if (results && results != test->ofm_name.count)
        return tj_cannot_run(diag, "ofm_name lists %zu but expected_result_file lists %zu",
                             test->ofm_name.count, results);
    return read_expected_status(root, &test->expected_status, diag);
}

tj_status tj_descriptor_parse(tj_arena *arena, const tj_file *file, tj_case *test, tj_diag *diag)
{
    cJSON *root;
    TJ_TRY(tj_json_parse(file->bytes, file->size, nullptr, &root, diag));
    tj_status status = read_fields(arena, root, test, diag);
    cJSON_Delete(root);
    return status;
}
