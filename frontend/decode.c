/* The file's version, its regions and its blocks. */
#include "frontend/decode.h"
#include <string.h>

/* The release of Arm's serialization library whose files we read in full, and its feature bits. */
constexpr int READER_YEAR = 2026;
constexpr int READER_MONTH = 11;
constexpr int FEATURE_MXFP = 1 << 1;
constexpr int FEATURE_CAST_INPUT_UNSIGNED = 1 << 2;

typedef struct region {
    tj_map blocks;
    tj_block *first;
    size_t begin, end; /* among the graph's blocks */
} region;

typedef struct decoder {
    tj_reader *r;
    tj_graph *graph;
    const tj_node *root;
    tj_arena scratch;
    region **regions;
    size_t region_count;
    tj_map region_names;
} decoder;

/* Returns whether the file states its version. A draft is read as the release that it led to. */
static bool decode_version(tj_reader *r, const tj_node *node)
{
    static const struct {
        int major, minor, version;
    } known[] = {{0, 40, 40}, {0, 41, 50}, {0, 50, 50}, {0, 51, 60}, {0, 60, 60},
                 {0, 70, 70}, {0, 80, 80}, {1, 0, 100}, {1, 1, 110}};
    tj_record record;
    tj_read_table(r, node, &tj_version_table, &record);
    int64_t major = record.fields[TJ_F_MAJOR].integer, minor = record.fields[TJ_F_MINOR].integer;
    if (major == 0 && !record.fields[TJ_F_MINOR].at)
        return false;
    for (size_t i = 0; i < TJ_COUNT(known); i++)
        if (known[i].major == major && known[i].minor == minor) {
            r->version = known[i].version;
            return true;
        }
    tj_reader_fail(r, nullptr, "TOSA %jd.%jd.%jd is not supported; 0.40 to 0.80, 1.0 and the 1.1 draft are",
                   major, minor, record.fields[TJ_F_PATCH].integer);
    return true;
}

static void check_compatibility(tj_reader *r, const tj_node *writer, const tj_node *compatibility)
{
    tj_record needs, version;
    tj_read_table(r, writer, &tj_software_table, &version);
    tj_read_table(r, compatibility, &tj_compatibility_table, &needs);
    tj_read_table(r, &needs.fields[TJ_F_READER], &tj_software_table, &version);
    int64_t year = version.fields[TJ_F_MAJOR].integer, month = version.fields[TJ_F_MINOR].integer;
    if (year > READER_YEAR || (year == READER_YEAR && month > READER_MONTH))
        tj_reader_fail(r, &needs.fields[TJ_F_READER],
                       "the file needs a reader of %jd.%02jd or later, and this is of %d.%02d", year, month,
                       READER_YEAR, READER_MONTH);
    uint64_t unknown = (uint64_t)needs.fields[TJ_F_FEATURES].integer &
                       ~(uint64_t)(FEATURE_MXFP | FEATURE_CAST_INPUT_UNSIGNED);
    if (unknown)
        tj_reader_fail(r, &needs.fields[TJ_F_FEATURES], "feature bit %d is unknown",
                       __builtin_ctzll(unknown));
}

static void keep_limits(tj_reader *r, const tj_graph *graph)
{
    r->failed = r->failed || tj_check_graph_limits(graph, r->diag) != TJ_OK;
}

void tj_decode_names(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block,
                     tj_tensor ***tensors, size_t *count)
{
    for (tj_items list = tj_items_of(r, node, TJ_WIRE_STRING); tj_next_item(r, &list); keep_limits(r, graph))
        TJ_PUSH(&graph->arena, *tensors, *count, tj_use_tensor(graph, block, tj_read_string(r, &list.item)));
}

static void decode_each(decoder *d, const tj_node *node, tj_block *block,
                        void decode(tj_reader *, const tj_node *, tj_graph *, tj_block *))
{
    for (tj_items list = tj_items_of(d->r, node, TJ_WIRE_NESTED); tj_next_item(d->r, &list);
         keep_limits(d->r, d->graph))
        decode(d->r, &list.item, d->graph, block);
}

