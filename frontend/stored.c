/* From a file's element type, byte order and axis order to a tensor's. */
#include "frontend/tensor.h"
#include <math.h>
#include <string.h>

/* The bits of the element that is at `index` in row-major order. */
static uint64_t bits_at(const tj_stored *tensor, size_t index)
{
    size_t size = tensor->dtype->size, place = tensor->column_major ? 0 : index;
    for (int axis = tensor->shape.rank - 1; tensor->column_major && axis >= 0; axis--) {
        size_t extent = (size_t)tensor->shape.dims[axis];
        place = place * extent + index % extent;
        index /= extent;
    }
    uint64_t bits = 0;
    memcpy(&bits, tensor->data + place * size, size);
    return tensor->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static int64_t integer_from(const tj_dtype *dtype, uint64_t bits)
{
    size_t spare = dtype->kind == 'i' ? 64 - 8 * dtype->size : 0;
    return dtype->kind == 'b' ? bits != 0 : (int64_t)(bits << spare) >> spare;
}

/* The float format to read the file's bits in; TJ_UNKNOWN if they are not floats. Types that NumPy lacks
 * are saved as raw bytes. */
static tj_type float_format(const tj_dtype *dtype, tj_type wanted)
{
    bool raw = dtype->kind == 'V' ? wanted != TJ_FP16 : dtype->kind == 'u' && dtype->size == 1;
    return raw && tj_type_is_float(wanted) && dtype->size == tj_type_size(wanted) ? wanted : dtype->format;
}

static tj_shape squeezed(const tj_shape *shape)
{
    tj_shape result = {};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            result.dims[result.rank++] = shape->dims[axis];
    return result;
}

static tj_status check_match(tj_arena *arena, const tj_stored *tensor, const tj_tensor_info *info,
                             bool squeeze, tj_diag *diag)
{
    char kind = tensor->dtype->kind;
    bool same_kind = tj_type_is_float(info->type)
                         ? float_format(tensor->dtype, info->type) != TJ_UNKNOWN
                         : kind == 'i' || kind == 'u' || (kind == 'b' && info->type == TJ_BOOL);
    tj_shape have = squeeze ? squeezed(&tensor->shape) : tensor->shape;
    tj_shape want = squeeze ? squeezed(&info->shape) : info->shape;
    if (same_kind && tj_shape_equal(&have, &want))
        return TJ_OK;
    return tj_cannot_run(diag, "wrong %s: the file holds %s %s, but %s is %s %s",
                         same_kind ? "shape" : "type", tensor->dtype->name,
                         tj_shape_text(arena, &tensor->shape), info->name, tj_type_name(info->type),
                         tj_shape_text(arena, &info->shape));
}

static const char *position_of(tj_arena *arena, const tj_shape *shape, size_t index)
{
    tj_shape position = *shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position.dims[axis] = (int64_t)index % shape->dims[axis];
        index /= (size_t)shape->dims[axis];
    }
    return tj_shape_text(arena, &position);
}

/* Stores one element. If it does not fit, returns it as text. */
static const char *convert(tj_arena *arena, const tj_dtype *dtype, uint64_t bits, tj_type type, void *buffer,
                           size_t index)
{
    tj_type format = float_format(dtype, type);
    if (format == type) {
        memcpy((char *)buffer + index * dtype->size, &bits, dtype->size);
        return nullptr;
    }
    if (format != TJ_UNKNOWN) {
        double value = tj_float_decode(format, bits);
        tj_set_element_float(type, buffer, index, value);
        double kept = tj_element_float(type, buffer, index);
        return kept == value || (isnan(kept) && isnan(value))
                   ? nullptr
                   : tj_format(arena, "%.*g", format == TJ_FP64 ? 16 : 9, value);
    }
    int64_t value = integer_from(dtype, bits);
    if (dtype->kind == 'u' && value < 0)
        return tj_format(arena, "%llu", (unsigned long long)bits);
    tj_set_element_int(type, buffer, index, value);
    return tj_element_int(type, buffer, index) == value ? nullptr
                                                        : tj_format(arena, "%lld", (long long)value);
}

static bool is_laid_out_as(const tj_stored *tensor, tj_type type)
{
    const tj_dtype *dtype = tensor->dtype;
    bool same_integers =
        dtype == tj_dtype_written(type, 100) && (size_t)tj_type_defs[type].bits == 8 * dtype->size;
    return (same_integers || float_format(dtype, type) == type) && !tensor->big_endian &&
           !tensor->column_major;
}

tj_status tj_stored_to_buffer(tj_arena *arena, const tj_stored *tensor, const tj_tensor_info *info,
                              void *buffer, tj_diag *diag)
{
    size_t count = (size_t)tj_shape_count(&tensor->shape);
    /* Writers disagree on the rank of a single value. */
    TJ_TRY(check_match(arena, tensor, info, count == 1, diag));
    if (is_laid_out_as(tensor, info->type)) {
        memcpy(buffer, tensor->data, count * tensor->dtype->size);
        return TJ_OK;
    }
    for (size_t i = 0; i < count; i++) {
        const char *misfit = convert(arena, tensor->dtype, bits_at(tensor, i), info->type, buffer, i);
        if (misfit)
            return tj_cannot_run(diag, "element %s of this %s file is %s, which %s (%s) cannot hold exactly",
                                 position_of(arena, &tensor->shape, i), tensor->dtype->name, misfit,
                                 info->name, tj_type_name(info->type));
    }
    return TJ_OK;
}

tj_status tj_stored_to_values(tj_arena *arena, const tj_stored *tensor, const tj_tensor_info *info,
                              tj_value *values, tj_diag *diag)
{
    TJ_TRY(check_match(arena, tensor, info, true, diag));
    tj_type format = float_format(tensor->dtype, info->type);
    for (size_t i = 0, count = (size_t)tj_shape_count(&tensor->shape); i < count; i++) {
        uint64_t bits = bits_at(tensor, i);
        if (format != TJ_UNKNOWN)
            values[i].real = tj_float_decode(format, bits);
        else
            values[i].integer = tj_wrap(info->type, integer_from(tensor->dtype, bits));
    }
    return TJ_OK;
}
