/* NumPy's .npy format: magic, version, header length, a Python dictionary, then the elements. */
#include "frontend/json.h"
#include "frontend/tensor.h"
#include <string.h>

static const char magic[] = "\x93NUMPY";
constexpr int MAGIC_SIZE = sizeof magic - 1;
constexpr int LENGTH_AT = MAGIC_SIZE + 2;
constexpr int MAX_HEADER = 1 << 20;
constexpr int ALIGNMENT = 64;

bool tj_npy_is_likely(const tj_file *file)
{
    return file->size > 0 && memcmp(file->bytes, magic, (size_t)tj_min((int64_t)file->size, MAGIC_SIZE)) == 0;
}

static tj_status parse_descriptor(const cJSON *item, tj_stored *tensor, tj_diag *diag)
{
    const char *descriptor = cJSON_GetStringValue(item);
    if (!descriptor)
        return tj_cannot_run(diag, "the .npy header's descr is not a plain element type");
    tensor->big_endian = descriptor[0] == '>';
    tensor->dtype = tj_dtype_coded(descriptor + strspn(descriptor, "<>|="));
    if (!tensor->dtype)
        return tj_cannot_run(diag, "the elements are '%s', which is no bool, integer or float type",
                             descriptor);
    return TJ_OK;
}

static bool parse_shape(const cJSON *list, tj_shape *shape)
{
    const cJSON *item;
    cJSON_ArrayForEach(item, list) {
        if (shape->rank == TJ_MAX_RANK || !tj_json_integer(item, &shape->dims[shape->rank]))
            return false;
        shape->rank++;
    }
    return cJSON_IsArray(list) && tj_shape_count(shape) >= 0;
}

static tj_status parse_fields(const cJSON *header, tj_stored *tensor, tj_diag *diag)
{
    const char *order = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(header, "fortran_order"));
    if (!order || (strcmp(order, "True") != 0 && strcmp(order, "False") != 0))
        return tj_cannot_run(diag, "the .npy header is malformed");
    tensor->column_major = order[0] == 'T';
    if (!parse_shape(cJSON_GetObjectItemCaseSensitive(header, "shape"), &tensor->shape))
        return tj_cannot_run(diag, "the .npy header's shape is malformed or too large");
    return parse_descriptor(cJSON_GetObjectItemCaseSensitive(header, "descr"), tensor, diag);
}

/* With its tuples spelled as lists, the dictionary is JSON of the tolerant kind. */
static tj_status parse_header(char *text, size_t size, tj_stored *tensor, tj_diag *diag)
{
    for (char *bracket = text; (bracket = strpbrk(bracket, "()"));)
        *bracket = *bracket == '(' ? '[' : ']';
    cJSON *header;
    if (tj_json_parse(text, size, nullptr, &header, nullptr) != TJ_OK)
        return tj_cannot_run(diag, "the .npy header is malformed");
    tj_status status = parse_fields(header, tensor, diag);
    cJSON_Delete(header);
    return status;
}

tj_status tj_npy_parse(tj_arena *arena, const tj_file *file, tj_stored *tensor, tj_diag *diag)
{
    uint32_t length = 0;
    if (file->size < LENGTH_AT + sizeof length)
        return tj_cannot_run(diag, "the .npy file is cut short in its header");
    int format = (unsigned char)file->bytes[MAGIC_SIZE];
    if (format < 1 || format > 3)
        return tj_cannot_run(diag, "the .npy format is %d, expected 1 to 3", format);
    size_t start = LENGTH_AT + (format == 1 ? sizeof(uint16_t) : sizeof length);
    memcpy(&length, file->bytes + LENGTH_AT, start - LENGTH_AT);
    if (length > file->size - start)
        return tj_cannot_run(diag, "the .npy file is cut short in its header");
    if (length > MAX_HEADER)
        return tj_cannot_run(diag, "the .npy header has %u bytes, and the limit is %d", length, MAX_HEADER);
    *tensor = (tj_stored){.data = file->bytes + start + length};
    TJ_TRY(parse_header(tj_arena_string(arena, file->bytes + start, length), length, tensor, diag));
    size_t present = (file->size - start - length) / tensor->dtype->size;
    if ((uint64_t)tj_shape_count(&tensor->shape) > present)
        return tj_cannot_run(diag, "the .npy file is cut short: its shape is %s but it holds %zu elements",
                             tj_shape_text(arena, &tensor->shape), present);
    return TJ_OK;
}

static void write_header(FILE *stream, const tj_dtype *dtype, const tj_shape *shape)
{
    tj_arena arena = {};
    const char *list = tj_shape_text(&arena, shape);
    const char *dictionary =
        tj_format(&arena, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%.*s%s), }",
                  dtype->size == 1 && dtype->kind != 'V' ? '|' : '<', dtype->kind, dtype->size,
                  (int)strlen(list) - 2, list + 1, shape->rank == 1 ? "," : "");
    int start = LENGTH_AT + sizeof(uint16_t);
    int length = (int)tj_round_up(start + (int64_t)strlen(dictionary) + 1, ALIGNMENT) - start;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xff, length >> 8, length - 1, dictionary);
    tj_arena_free(&arena);
}

/* Before TOSA 1.0, narrow types go into files as 32 bits. */
static void write_widened(FILE *stream, const tj_tensor_info *info, const void *buffer)
{
    uint32_t chunk[1024];
    size_t count = info->size / tj_type_size(info->type);
    for (size_t done = 0, size; done < count; done += size) {
        size = (size_t)tj_min((int64_t)(count - done), TJ_COUNT(chunk));
        for (size_t i = 0; i < size; i++)
            chunk[i] = info->type == TJ_BF16 ? (uint32_t)tj_element_int(TJ_UINT16, buffer, done + i) << 16
                                             : (uint32_t)tj_element_int(info->type, buffer, done + i);
        fwrite(chunk, sizeof *chunk, size, stream);
    }
}

bool tj_npy_write(FILE *stream, const tj_tensor_info *info, const void *buffer, int tosa_version)
{
    const tj_dtype *dtype = tj_dtype_written(info->type, tosa_version);
    write_header(stream, dtype, &info->shape);
    if (dtype->size == tj_type_size(info->type))
        fwrite(buffer, 1, info->size, stream);
    else
        write_widened(stream, info, buffer);
    return fflush(stream) == 0 && !ferror(stream);
}
