/* MLIR's operations as a tree, alike for the generic and the custom syntax. Types and attribute values stay
 * text until they are asked for (values.h), so those that bear on nothing need not be understood. */
#ifndef TJ_FRONTEND_MLIR_SYNTAX_H
#define TJ_FRONTEND_MLIR_SYNTAX_H

#include "frontend/mlir/scanner.h"

typedef struct tj_spans {
    tj_span *at;
    size_t count;
} tj_spans;

typedef struct tj_mlir_attribute {
    tj_span name, value;
} tj_mlir_attribute;

typedef struct tj_mlir_attributes {
    tj_mlir_attribute *at;
    size_t count;
} tj_mlir_attributes;

typedef struct tj_mlir_op tj_mlir_op;

/* It has one block. */
typedef struct tj_mlir_region {
    tj_spans arguments, argument_types;
    tj_mlir_op *first;
} tj_mlir_region;

struct tj_mlir_op {
    const char *at;
    tj_span name, location;
    tj_spans operands, operand_types;
    tj_spans results, result_types; /* a group "%x:2" gives the name %x twice */
    tj_mlir_attributes attributes;
    /* A function's dictionary for each of its arguments, and for each of its results. */
    tj_spans port_attributes[2];
    tj_mlir_region *regions;
    size_t region_count;
    tj_mlir_op *next;
};

/* Parses the whole text, and notes its aliases and resources in the scanner. Refuses other dialects. */
tj_mlir_op *tj_mlir_parse(tj_scanner *s);

/* Appends the entries of the {...} or #dialect.name<...> that comes next. */
void tj_mlir_dictionary(tj_scanner *s, tj_mlir_attributes *attributes);
/* The attribute's value, or an empty span. */
tj_span tj_mlir_find(const tj_mlir_attributes *attributes, const char *name);

#endif
