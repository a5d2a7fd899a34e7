/* Reads the types and attribute values that the parser left as text, in any spelling that MLIR has had.
 * Results last as long as the graph. After a failure they are zero or empty. */
#ifndef TJ_FRONTEND_MLIR_VALUES_H
#define TJ_FRONTEND_MLIR_VALUES_H

#include "frontend/mlir/scanner.h"
#include "ir/graph.h"

/* A tensor's type, or a shape's, or with rank 0 an element's. A quantised type gives its storage type. */
typedef struct tj_mlir_type {
    tj_type element;
    tj_shape shape; /* -1 for each '?' */
    bool unranked;
    tj_type scale;        /* of a block-scaled type, or TJ_UNKNOWN */
    tj_span scale_values; /* a constant's scales, which its type lists */
} tj_mlir_type;

void tj_mlir_read_type(tj_scanner *s, tj_span text, tj_mlir_type *type);
/* A number or a bool, and in `*type` the type that it is written with. */
tj_scalar tj_mlir_read_scalar(tj_scanner *s, tj_span text, tj_type *type);
int64_t tj_mlir_read_int(tj_scanner *s, tj_span text);
/* From "array<i64: 1, 2>", "[1, 2]", a dense value or a single integer. */
tj_ints tj_mlir_read_ints(tj_scanner *s, tj_span text);
/* A string, symbol, keyword or enumerator, without its quotes, '@' or "#tosa.name<>". `size` may be null. */
const char *tj_mlir_read_text(tj_scanner *s, tj_span text, size_t *size);

/* The elements of a dense or dense_resource value, laid out as a buffer is. */
const void *tj_mlir_read_dense(tj_scanner *s, tj_span text, tj_mlir_type *type);
/* The scales that a block-scaled constant's type lists. */
const void *tj_mlir_read_scales(tj_scanner *s, const tj_mlir_type *type);
/* An integer constant's elements. */
tj_ints tj_mlir_ints_of(tj_scanner *s, const char *where, tj_type type, const tj_shape *shape,
                        const void *data);

/* Converts one literal to element `index` of a buffer. */
void tj_mlir_read_element(tj_scanner *s, tj_span literal, tj_type type, void *data, size_t index);
/* 0 to 15, or more if it is no hexadecimal digit. */
unsigned tj_hex_digit(char c);

#endif
