/* The flatbuffer spelling. Nothing is read before its place is known to lie inside the file. */
#include "frontend/reader.h"
#include <string.h>

constexpr int OFFSET_SIZE = 4;
constexpr int VTABLE_HEADER = 4;
constexpr int SLOT_SIZE = 2;
/* How much more there may be to decode than the file's own size, given that its parts can be shared. */
constexpr int WORK_FACTOR = 16;
constexpr int WORK_ALLOWANCE = 1 << 24;

static int64_t position(const tj_reader *r, const void *at)
{
    return (const unsigned char *)at - r->file.at;
}

static bool inside(tj_reader *r, const tj_node *node, int64_t start, int64_t size)
{
    if (start < 0 || size > (int64_t)r->file.size - start)
        tj_reader_fail(r, node, "points outside the file, which is cut short or damaged");
    return r->file.at && !r->failed;
}

static int64_t load(tj_reader *r, const tj_node *node, int64_t start, tj_wire wire)
{
    uint64_t bits = 0;
    if (inside(r, node, start, (int64_t)tj_wire_size(wire)))
        memcpy(&bits, r->file.at + start, tj_wire_size(wire));
    return wire == TJ_WIRE_I16 ? (int16_t)bits : wire == TJ_WIRE_I32 ? (int32_t)bits : (int64_t)bits;
}

/* Where the offset that the node holds leads. */
static int64_t follow(tj_reader *r, const tj_node *node)
{
    int64_t from = position(r, node->at);
    return from + load(r, node, from, TJ_WIRE_U32);
}

typedef struct table_view {
    int64_t start, vtable;
    int slot_count;
} table_view;

static table_view open_table(tj_reader *r, const tj_node *node)
{
    table_view view = {follow(r, node)};
    view.vtable = view.start - load(r, node, view.start, TJ_WIRE_I32);
    int size = (uint16_t)load(r, node, view.vtable, TJ_WIRE_I16);
    if (size < VTABLE_HEADER || size % SLOT_SIZE)
        tj_reader_fail(r, node, "a table is malformed");
    view.slot_count = tj_reader_spend(r, (size_t)size) ? (size - VTABLE_HEADER) / SLOT_SIZE : 0;
    return view;
}

/* null if the slot is empty. */
static const void *slot_of(tj_reader *r, const tj_node *node, const table_view *view, int slot)
{
    if (slot >= view->slot_count)
        return nullptr;
    int offset = (uint16_t)load(r, node, view->vtable + VTABLE_HEADER + SLOT_SIZE * slot, TJ_WIRE_I16);
    return offset && inside(r, node, view->start + offset, 1) ? r->file.at + view->start + offset : nullptr;
}

static void find_fields(tj_reader *r, const tj_node *node, const tj_table *table, const void **found)
{
    table_view view = open_table(r, node);
    for (int slot = 0; slot < view.slot_count && !r->failed; slot++) {
        const void *at = slot_of(r, node, &view, slot);
        for (size_t i = 0; at && i < table->count; i++) {
            const tj_field *field = &table->fields[i];
            if (field->slot == slot && r->version >= field->since &&
                (!field->until || r->version <= field->until)) {
                found[i] = at;
                at = nullptr;
            }
        }
        if (at)
            tj_reader_fail(r, node, "field number %d is unknown; the file may be of a newer TOSA", slot);
    }
}

static size_t open_list(tj_reader *r, const tj_node *node, tj_wire item, const void **first)
{
    int64_t start = follow(r, node), count = load(r, node, start, TJ_WIRE_U32);
    if (!inside(r, node, start + OFFSET_SIZE, count * (int64_t)tj_wire_size(item)))
        return 0;
    *first = r->file.at + start + OFFSET_SIZE;
    return (size_t)count;
}

static const void *next_item(const void *item, tj_wire wire)
{
    return (const char *)item + tj_wire_size(wire);
}

static int64_t read_integer(tj_reader *r, const tj_node *node, tj_wire wire, const tj_enum *)
{
    return load(r, node, position(r, node->at), wire);
}

static double read_real(tj_reader *r, const tj_node *node)
{
    if (r->version >= 60)
        return tj_read_boxed_float(r, node);
    return tj_float_decode(TJ_FP32, (uint64_t)load(r, node, position(r, node->at), TJ_WIRE_U32));
}

static tj_bytes read_bytes(tj_reader *r, const tj_node *node)
{
    const void *first = r->file.at;
    size_t size = open_list(r, node, TJ_WIRE_U8, &first);
    return (tj_bytes){first, size};
}

/* Files up to 0.60 hold no version. Slot 1 of the root lists regions, of two slots, or blocks, of five. */
static int guess_version(tj_reader *r, const tj_node *root)
{
    table_view graph = open_table(r, root);
    tj_node list = {slot_of(r, root, &graph, 1), root, "regions"};
    tj_items items = tj_items_of(r, &list, TJ_WIRE_NESTED);
    return tj_next_item(r, &items) && open_table(r, &items.item).slot_count > 2 ? 50 : 60;
}

tj_node tj_reader_for_flatbuffer(tj_reader *r, tj_bytes file)
{
    static const tj_spelling spelling = {find_fields, open_list,  next_item, read_integer,
                                         read_real,   read_bytes, read_bytes};
    r->spelling = &spelling;
    r->file = file;
    r->work = WORK_FACTOR * file.size + WORK_ALLOWANCE;
    tj_node root = {file.at};
    r->version = guess_version(r, &root);
    return root;
}
