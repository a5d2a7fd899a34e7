/* The public functions on tensor files. */
#include "frontend/json.h"
#include "frontend/packing.h"
#include "frontend/tensor.h"
#include "ir/graph.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct opened {
    tj_arena arena;
    tj_file file;
    tj_stored tensor;
} opened;

static tj_status open_tensor(const char *path, opened *self, tj_diag *diag)
{
    const tj_file *file = &self->file;
    TJ_TRY(tj_file_open(path, &self->file, diag));
    if (tj_npy_is_likely(file))
        return tj_npy_parse(&self->arena, file, &self->tensor, diag);
    if (file->size == 0)
        return tj_cannot_run(diag, "the file is empty");
    if (file->size >= 4 && memcmp(file->bytes, "PK\3\4", 4) == 0)
        return tj_cannot_run(diag, "this is a zip archive, such as .npz; give each array as a .npy file");
    if (tj_json_is_likely(file->bytes, file->size))
        return tj_json_tensor_parse(&self->arena, file, &self->tensor, diag);
    return tj_cannot_run(diag, "this is neither a .npy file nor a JSON tensor in UTF-8");
}

/* The reference model packs fp4 and fp6 into uint8 along the last axis. */
static bool is_packable(tj_type type)
{
    return tj_type_is_float(type) && tj_packed_bits(type) < 8;
}

static tj_status open_as(const char *path, tj_type type, opened *self, tj_diag *diag)
{
    TJ_TRY(open_tensor(path, self, diag));
    tj_stored *tensor = &self->tensor;
    if (!is_packable(type) || tensor->dtype != tj_dtype_named("uint8") || tensor->shape.rank == 0)
        return TJ_OK;
    int64_t *last = &tensor->shape.dims[tensor->shape.rank - 1];
    if (tensor->column_major || *last > INT32_MAX || *last * 8 % tj_packed_bits(type))
        return tj_cannot_run(diag, "the rows of this uint8 file are not packed %s", tj_type_name(type));
    *last = *last * 8 / tj_packed_bits(type);
    size_t count = (size_t)tj_shape_count(&tensor->shape);
    unsigned char *data = tj_arena_try(&self->arena, count);
    if (!data)
        return tj_cannot_run(diag, "out of memory");
    tj_unpack(type, (const unsigned char *)tensor->data, count, data);
    tensor->data = (const char *)data;
    return TJ_OK;
}

static tj_status close_tensor(opened *self, tj_status status)
{
    tj_file_close(&self->file);
    tj_arena_free(&self->arena);
    return status;
}

tj_status tj_tensor_read(const char *path, const tj_tensor_info *info, void *buffer, tj_diag *diag)
{
    opened self = {};
    tj_status status = open_as(path, info->type, &self, diag);
    if (status == TJ_OK)
        status = tj_stored_to_buffer(&self.arena, &self.tensor, info, buffer, diag);
    return close_tensor(&self, status);
}

tj_status tj_tensor_read_expected(const char *path, const tj_tensor_info *info, tj_value *values,
                                  tj_diag *diag)
{
    opened self = {};
    tj_status status = open_as(path, info->type, &self, diag);
    if (status == TJ_OK)
        status = tj_stored_to_values(&self.arena, &self.tensor, info, values, diag);
    return close_tensor(&self, status);
}

tj_status tj_tensor_read_shape(const char *path, tj_shape *shape, tj_diag *diag)
{
    opened self = {};
    tj_status status = open_tensor(path, &self, diag);
    *shape = self.tensor.shape;
    return close_tensor(&self, status);
}

static tj_status write_packed(FILE *stream, const tj_tensor_info *info, const void *buffer, tj_diag *diag)
{
    tj_tensor_info bytes = {info->name, TJ_UINT8, info->shape,
                            info->size * (size_t)tj_packed_bits(info->type) / 8};
    bytes.shape.dims[bytes.shape.rank - 1] =
        info->shape.dims[info->shape.rank - 1] * tj_packed_bits(info->type) / 8;
    unsigned char *packed = malloc(bytes.size);
    if (!packed)
        return tj_cannot_run(diag, "out of memory");
    tj_pack(info->type, buffer, info->size, packed);
    tj_status status = tj_tensor_write(stream, &bytes, packed, 110, diag);
    free(packed);
    return status;
}

tj_status tj_tensor_write(FILE *stream, const tj_tensor_info *info, const void *buffer, int tosa_version,
                          tj_diag *diag)
{
    const tj_shape *shape = &info->shape;
    if (is_packable(info->type) && shape->rank && shape->dims[shape->rank - 1] % TJ_BLOCK_SIZE == 0)
        return write_packed(stream, info, buffer, diag);
    if (!tj_npy_write(stream, info, buffer, tosa_version))
        return tj_cannot_run(diag, "cannot write: %s", strerror(errno));
    return TJ_OK;
}
