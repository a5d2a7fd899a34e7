/* What the operator table says of each operator: its operands and its legal types. */
#ifndef TJ_IR_OPS_H
#define TJ_IR_OPS_H

#include "ir/graph.h"

/* Profiles and extensions. Needing neither profile means that either will do. */
typedef enum tj_need {
    TJ_NEED_INT = 1 << 0,
    TJ_NEED_FP = 1 << 1,
    TJ_NEED_INT16 = 1 << 2,
    TJ_NEED_INT4 = 1 << 3,
    TJ_NEED_BF16 = 1 << 4,
    TJ_NEED_FP8E4M3 = 1 << 5,
    TJ_NEED_FP8E5M2 = 1 << 6,
    TJ_NEED_FFT = 1 << 7,
    TJ_NEED_VARIABLE = 1 << 8,
    TJ_NEED_CONTROLFLOW = 1 << 9,
    TJ_NEED_DYNAMIC = 1 << 10,
    TJ_NEED_DOUBLEROUND = 1 << 11,
    TJ_NEED_INEXACTROUND = 1 << 12,
    TJ_NEED_INT64 = 1 << 13,
    TJ_NEED_SHAPE = 1 << 14,
    TJ_NEED_MX_COMMON = 1 << 15,
    TJ_NEED_MX_FP4E2M1 = 1 << 16,
    TJ_NEED_MX_FP6E2M3 = 1 << 17,
    TJ_NEED_MX_FP6E3M2 = 1 << 18,
    TJ_NEED_MX_FP8E4M3 = 1 << 19,
    TJ_NEED_MX_FP8E5M2 = 1 << 20,
    TJ_NEED_MX_INT8 = 1 << 21,
    TJ_NEED_MXFP_CONV = 1 << 22,
    TJ_NEED_ARGMIN = 1 << 23
} tj_need;

constexpr int TJ_NEED_COUNT = 24;
/* Such as "PRO-INT" and "EXT-FFT", by bit. */
extern const char *const tj_need_names[TJ_NEED_COUNT];
/* What using the type asks for, as the values of a block-scaled tensor or by itself. */
unsigned tj_type_needs(tj_type type, bool block_scaled);

/* One bit for each tj_type, and one more for all block-scaled tensors. */
typedef uint32_t tj_type_set;
#define TJ_SET(type) ((tj_type_set)1 << (type))
#define TJ_SET_BLOCK_SCALED TJ_SET(TJ_TYPE_COUNT)

/* Operands in one column have one type. The last column is the acc_type attribute's. */
typedef enum tj_column { TJ_COLUMN_NONE, TJ_COLUMN_A, TJ_COLUMN_B, TJ_COLUMN_C, TJ_COLUMN_ACC } tj_column;

/* Any choice of one type from each column is legal. An empty column allows anything. */
typedef struct tj_type_row {
    tj_type_set columns[TJ_COLUMN_ACC];
    unsigned needs;   /* beyond what the types themselves need */
    int since, until; /* TOSA versions; 0 is no bound */
} tj_type_row;

/* What an input's shape must be, if not a fixed rank. Outputs are left to the operator's rule. */
enum {
    TJ_RANK_ANY = 0,
    TJ_RANK_SOME = -1,  /* 1 or more */
    TJ_RANK_SINGLE = -2 /* the shape [1] */
};

typedef struct tj_operand {
    const char *name;
    tj_column column;
    int rank;
    tj_type type;    /* fixed, for an operand in no column */
    bool constant;   /* needs EXT-DYNAMIC unless it is a constant */
    bool zero_point; /* must be 0 unless it is int8 */
    bool list;       /* stands for all the operands from here on, if any */
} tj_operand;

/* Both lists end at an operand with no name. */
typedef struct tj_signature {
    const tj_operand *inputs, *outputs;
    const struct tj_signature *with_scales; /* the one that applies when there is an input more */
} tj_signature;

typedef struct tj_op_def {
    const char *name;
    int since;
    const tj_signature *signature;
    const tj_type_row *rows;
    size_t row_count;
} tj_op_def;

extern const tj_op_def tj_op_defs[TJ_OP_COUNT];

const tj_signature *tj_signature_of(const tj_op *op);
/* The description of operand `index`, or null if there can be none. */
const tj_operand *tj_operand_at(const tj_operand *operands, size_t index);
/* The type that an input must have, going by the operands before it or the output; else TJ_UNKNOWN. */
tj_type tj_input_type(const tj_op *op, size_t index);

/* Such as "int8" or "block-scaled fp4e2m1". */
const char *tj_tensor_type_text(tj_arena *arena, const tj_tensor *tensor);
/* Such as "[?, 7, 2]", or "[*]" if even the rank is unknown. */
const char *tj_tensor_shape_text(tj_arena *arena, const tj_tensor *tensor);

/* The types that a TOSA version has. */
tj_type_set tj_version_types(int version);
/* Whether the version has the operator, and the row with some type in each column. */
bool tj_row_applies(const tj_op_def *def, size_t row, int version);
/* Such as "int8, int16 or fp32". */
const char *tj_type_set_text(tj_arena *arena, tj_type_set set);
/* Such as "0.80" or "1.0". */
const char *tj_version_text(tj_arena *arena, int version);

#endif
