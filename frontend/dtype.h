/* NumPy's element types, and which of them holds each TOSA type in a tensor file. */
#ifndef TJ_FRONTEND_DTYPE_H
#define TJ_FRONTEND_DTYPE_H

#include "ir/types.h"

/* The .npy descriptor, such as "<f4", that the reference model of `tosa_version` writes for `type`. */
const char *tj_dtype_descriptor(tj_type type, int tosa_version);

#endif
