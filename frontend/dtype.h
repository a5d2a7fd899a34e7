/* NumPy's element types, and which of them holds each TOSA type in a tensor file. */
#ifndef TJ_FRONTEND_DTYPE_H
#define TJ_FRONTEND_DTYPE_H

#include "ir/types.h"

typedef struct tj_dtype {
    const char *name; /* NumPy's, which JSON tensors use */
    char kind;        /* as in a .npy descriptor: b, i, u, f, or V for raw bits */
    size_t size;
    tj_type format; /* of a float's bits */
} tj_dtype;

/* Each returns null for a type that no TOSA tensor can come from. `code` is such as "f4". */
const tj_dtype *tj_dtype_named(const char *name);
const tj_dtype *tj_dtype_coded(const char *code);

/* The type that the reference model of `tosa_version` writes for `type`. */
const tj_dtype *tj_dtype_written(tj_type type, int tosa_version);

#endif
