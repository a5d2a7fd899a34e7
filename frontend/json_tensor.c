/* {"type": NumPy's name, "data": nested lists}. The nesting is the shape. */
#include "frontend/json.h"
#include "frontend/tensor.h"
#include <math.h>
#include <string.h>

typedef struct filler {
    const tj_stored *tensor;
    char *elements;
    size_t count;
    tj_diag *diag;
} filler;

static bool encode_float(const tj_dtype *dtype, const cJSON *item, uint64_t *bits)
{
    double value;
    if (!tj_json_number(item, &value))
        return false;
    /* Decimal text rounds to its declared type, but may not overflow it. */
    *bits = tj_float_encode(dtype->format, value);
    double rounded = tj_float_decode(dtype->format, *bits);
    return isfinite(rounded) || (cJSON_IsString(item) && !isfinite(value) && isnan(value) == isnan(rounded));
}

static bool encode_integer(const tj_dtype *dtype, const cJSON *item, uint64_t *bits)
{
    int64_t value = cJSON_IsTrue(item);
    if (!(dtype->kind == 'b' && cJSON_IsBool(item)) && !tj_json_integer(item, &value))
        return false;
    *bits = (uint64_t)value;
    int magnitude_bits =
        dtype->kind == 'b' ? 1 : (int)tj_min(8 * (int64_t)dtype->size - (dtype->kind == 'i'), 63);
    return value >> magnitude_bits == 0 || (dtype->kind == 'i' && value >> magnitude_bits == -1);
}

static tj_status fill_element(filler *f, const cJSON *item)
{
    const tj_dtype *dtype = f->tensor->dtype;
    uint64_t bits;
    if (!(dtype->kind == 'f' ? encode_float : encode_integer)(dtype, item, &bits)) {
        char *text = cJSON_PrintUnformatted(item);
        tj_status status = tj_cannot_run(f->diag, "element %zu is %.40s, which is not a value of %s",
                                         f->count, text ? text : "?", dtype->name);
        cJSON_free(text);
        return status;
    }
    memcpy(f->elements + f->count++ * dtype->size, &bits, dtype->size);
    return TJ_OK;
}

static tj_status fill(filler *f, const cJSON *item, int axis)
{
    const tj_shape *shape = &f->tensor->shape;
    if (axis == shape->rank)
        return fill_element(f, item);
    if (!cJSON_IsArray(item) || cJSON_GetArraySize(item) != shape->dims[axis])
        return tj_cannot_run(f->diag, "the lists are ragged at element %zu: axis %d began with %lld entries",
                             f->count, axis, (long long)shape->dims[axis]);
    const cJSON *entry;
    cJSON_ArrayForEach(entry, item)
        TJ_TRY(fill(f, entry, axis + 1));
    return TJ_OK;
}

static tj_status parse_tree(tj_arena *arena, const cJSON *root, size_t text_size, tj_stored *tensor,
                            tj_diag *diag)
{
    const cJSON *data = cJSON_GetObjectItemCaseSensitive(root, "data"), *field;
    const cJSON *type_field = cJSON_GetObjectItemCaseSensitive(root, "type");
    const char *type = cJSON_GetStringValue(type_field);
    cJSON_ArrayForEach(field, root)
        if (field != data && field != type_field)
            return tj_cannot_run(diag, "a JSON tensor has one type and one data field; %s is out of place",
                                 field->string);
    if (!data || !type)
        return tj_cannot_run(diag, "a JSON tensor needs a type, such as \"float32\", and data");
    *tensor = (tj_stored){.dtype = tj_dtype_named(type)};
    if (!tensor->dtype)
        return tj_cannot_run(diag, "the type %s is not NumPy's name for a bool, integer or float type", type);
    for (const cJSON *list = data; cJSON_IsArray(list); list = list->child) {
        if (tensor->shape.rank == TJ_MAX_RANK)
            return tj_cannot_run(diag, "the lists nest deeper than %d, which is the limit", TJ_MAX_RANK);
        tensor->shape.dims[tensor->shape.rank++] = cJSON_GetArraySize(list);
    }
    /* Ragged lists may promise more elements than there are characters; they fail before filling those. */
    size_t room = (uint64_t)tj_shape_count(&tensor->shape) < text_size
                      ? (size_t)tj_shape_count(&tensor->shape)
                      : text_size;
    filler f = {tensor, tj_arena_try(arena, room * tensor->dtype->size + 1), 0, diag};
    tensor->data = f.elements;
    return f.elements ? fill(&f, data, 0) : tj_cannot_run(diag, "out of memory");
}

tj_status tj_json_tensor_parse(tj_arena *arena, const tj_file *file, tj_stored *tensor, tj_diag *diag)
{
    cJSON *root;
    TJ_TRY(tj_json_parse(file->bytes, file->size, nullptr, &root, diag));
    tj_status status = parse_tree(arena, root, file->size, tensor, diag);
    cJSON_Delete(root);
    return status;
}
