#include "frontend/foreign.h"
#include <string.h>

/* A protocol buffer has no signature. ONNX's begins with its small version number in field 1, and goes on
 * with one of the fields from the producer's name to the operator sets. */
static bool is_onnx(const char *bytes, size_t size)
{
    static const char next_fields[] = {0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42};
    return size >= 4 && bytes[0] == 0x08 && bytes[1] > 0 && bytes[1] < 32 &&
           memchr(next_fields, bytes[2], sizeof next_fields);
}

/* As one word of a shell's command. */
static const char *shell_word(tj_arena *arena, const char *path, const char *stand_in)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./_";
    if (!path || strchr(path, '\''))
        return stand_in;
    return path[strspn(path, plain)] ? tj_format(arena, "'%s'", path) : path;
}

tj_status tj_refuse_foreign(const char *bytes, size_t size, const char *path, tj_diag *diag)
{
    const struct {
        bool matches;
        const char *kind, *package, *program, *stand_in, *rest;
    } formats[] = {
        {size >= 4 && memcmp(bytes, "ML\xefR", 4) == 0, "MLIR bytecode", "tosa-tools", "tosa-opt",
         "model.mlirbc", "-o converted.mlir"},
        {size >= 8 && memcmp(bytes + 4, "TFL3", 4) == 0, "a TFLite model", "tosa-converter-for-tflite",
         "tosa-converter-for-tflite", "model.tflite", "--text -o converted.mlir"},
        {is_onnx(bytes, size), "an ONNX model", "torch-mlir onnx", "torch-mlir-import-onnx", "model.onnx",
         "| torch-mlir-opt --torch-onnx-to-torch-backend-pipeline --torch-backend-to-tosa-backend-pipeline "
         "-o converted.mlir"}};
    for (size_t i = 0; i < TJ_COUNT(formats); i++) {
        if (!formats[i].matches)
            continue;
        tj_arena arena = {};
        tj_report(diag, TJ_CANNOT_RUN, nullptr, nullptr,
                  "this is %s; after `pip install %s`, convert it with: %s %s %s", formats[i].kind,
                  formats[i].package, formats[i].program, shell_word(&arena, path, formats[i].stand_in),
                  formats[i].rest);
        tj_arena_free(&arena);
        return TJ_CANNOT_RUN;
    }
    return TJ_OK;
}
