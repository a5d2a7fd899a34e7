#include "frontend/dtype.h"
#include <string.h>

static const tj_dtype dtypes[] = {{"bool", 'b', 1},
                                  {"int8", 'i', 1},
                                  {"int16", 'i', 2},
                                  {"int32", 'i', 4},
                                  {"int64", 'i', 8},
                                  {"uint8", 'u', 1},
                                  {"uint16", 'u', 2},
                                  {"uint32", 'u', 4},
                                  {"uint64", 'u', 8},
                                  {"void8", 'V', 1},
                                  {"void16", 'V', 2},
                                  {"float16", 'f', 2, TJ_FP16},
                                  {"float32", 'f', 4, TJ_FP32},
                                  {"float64", 'f', 8, TJ_FP64},
                                  {"float8_e5m2", 'f', 1, TJ_FP8E5M2},
                                  /* A descriptor finds the rows above first, so these go by name alone. */
                                  {"bfloat16", 'f', 2, TJ_BF16},
                                  {"float8_e4m3fn", 'f', 1, TJ_FP8E4M3},
                                  {"float8_e8m0fnu", 'f', 1, TJ_FP8UE8M0}};

const tj_dtype *tj_dtype_named(const char *name)
{
    for (size_t i = 0; i < TJ_COUNT(dtypes); i++)
        if (strcmp(dtypes[i].name, name) == 0)
            return &dtypes[i];
    return nullptr;
}

static const tj_dtype *find(char kind, size_t size)
{
    for (size_t i = 0; i < TJ_COUNT(dtypes); i++)
        if (dtypes[i].kind == kind && dtypes[i].size == size)
            return &dtypes[i];
    return nullptr;
}

const tj_dtype *tj_dtype_coded(const char *code)
{
    return strlen(code) == 2 ? find(code[0], (size_t)(code[1] - '0')) : nullptr;
}

const tj_dtype *tj_dtype_written(tj_type type, int tosa_version)
{
    size_t size = tj_type_size(type);
    switch (type) {
    case TJ_BOOL:
        return find('b', size);
    case TJ_FP16:
    case TJ_FP32:
    case TJ_FP64:
        return find('f', size);
    case TJ_BF16:
        return tosa_version < 100 ? find('f', 4) : find('V', size);
    case TJ_FP8E5M2:
    case TJ_MXINT8:
        return find('u', size);
    default:
        if (tj_type_is_float(type))
            return find('V', size);
        return tosa_version < 80 && size < 4 ? find('i', 4) : find(tj_type_min(type) < 0 ? 'i' : 'u', size);
    }
}
