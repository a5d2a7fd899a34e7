/* Reads a .npy file or a JSON tensor as each type. */
#include "frontend/tensor.h"
#include "tests/fuzz/fuzz.h"
#include <sys/mman.h>
#include <unistd.h>

/* A read just past a mapped file goes unseen, so the parser gets the fuzzer's own bytes too. */
static void parse(const tj_file *file, tj_diag *diag)
{
    tj_arena arena = {};
    tj_stored tensor;
    if (tj_npy_is_likely(file) && succeeded(tj_npy_parse(&arena, file, &tensor, diag), diag))
        assert(tensor.data + (size_t)tj_shape_count(&tensor.shape) * tensor.dtype->size <=
               file->bytes + file->size);
    tj_arena_free(&arena);
}

static void read_as(const char *path, tj_type type, const tj_shape *shape, tj_diag *diag)
{
    size_t count = (size_t)tj_shape_count(shape);
    tj_tensor_info info = {"x", type, *shape, count * tj_type_size(type)};
    void *buffer = malloc(info.size);
    tj_value *values = malloc(count * sizeof *values);
    succeeded(tj_tensor_read(path, &info, buffer, diag), diag);
    succeeded(tj_tensor_read_expected(path, &info, values, diag), diag);
    free(buffer);
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tj_diag *diag = tj_diag_new();
    parse(&(tj_file){(const char *)data, size}, diag);
    int descriptor = memfd_create("tensor", 0);
    if (write(descriptor, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    tj_shape shape;
    if (succeeded(tj_tensor_read_shape(path, &shape, diag), diag))
        for (tj_type type = TJ_BOOL; type < TJ_TYPE_COUNT; type++)
            read_as(path, type, &shape, diag);
    close(descriptor);
    tj_diag_free(diag);
    return 0;
}
