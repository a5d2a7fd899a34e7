/* The JSON spelling, as flatc prints and parses it. */
#include "frontend/reader.h"
#include <ctype.h>
#include <string.h>

static const char *field_names(tj_reader *r, const tj_table *table)
{
    const char *text = table->count ? "" : "no fields";
    for (size_t i = 0; i < table->count; i++)
        text = tj_format(r->arena, "%s%s%s", text, i ? ", " : "", table->fields[i].name);
    return text;
}

static void find_fields(tj_reader *r, const tj_node *node, const tj_table *table, const void **found)
{
    const cJSON *object = node->at, *member = nullptr;
    if (!cJSON_IsObject(object)) {
        tj_reader_fail(r, node, "expected an object");
        return;
    }
    cJSON_ArrayForEach(member, object) {
        size_t i = 0;
        while (i < table->count && strcmp(table->fields[i].name, member->string) != 0)
            i++;
        if (i == table->count)
            tj_reader_fail(r, node, "unknown field \"%s\"; expected %s", member->string,
                           field_names(r, table));
        else if (found[i])
            tj_reader_fail(r, node, "field \"%s\" is given twice", member->string);
        if (r->failed)
            return;
        found[i] = cJSON_IsNull(member) ? nullptr : member;
    }
}

static size_t open_list(tj_reader *r, const tj_node *node, tj_wire, const void **first)
{
    const cJSON *array = node->at;
    if (!cJSON_IsArray(array)) {
        tj_reader_fail(r, node, "expected a list");
        return 0;
    }
    *first = array->child;
    return (size_t)cJSON_GetArraySize(array);
}

static const void *next_item(const void *item, tj_wire)
{
    return ((const cJSON *)item)->next;
}

/* Equal but for case and underscores. */
static bool same_name(const char *a, const char *b)
{
    for (; a; a++, b++) {
        a += *a == '_';
        b += *b == '_';
        if (toupper((unsigned char)*a) != toupper((unsigned char)*b))
            break;
        if (!*a)
            return true;
    }
    return false;
}

static int64_t number_of(tj_reader *r, const tj_node *node, const tj_enum *names, const char *name)
{
    for (size_t number = 0; number < names->count; number++)
        if (same_name(names->at[number].name, name) || same_name(names->at[number].old_name, name))
            return (int64_t)number;
    tj_reader_fail(r, node, "%s \"%s\" is unknown in TOSA %s", names->what, name,
                   r->version < 100 ? "0.x" : "1.x");
    return 0;
}

static int64_t read_integer(tj_reader *r, const tj_node *node, tj_wire wire, const tj_enum *names)
{
    static const int64_t ranges[][2] = {[TJ_WIRE_BOOL] = {0, 1},
                                        [TJ_WIRE_U8] = {0, UINT8_MAX},
                                        [TJ_WIRE_I16] = {INT16_MIN, INT16_MAX},
                                        [TJ_WIRE_I32] = {INT32_MIN, INT32_MAX},
                                        [TJ_WIRE_U32] = {0, UINT32_MAX},
                                        [TJ_WIRE_U64] = {0, INT64_MAX}};
    const cJSON *item = node->at;
    int64_t value = 0;
    if (tj_json_integer(item, &value) && value >= ranges[wire][0] && value <= ranges[wire][1])
        return value;
    if (names && cJSON_IsString(item))
        return number_of(r, node, names, item->valuestring);
    if (wire != TJ_WIRE_BOOL) {
        tj_reader_fail(r, node, "expected an integer from %jd to %jd", ranges[wire][0], ranges[wire][1]);
        return 0;
    }
    const char *word = cJSON_IsString(item) ? item->valuestring : ""; /* as Python prints it, or quoted */
    if (!cJSON_IsBool(item) && !same_name("true", word) && !same_name("false", word))
        tj_reader_fail(r, node, "expected true or false");
    return cJSON_IsTrue(item) || same_name("true", word);
}

/* Drafts changed the form in mid-version, so either is taken. */
static double read_real(tj_reader *r, const tj_node *node)
{
    double value = 0;
    if (cJSON_IsArray(node->at))
        return tj_read_boxed_float(r, node);
    if (!tj_json_number(node->at, &value))
        tj_reader_fail(r, node, "expected a number");
    return (float)value;
}

static tj_bytes read_string(tj_reader *r, const tj_node *node)
{
    const char *text = cJSON_GetStringValue(node->at);
    if (!text)
        tj_reader_fail(r, node, "expected a string");
    return (tj_bytes){(const unsigned char *)text, text ? strlen(text) : 0};
}

static tj_bytes read_bytes(tj_reader *r, const tj_node *node)
{
    tj_bytes lifted;
    if (tj_json_blob(&r->blobs, node->at, &lifted))
        return lifted;
    tj_items list = tj_items_of(r, node, TJ_WIRE_U8);
    unsigned char *bytes = tj_arena_alloc(r->arena, list.count);
    while (tj_next_item(r, &list))
        bytes[list.item.index] = (unsigned char)read_integer(r, &list.item, TJ_WIRE_U8, nullptr);
    return (tj_bytes){bytes, list.count};
}

tj_node tj_reader_for_json(tj_reader *r, const cJSON *tree)
{
    static const tj_spelling spelling = {find_fields, open_list,   next_item, read_integer,
                                         read_real,   read_string, read_bytes};
    r->spelling = &spelling;
    r->work = SIZE_MAX;
    r->version = cJSON_GetObjectItemCaseSensitive(tree, "blocks") ? 50 : 60;
    return (tj_node){tree};
}
