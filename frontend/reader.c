#include "frontend/reader.h"
#include <string.h>

/* Such as "regions[0].blocks[0].name". */
static const char *path_of(tj_arena *arena, const tj_node *node)
{
    if (!node || !node->parent)
        return "";
    const char *outer = path_of(arena, node->parent);
    return node->name ? tj_format(arena, "%s%s%s", outer, *outer ? "." : "", node->name)
                      : tj_format(arena, "%s[%zu]", outer, node->index);
}

void tj_reader_fail(tj_reader *r, const tj_node *node, const char *format, ...)
{
    if (r->failed)
        return;
    r->failed = true;
    va_list arguments;
    va_start(arguments, format);
    const char *text = tj_vformat(r->arena, format, arguments), *path = path_of(r->arena, node);
    va_end(arguments);
    (void)tj_cannot_run(r->diag, "%s%s%s", path, *path ? ": " : "", text);
}

bool tj_reader_spend(tj_reader *r, size_t bytes)
{
    if (bytes > r->work)
        tj_reader_fail(r, nullptr, "the file's shared parts expand far past its own size");
    r->work -= r->failed ? 0 : bytes;
    return !r->failed;
}

size_t tj_wire_size(tj_wire wire)
{
    return wire <= TJ_WIRE_U8 ? 1 : wire == TJ_WIRE_I16 ? 2 : wire == TJ_WIRE_U64 ? 8 : 4;
}

tj_items tj_items_of(tj_reader *r, const tj_node *node, tj_wire wire)
{
    tj_items list = {{.parent = node}, wire};
    if (node->at && !r->failed)
        list.count = r->spelling->list(r, node, wire, &list.item.at);
    if (!tj_reader_spend(r, list.count * sizeof(int64_t)))
        list.count = 0;
    return list;
}

bool tj_next_item(tj_reader *r, tj_items *list)
{
    if (r->failed || list->seen == list->count)
        return false;
    if (list->seen)
        list->item.at = r->spelling->next(list->item.at, list->wire);
    list->item.index = list->seen++;
    return true;
}

/* `size` zeroed bytes that the file asked for, or null after a failure. */
static void *allocate(tj_reader *r, size_t size)
{
    void *memory = r->failed ? nullptr : tj_arena_try(r->arena, size);
    if (!memory)
        tj_reader_fail(r, nullptr, "out of memory");
    return memory;
}

const char *tj_read_string(tj_reader *r, const tj_node *node)
{
    tj_bytes text = r->spelling->string(r, node);
    char *copy = tj_reader_spend(r, text.size) ? allocate(r, text.size + 1) : nullptr;
    return copy ? memcpy(copy, text.at, text.size) : "";
}

double tj_read_boxed_float(tj_reader *r, const tj_node *node)
{
    tj_bytes bytes = r->spelling->bytes(r, node);
    if (bytes.size >= sizeof(float))
        return tj_element_float(TJ_FP32, bytes.at, 0);
    if (bytes.size)
        tj_reader_fail(r, node, "has %zu bytes, expected the 4 of an fp32", bytes.size);
    return 0;
}

static tj_ints read_ints(tj_reader *r, const tj_node *node, tj_wire wire)
{
    tj_items list = tj_items_of(r, node, wire);
    int64_t *values = allocate(r, list.count * sizeof *values);
    while (values && tj_next_item(r, &list))
        values[list.item.index] = r->spelling->integer(r, &list.item, wire, nullptr);
    return (tj_ints){values, values ? list.count : 0};
}

static int64_t read_enum(tj_reader *r, const tj_node *node, const tj_field *field)
{
    const tj_enum *names = r->version < 100 && field->names->old ? field->names->old : field->names;
    uint64_t number = (uint64_t)r->spelling->integer(r, node, field->wire, names);
    if (field->meaning == TJ_F_BLOCK_SIZE) /* its number is the size, and a wrong one is an ERROR_IF */
        return (int64_t)number;
    if (number < names->count && names->at[number].name)
        return names->at[number].value;
    tj_reader_fail(r, node, "%s number %ju is unknown", names->what, number);
    return 0;
}

static void read_field(tj_reader *r, tj_node *node, const tj_field *field)
{
    if (field->names)
        node->integer = read_enum(r, node, field);
    else if (field->wire <= TJ_WIRE_U64)
        node->integer = r->spelling->integer(r, node, field->wire, nullptr);
    else if (field->wire == TJ_WIRE_FLOAT)
        node->real = r->spelling->real(r, node);
    else if (field->wire == TJ_WIRE_STRING)
        node->string = tj_read_string(r, node);
    else if (field->wire == TJ_WIRE_BYTES)
        node->bytes = r->spelling->bytes(r, node);
    else if (field->wire != TJ_WIRE_NESTED)
        node->ints = read_ints(r, node, field->wire == TJ_WIRE_I16S ? TJ_WIRE_I16 : TJ_WIRE_I32);
}

void tj_read_table(tj_reader *r, const tj_node *node, const tj_table *table, tj_record *record)
{
    const void *found[TJ_MAX_FIELDS] = {};
    memset(record, 0, sizeof *record);
    if (node->at && tj_reader_spend(r, sizeof found))
        r->spelling->fields(r, node, table, found);
    for (size_t i = 0; i < table->count && !r->failed; i++) {
        tj_node *field = &record->fields[table->fields[i].meaning];
        if (field->at)
            continue; /* under its other name */
        field->at = found[i];
        field->parent = node;
        field->name = table->fields[i].name;
        if (found[i])
            read_field(r, field, &table->fields[i]);
    }
}
