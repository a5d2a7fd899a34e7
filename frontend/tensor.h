/* Tensor files: .npy, and the JSON form that Arm's conformance suites ship. */
#ifndef TJ_FRONTEND_TENSOR_H
#define TJ_FRONTEND_TENSOR_H

#include "frontend/dtype.h"
#include "frontend/file.h"

/* Elements as a file holds them. */
typedef struct tj_stored {
    const tj_dtype *dtype;
    tj_shape shape;
    bool big_endian, column_major;
    const char *data; /* in the file, or in the arena */
} tj_stored;

bool tj_npy_is_likely(const tj_file *file);
[[nodiscard]] tj_status tj_npy_parse(tj_arena *arena, const tj_file *file, tj_stored *tensor, tj_diag *diag);
/* False if the stream failed. */
bool tj_npy_write(FILE *stream, const tj_tensor_info *info, const void *buffer, int tosa_version);

[[nodiscard]] tj_status tj_json_tensor_parse(tj_arena *arena, const tj_file *file, tj_stored *tensor,
                                             tj_diag *diag);

/* These convert to the tensor that `info` describes, as tj_tensor_read and tj_tensor_read_expected say. */
[[nodiscard]] tj_status tj_stored_to_buffer(tj_arena *arena, const tj_stored *tensor,
                                            const tj_tensor_info *info, void *buffer, tj_diag *diag);
[[nodiscard]] tj_status tj_stored_to_values(tj_arena *arena, const tj_stored *tensor,
                                            const tj_tensor_info *info, tj_value *values, tj_diag *diag);

#endif
