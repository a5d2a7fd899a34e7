/* The public functions on tensor files. */
#include "frontend/json.h"
#include "frontend/tensor.h"
#include <errno.h>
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

static tj_status close_tensor(opened *self, tj_status status)
{
    tj_file_close(&self->file);
    tj_arena_free(&self->arena);
    return status;
}

tj_status tj_tensor_read(const char *path, const tj_tensor_info *info, void *buffer, tj_diag *diag)
{
    opened self = {0};
    tj_status status = open_tensor(path, &self, diag);
    if (status == TJ_OK)
        status = tj_stored_to_buffer(&self.arena, &self.tensor, info, buffer, diag);
    return close_tensor(&self, status);
}

tj_status tj_tensor_read_expected(const char *path, const tj_tensor_info *info, tj_value *values,
                                  tj_diag *diag)
{
    opened self = {0};
    tj_status status = open_tensor(path, &self, diag);
    if (status == TJ_OK)
        status = tj_stored_to_values(&self.arena, &self.tensor, info, values, diag);
    return close_tensor(&self, status);
}

tj_status tj_tensor_read_shape(const char *path, tj_shape *shape, tj_diag *diag)
{
    opened self = {0};
    tj_status status = open_tensor(path, &self, diag);
    *shape = self.tensor.shape;
    return close_tensor(&self, status);
}

tj_status tj_tensor_write(FILE *stream, const tj_tensor_info *info, const void *buffer, int tosa_version,
                          tj_diag *diag)
{
    if (!tj_npy_write(stream, info, buffer, tosa_version))
        return tj_cannot_run(diag, "cannot write: %s", strerror(errno));
    return TJ_OK;
}