static void decode_block(decoder *d, const tj_node *node, region *home)
{
    tj_record record;
    tj_read_table(d->r, node, &tj_block_table, &record);
    const tj_node *fields = record.fields;
    tj_block *block = tj_add_block(d->graph, fields[TJ_F_NAME].string ? fields[TJ_F_NAME].string : "");
    void **slot = tj_map_slot(&d->scratch, &home->blocks, block->name, strlen(block->name));
    if (*slot)
        tj_reader_fail(d->r, node, "there is already a block named %s", block->name);
    *slot = block;
    decode_each(d, &fields[TJ_F_TENSORS], block, tj_decode_tensor);
    decode_each(d, &fields[TJ_F_SHAPES], block, tj_decode_shape);
    decode_each(d, &fields[TJ_F_OPERATORS], block, tj_decode_operator);
    tj_decode_names(d->r, &fields[TJ_F_INPUTS], d->graph, block, &block->inputs, &block->input_count);
    tj_decode_names(d->r, &fields[TJ_F_OUTPUTS], d->graph, block, &block->outputs, &block->output_count);
}

static void decode_region(decoder *d, const char *name, const tj_node *blocks)
{
    tj_items list = tj_items_of(d->r, blocks, TJ_WIRE_NESTED);
    if (list.count == 0)
        return;
    region *home = TJ_NEW(&d->scratch, region, 1);
    home->begin = d->graph->block_count;
    for (; tj_next_item(d->r, &list); keep_limits(d->r, d->graph))
        decode_block(d, &list.item, home);
    home->end = d->graph->block_count;
    home->first = d->graph->blocks[home->begin];
    TJ_PUSH(&d->scratch, d->regions, d->region_count, home);
    if (name)
        *tj_map_slot(&d->scratch, &d->region_names, name, strlen(name)) = home;
}

static void *find(const tj_map *map, const char *name)
{
    return name ? tj_map_get(map, name, strlen(name)) : nullptr;
}

/* If both names are regions, they mean those regions' first blocks; else blocks of the operator's own. */
static void find_blocks(const decoder *d, const region *home, tj_attrs *attrs)
{
    const region *named[2] = {find(&d->region_names, attrs->block_names[0]),
                              find(&d->region_names, attrs->block_names[1])};
    for (int i = 0; i < 2; i++)
        attrs->blocks[i] =
            named[0] && named[1] ? named[i]->first : find(&home->blocks, attrs->block_names[i]);
}

static void link_blocks(const decoder *d)
{
    tj_block *named_main = find(&d->regions[0]->blocks, "main");
    d->graph->main = named_main ? named_main : d->regions[0]->first;
    for (size_t i = 0; i < d->region_count; i++)
        for (size_t j = d->regions[i]->begin; j < d->regions[i]->end; j++)
            for (size_t k = 0; k < d->graph->blocks[j]->op_count; k++)
                find_blocks(d, d->regions[i], &d->graph->blocks[j]->ops[k]->attrs);
}

static void decode_root(void *context)
{
    decoder *d = context;
    d->scratch.allowance = d->graph->arena.allowance;
    tj_reader *r = d->r;
    tj_record record, inner;
    tj_read_table(r, d->root, &tj_graph_table, &record);
    const tj_node *fields = record.fields;
    bool stated = decode_version(r, &fields[TJ_F_VERSION]);
    check_compatibility(r, &fields[TJ_F_WRITER], &fields[TJ_F_COMPATIBILITY]);
    /* 0.50 only added to 0.40, so a file of either that states no version is 0.40 until it shows otherwise.
     */
    d->graph->version = !stated && r->version == 50 ? 40 : r->version;
    decode_region(d, nullptr, &fields[TJ_F_BLOCKS]);
    for (tj_items list = tj_items_of(r, &fields[TJ_F_REGIONS], TJ_WIRE_NESTED); tj_next_item(r, &list);) {
        tj_read_table(r, &list.item, &tj_region_table, &inner);
        decode_region(d, inner.fields[TJ_F_NAME].string, &inner.fields[TJ_F_BLOCKS]);
    }
    if (d->region_count == 0)
        tj_reader_fail(r, nullptr, "not a TOSA graph: it has no blocks");
    else if (!r->failed)
        link_blocks(d);
}

tj_status tj_decode_graph(tj_reader *r, const tj_node *root, tj_graph *graph)
{
    decoder d = {r, graph, root};
    tj_status status = tj_build_within_memory(graph, decode_root, &d, r->diag);
    tj_arena_free(&d.scratch);
    return r->failed ? TJ_CANNOT_RUN : status;
}
