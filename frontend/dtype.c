#include "frontend/dtype.h"

const char *tj_dtype_descriptor(tj_type type, int tosa_version)
{
    static const char *const descriptors[TJ_TYPE_COUNT] = {
        [TJ_BOOL] = "|b1",  [TJ_INT4] = "|i1",  [TJ_INT8] = "|i1",  [TJ_INT16] = "<i2",  [TJ_INT32] = "<i4",
        [TJ_INT48] = "<i8", [TJ_INT64] = "<i8", [TJ_UINT8] = "|u1", [TJ_UINT16] = "<u2", [TJ_SHAPE] = "<i8",
        [TJ_FP16] = "<f2",  [TJ_BF16] = "<V2",  [TJ_FP32] = "<f4",  [TJ_FP64] = "<f8"};
    if (tosa_version < 80 && type != TJ_BOOL && !tj_type_is_float(type) && tj_type_size(type) < 4)
        return "<i4";
    if (tosa_version < 100 && type == TJ_BF16)
        return "<f4";
    return descriptors[type] ? descriptors[type] : "<V1";
}
