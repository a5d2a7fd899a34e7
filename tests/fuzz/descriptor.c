/* Reads a desc.json. */
#include "frontend/descriptor.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tj_diag *diag = tj_diag_new();
    tj_arena arena = {};
    tj_file file = {(const char *)data, size};
    tj_case test = {};
    if (tj_descriptor_is_likely(&file) && succeeded(tj_descriptor_parse(&arena, &file, &test, diag), diag)) {
        assert(*test.tosa_file && test.expected_status <= TJ_ERROR);
        assert(test.ifm_name.count == test.ifm_file.count && test.ofm_name.count == test.ofm_file.count);
    }
    tj_arena_free(&arena);
    tj_diag_free(diag);
    return 0;
}
