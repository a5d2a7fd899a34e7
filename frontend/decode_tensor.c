/* Tensors, shape values and their constant data. */
#include "frontend/decode.h"
#include "frontend/packing.h"
#include <string.h>

/* How many bits a file gives each element. */
static int stored_bits(tj_type type, int version)
{
    if (version < 100 && type == TJ_BF16)
        return 32;
    if (type == TJ_INT48 || (version < 100 && type == TJ_SHAPE))
        return 48;
    return tj_packed_bits(type);
}

static void unpack(tj_type type, int bits, const unsigned char *stored, size_t count, unsigned char *data)
{
    if (bits < 8)
        tj_unpack(type, stored, count, data);
    for (size_t i = 0; i < count && type == TJ_BF16; i++) /* the high half of an fp32 */
        memcpy(data + 2 * i, stored + 4 * i + 2, 2);
    for (size_t i = 0; i < count && bits == 48; i++) {
        int64_t value = 0;
        memcpy(&value, stored + 6 * i, 6);
        tj_set_element_int(type, data, i, tj_wrap(TJ_INT48, value));
    }
}

/* Writers may pad the data, so the shape gives the count. Data stays in the file if its layout allows. */
static void set_data(tj_reader *r, tj_tensor *tensor, tj_bytes stored)
{
    int64_t count = tj_shape_count(&tensor->shape);
    if (count == 0 && tensor->type == TJ_SHAPE)
        tensor->data = "";
    if (count <= 0 || stored.size == 0 || tensor->unranked)
        return;
    int bits = stored_bits(tensor->type, r->version);
    size_t needed = (size_t)tj_ceil_div(tj_min(count, INT64_MAX / bits) * bits, 8);
    if (stored.size < needed) {
        tensor->data_short = needed - stored.size;
    } else if (bits == 8 * (int)tj_type_size(tensor->type)) {
        tensor->data = stored.at;
    } else if (tj_reader_spend(r, needed)) {
        unsigned char *data = tj_arena_try(r->arena, (size_t)count * tj_type_size(tensor->type));
        if (data)
            unpack(tensor->type, bits, stored.at, (size_t)count, data);
        else
            tj_reader_fail(r, nullptr, "out of memory");
        tensor->data = data;
    }
}

/* A flatbuffer cannot pass 2 GB, so larger files put data after it, and give its offset and size. */
static tj_bytes find_data(tj_reader *r, const tj_node *data, const tj_node *offset, const tj_node *size)
{
    uint64_t start = (uint64_t)offset->integer, length = (uint64_t)size->integer;
    if (start <= 1)
        return data->bytes;
    if (start <= r->file.size && length <= r->file.size - start)
        return (tj_bytes){r->file.at + start, length};
    tj_reader_fail(r, offset,
                   r->file.at ? "the data lies past the end of the file, which is cut short or damaged"
                              : "the data is in the binary file that this JSON was printed from");
    return (tj_bytes){};
}

static tj_tensor *declare(tj_reader *r, const tj_node *name, tj_graph *graph, tj_block *block, tj_type type,
                          const tj_shape *shape)
{
    if (!name->string)
        tj_reader_fail(r, name->parent, "has no name");
    else if (tj_find_tensor(block, name->string))
        tj_reader_fail(r, name, "block %s already has a tensor named %s", block->name, name->string);
    return r->failed ? nullptr : tj_declare_tensor(graph, block, name->string, type, shape);
}

static void decode_scales(tj_reader *r, const tj_node *fields, tj_graph *graph, tj_tensor *values)
{
    if (fields[TJ_F_BLOCK_SIZE].integer != TJ_BLOCK_SIZE)
        tj_reader_fail(r, &fields[TJ_F_BLOCK_SIZE], "block shape number %jd is unknown",
                       fields[TJ_F_BLOCK_SIZE].integer);
    if (fields[TJ_F_VARIABLE].integer)
        tj_reader_fail(r, &fields[TJ_F_VARIABLE], "a variable cannot be block-scaled");
    set_data(r, tj_add_scales(graph, values, (tj_type)fields[TJ_F_SCALE_TYPE].integer),
             find_data(r, &fields[TJ_F_SCALES], &fields[TJ_F_SCALES_OFFSET], &fields[TJ_F_SCALES_SIZE]));
}

void tj_decode_tensor(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block)
{
    tj_record record;
    tj_read_table(r, node, &tj_tensor_table, &record);
    const tj_node *fields = record.fields;
    tj_ints dims = fields[TJ_F_SHAPE].ints;
    if (dims.count > TJ_MAX_RANK)
        tj_reader_fail(r, &fields[TJ_F_SHAPE], "the rank is %zu, and the limit is %d", dims.count,
                       TJ_MAX_RANK);
    tj_shape shape = {};
    for (; !r->failed && (size_t)shape.rank < dims.count; shape.rank++)
        shape.dims[shape.rank] = dims.at[shape.rank];
    tj_tensor *tensor =
        declare(r, &fields[TJ_F_NAME], graph, block, (tj_type)fields[TJ_F_TYPE].integer, &shape);
    if (!tensor)
        return;
    if ((tensor->type == TJ_FP16 || tensor->type == TJ_BF16) && r->version == 50)
        graph->version = 50;
    tensor->unranked = fields[TJ_F_UNRANKED].integer;
    set_data(r, tensor, find_data(r, &fields[TJ_F_DATA], &fields[TJ_F_DATA_OFFSET], &fields[TJ_F_DATA_SIZE]));
    if (fields[TJ_F_SCALE_TYPE].integer || fields[TJ_F_BLOCK_SIZE].integer)
        decode_scales(r, fields, graph, tensor);
    if (fields[TJ_F_VARIABLE].integer)
        tj_declare_variable(graph, tensor);
}

void tj_decode_shape(tj_reader *r, const tj_node *node, tj_graph *graph, tj_block *block)
{
    tj_record record;
    tj_read_table(r, node, &tj_shape_table, &record);
    tj_shape length = {1, {(int32_t)record.fields[TJ_F_RANK].integer}};
    tj_tensor *tensor = declare(r, &record.fields[TJ_F_NAME], graph, block, TJ_SHAPE, &length);
    if (tensor)
        set_data(r, tensor, record.fields[TJ_F_DATA].bytes);
}
