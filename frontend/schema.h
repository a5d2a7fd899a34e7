/* The flatbuffer schemas of all TOSA versions, as data. A table lists the fields of every version, and
 * fields that mean the same share a tj_meaning, so that one decoder serves them all. */
#ifndef TJ_FRONTEND_SCHEMA_H
#define TJ_FRONTEND_SCHEMA_H

#include "ir/graph.h"

typedef enum tj_wire {
    TJ_WIRE_BOOL,
    TJ_WIRE_U8,
    TJ_WIRE_I16,
    TJ_WIRE_I32,
    TJ_WIRE_U32,
    TJ_WIRE_U64,
    TJ_WIRE_FLOAT, /* a scalar up to 0.50, then its four bytes in a list */
    TJ_WIRE_STRING,
    TJ_WIRE_BYTES,
    TJ_WIRE_I16S,
    TJ_WIRE_I32S,
    TJ_WIRE_NESTED /* a table, or a list of tables or strings: the decoder descends into it */
} tj_wire;

// clang-format off
typedef enum tj_meaning {
    TJ_F_VERSION, TJ_F_REGIONS, TJ_F_BLOCKS, TJ_F_WRITER, TJ_F_COMPATIBILITY, TJ_F_READER, TJ_F_FEATURES,
    TJ_F_MAJOR, TJ_F_MINOR, TJ_F_PATCH, TJ_F_DRAFT,
    TJ_F_NAME, TJ_F_OPERATORS, TJ_F_TENSORS, TJ_F_SHAPES, TJ_F_INPUTS, TJ_F_OUTPUTS,
    TJ_F_SHAPE, TJ_F_RANK, TJ_F_TYPE, TJ_F_VARIABLE, TJ_F_UNRANKED, TJ_F_UNUSED,
    TJ_F_DATA, TJ_F_DATA_OFFSET, TJ_F_DATA_SIZE, TJ_F_SCALES, TJ_F_SCALES_OFFSET, TJ_F_SCALES_SIZE,
    TJ_F_SCALE_TYPE, TJ_F_BLOCK_SIZE,
    TJ_F_OP, TJ_F_ATTRIBUTE_TYPE, TJ_F_ATTRIBUTE, TJ_F_LOCATION,
    TJ_F_AXIS, TJ_F_KERNEL, TJ_F_STRIDE, TJ_F_DILATION, TJ_F_PAD, TJ_F_PERMS, TJ_F_OUTPUT_SHAPE, TJ_F_ACC_TYPE,
    TJ_F_NAN_MODE, TJ_F_ROUNDING, TJ_F_DOUBLE_ROUND, TJ_F_RESIZE_MODE, TJ_F_LOCAL_BOUND, TJ_F_INVERSE,
    TJ_F_ROUND, TJ_F_SCALE32, TJ_F_PER_CHANNEL, TJ_F_INPUT_UNSIGNED, TJ_F_OUTPUT_UNSIGNED, TJ_F_BROADCAST,
    TJ_F_MIN, TJ_F_MAX, TJ_F_MIN_INT, TJ_F_MAX_INT, TJ_F_MIN_FLOAT, TJ_F_MAX_FLOAT, TJ_F_FILL_INT,
    TJ_F_FILL_FLOAT, TJ_F_FIRST_BLOCK, TJ_F_SECOND_BLOCK, TJ_F_DOMAIN,
    /* 0.x attributes that are inputs in 1.x, in that order. */
    TJ_F_OPERAND_0, TJ_F_OPERAND_1, TJ_F_OPERAND_2, TJ_F_OPERAND_3,
    TJ_F_COUNT
} tj_meaning;
// clang-format on

typedef struct tj_enumerator {
    const char *name; /* null if the number is not in use */
    int value;        /* ours */
    const char *old_name;
} tj_enumerator;

typedef struct tj_enum {
    const char *what;
    const tj_enumerator *at; /* indexed by the number that files hold */
    size_t count;
    const struct tj_enum *old; /* 0.x numbers it otherwise */
} tj_enum;

typedef struct tj_field {
    int slot;
    const char *name;
    tj_meaning meaning;
    tj_wire wire;
    const tj_enum *names;
    int since, until; /* the versions in which the slot means this; 0 is no bound */
} tj_field;

constexpr int TJ_MAX_FIELDS = 16;

typedef struct tj_table {
    const tj_field *fields;
    size_t count;
} tj_table;

extern const tj_table tj_graph_table, tj_version_table, tj_software_table, tj_compatibility_table,
    tj_region_table, tj_block_table, tj_tensor_table, tj_shape_table, tj_operator_table, tj_location_table;

/* The values of TJ_F_OP and TJ_F_ATTRIBUTE_TYPE: an opcode plus 1, and 0 for none. An attribute table that
 * 0.x shares among operators is known by the first of them. */
static inline int tj_tag(tj_opcode code)
{
    return (int)code + 1;
}

/* The tag of the operator's attribute table, and that table's fields. */
int tj_attribute_tag(tj_opcode code, int version);
const tj_table *tj_attribute_table(int tag, int version);

#endif
