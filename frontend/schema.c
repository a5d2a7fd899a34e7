#include "frontend/schema.h"

// clang-format off
#define ENUM(name, what, old, ...) \
    static const tj_enumerator name##_at[] = {__VA_ARGS__}; \
    static const tj_enum name = {what, name##_at, TJ_COUNT(name##_at), old}
#define TYPE(name)       {#name, TJ_##name}
#define OP(name)         {#name, TJ_OP_##name + 1}
#define TAG(name, first) {name "Attribute", TJ_OP_##first + 1}

ENUM(old_types, "type", nullptr,
    TYPE(UNKNOWN), TYPE(BOOL), TYPE(UINT8), TYPE(INT4), TYPE(INT8), TYPE(INT16), TYPE(INT32), TYPE(INT48),
    {"FP32", TJ_FP32, "FLOAT"}, TYPE(UINT16), TYPE(FP16), TYPE(BF16), TYPE(SHAPE));
ENUM(types, "type", &old_types,
    TYPE(UNKNOWN), TYPE(BOOL), TYPE(INT4), TYPE(INT8), TYPE(INT16), TYPE(INT32), TYPE(INT48), TYPE(FP32),
    TYPE(FP16), TYPE(BF16), TYPE(SHAPE), TYPE(FP8E4M3), TYPE(FP8E5M2), TYPE(FP6E2M3), TYPE(FP6E3M2),
    TYPE(FP4E2M1), TYPE(FP8UE8M0), TYPE(INT64), TYPE(MXINT8));
ENUM(resize_modes, "mode", nullptr, {"UNKNOWN"}, {"NEAREST", TJ_RESIZE_NEAREST}, {"BILINEAR", TJ_RESIZE_BILINEAR});
ENUM(nan_modes, "NaN mode", nullptr, {"UNKNOWN"}, {"PROPAGATE", TJ_NAN_PROPAGATE}, {"IGNORE", TJ_NAN_IGNORE});
ENUM(roundings, "rounding mode", nullptr, {"UNKNOWN"}, {"SINGLE_ROUND", TJ_ROUND_SINGLE},
    {"INEXACT_ROUND", TJ_ROUND_INEXACT}, {"DOUBLE_ROUND", TJ_ROUND_DOUBLE});
ENUM(block_sizes, "block size", nullptr, {"UNKNOWN"}, {"BLOCK_SIZE_1", 1}, [32] = {"BLOCK_SIZE_32", 32});
ENUM(block_shapes, "block shape", nullptr, {"UNKNOWN"}, [32] = {"BLOCK_SHAPE_32", 32});
ENUM(old_ops, "operator", nullptr,
    {0}, OP(ARGMAX), OP(AVG_POOL2D), OP(CONV2D), OP(CONV3D), OP(DEPTHWISE_CONV2D), OP(FULLY_CONNECTED),
    OP(MATMUL), OP(MAX_POOL2D), OP(TRANSPOSE_CONV2D), OP(CLAMP), {0}, OP(SIGMOID), OP(TANH), OP(ADD),
    OP(ARITHMETIC_RIGHT_SHIFT), OP(BITWISE_AND), OP(BITWISE_OR), OP(BITWISE_XOR), OP(INTDIV), OP(LOGICAL_AND),
    OP(LOGICAL_LEFT_SHIFT), OP(LOGICAL_RIGHT_SHIFT), OP(LOGICAL_OR), OP(LOGICAL_XOR), OP(MAXIMUM),
    OP(MINIMUM), OP(MUL), OP(POW), OP(SUB), OP(TABLE), OP(ABS), OP(BITWISE_NOT), OP(CEIL), OP(CLZ), OP(EXP),
    OP(FLOOR), OP(LOG), OP(LOGICAL_NOT), OP(NEGATE), OP(RECIPROCAL), OP(RSQRT), OP(SELECT), OP(EQUAL),
    OP(GREATER), OP(GREATER_EQUAL), OP(REDUCE_ANY), OP(REDUCE_ALL), OP(REDUCE_MAX), OP(REDUCE_MIN),
    OP(REDUCE_PRODUCT), OP(REDUCE_SUM), OP(CONCAT), OP(PAD), OP(RESHAPE), OP(REVERSE), OP(SLICE), OP(TILE),
    OP(TRANSPOSE), OP(GATHER), OP(SCATTER), OP(RESIZE), OP(CAST), OP(RESCALE), OP(CONST), OP(IDENTITY),
    OP(CUSTOM), OP(COND_IF), OP(WHILE_LOOP), OP(FFT2D), OP(RFFT2D), OP(ERF), OP(DIM),);
ENUM(old_tags, "attribute table", nullptr,
    {"NONE"}, TAG("Pool", AVG_POOL2D), TAG("Conv", CONV2D), TAG("TransposeConv", TRANSPOSE_CONV2D),
    TAG("Pad", PAD), TAG("Axis", ARGMAX), TAG("Reshape", RESHAPE), TAG("Slice", SLICE), TAG("Tile", TILE),
    TAG("Resize", RESIZE), TAG("Clamp", CLAMP), TAG("Rescale", RESCALE), TAG("Mul", MUL),
    TAG("ArithmeticRightShift", ARITHMETIC_RIGHT_SHIFT), TAG("CondIf", COND_IF), TAG("WhileLoop", WHILE_LOOP),
    TAG("Transpose", TRANSPOSE), TAG("Table", TABLE), TAG("MatMul", MATMUL),
    TAG("FullyConnected", FULLY_CONNECTED), TAG("Negate", NEGATE), TAG("Custom", CUSTOM), TAG("FFT", FFT2D),
    TAG("RFFT", RFFT2D));

/* Names match whatever their case and underscores, so ARGMAXAttribute is the schema's ArgMaxAttribute. */
static const tj_enumerator ops_at[] = {{0},
#define TJ_OP(code, ...) OP(code),
#include "ir/ops.def"
#undef TJ_OP
}, tags_at[] = {{"NONE"},
#define TJ_OP(code, ...) TAG(#code, code),
#include "ir/ops.def"
#undef TJ_OP
};
constexpr int NUMBERED_OPS = TJ_OP_FULLY_CONNECTED + 1;
static const tj_enum ops = {"operator", ops_at, NUMBERED_OPS, &old_ops};
static const tj_enum tags = {"attribute table", tags_at, NUMBERED_OPS, &old_tags};

#define TABLE(...) {(const tj_field[]){__VA_ARGS__}, sizeof((tj_field[]){__VA_ARGS__}) / sizeof(tj_field)}
#define FIELD(slot, name, meaning, wire)  {slot, name, TJ_F_##meaning, TJ_WIRE_##wire}
#define CHOICE(slot, name, meaning, enum) {slot, name, TJ_F_##meaning, TJ_WIRE_U32, &(enum)}
#define NAME FIELD(0, "name", NAME, STRING)

const tj_table tj_graph_table = TABLE(FIELD(0, "version", VERSION, NESTED),
    {1, "blocks", TJ_F_BLOCKS, TJ_WIRE_NESTED, .until = 50}, {1, "regions", TJ_F_REGIONS, TJ_WIRE_NESTED, .since = 60},
    FIELD(2, "software_version", WRITER, NESTED), FIELD(3, "compatibility", COMPATIBILITY, NESTED));
const tj_table tj_version_table = TABLE(FIELD(0, "_major", MAJOR, I32), FIELD(1, "_minor", MINOR, I32),
    FIELD(2, "_patch", PATCH, I32), FIELD(3, "_draft", DRAFT, BOOL));
const tj_table tj_software_table = TABLE(FIELD(0, "_major", MAJOR, I32), FIELD(1, "_minor", MINOR, I32),
    FIELD(2, "_micro", PATCH, I32), FIELD(3, "_modifier", UNUSED, STRING));
const tj_table tj_compatibility_table = TABLE(FIELD(0, "min_reader_version", READER, NESTED),
    FIELD(1, "features", FEATURES, U64));
const tj_table tj_region_table = TABLE(NAME, FIELD(1, "blocks", BLOCKS, NESTED));
const tj_table tj_block_table = TABLE(NAME, FIELD(1, "operators", OPERATORS, NESTED),
    FIELD(2, "tensors", TENSORS, NESTED), FIELD(3, "inputs", INPUTS, NESTED), FIELD(4, "outputs", OUTPUTS, NESTED),
    FIELD(5, "shapes", SHAPES, NESTED));
const tj_table tj_tensor_table = TABLE(NAME, FIELD(1, "shape", SHAPE, I32S), CHOICE(2, "type", TYPE, types),
    FIELD(3, "data", DATA, BYTES), FIELD(4, "variable", VARIABLE, BOOL), FIELD(5, "is_unranked", UNRANKED, BOOL),
    FIELD(6, "variable_name", UNUSED, STRING), FIELD(7, "offset", DATA_OFFSET, U64), FIELD(8, "size", DATA_SIZE, U64),
    CHOICE(9, "scale_type", SCALE_TYPE, types), FIELD(10, "scale_data", SCALES, BYTES),
    CHOICE(11, "block_shape", BLOCK_SIZE, block_shapes), FIELD(12, "scale_offset", SCALES_OFFSET, U64),
    FIELD(13, "scale_size", SCALES_SIZE, U64));
const tj_table tj_shape_table = TABLE(NAME, FIELD(1, "rank", RANK, U32), FIELD(2, "data", DATA, BYTES));
const tj_table tj_operator_table = TABLE(CHOICE(0, "op", OP, ops),
    {1, "attribute_type", TJ_F_ATTRIBUTE_TYPE, TJ_WIRE_U8, &tags}, FIELD(2, "attribute", ATTRIBUTE, NESTED),
    FIELD(3, "inputs", INPUTS, NESTED), FIELD(4, "outputs", OUTPUTS, NESTED), FIELD(5, "location", LOCATION, NESTED));
const tj_table tj_location_table = TABLE(FIELD(0, "text", NAME, STRING));

#define AXIS              FIELD(0, "axis", AXIS, I32)
#define NAN_MODE(slot)    CHOICE(slot, "nan_mode", NAN_MODE, nan_modes)
#define ACC_TYPE(slot)    CHOICE(slot, "acc_type", ACC_TYPE, types)
#define LOCAL_BOUND(slot) FIELD(slot, "local_bound", LOCAL_BOUND, BOOL)
#define WINDOW            FIELD(0, "kernel", KERNEL, I32S), FIELD(1, "stride", STRIDE, I32S), FIELD(2, "pad", PAD, I32S)
#define GEOMETRY          FIELD(0, "pad", PAD, I32S), FIELD(1, "stride", STRIDE, I32S), FIELD(2, "dilation", DILATION, I32S)
#define OUT_PAD           FIELD(0, "out_pad", PAD, I32S), FIELD(1, "stride", STRIDE, I32S)
#define BLOCKS(a, b)      TABLE(FIELD(0, a, FIRST_BLOCK, STRING), FIELD(1, b, SECOND_BLOCK, STRING))
#define CUSTOM_FIELDS     FIELD(0, "operator_name", NAME, STRING), FIELD(1, "domain_name", DOMAIN, STRING), \
                          FIELD(2, "implementation_attrs", DATA, BYTES)
#define CONVOLUTION       TABLE(GEOMETRY, LOCAL_BOUND(3), ACC_TYPE(4))
#define BLOCK_SCALED      TABLE(CHOICE(0, "block_size", BLOCK_SIZE, block_sizes))
#define UNCHANGED \
    [TJ_OP_FFT2D] = TABLE(FIELD(0, "inverse", INVERSE, BOOL), LOCAL_BOUND(1)), \
    [TJ_OP_RFFT2D] = TABLE(LOCAL_BOUND(0)), \
    [TJ_OP_ARITHMETIC_RIGHT_SHIFT] = TABLE(FIELD(0, "round", ROUND, BOOL)), \
    [TJ_OP_TRANSPOSE] = TABLE(FIELD(0, "perms", PERMS, I32S))

static const tj_table attribute_tables[TJ_OP_COUNT] = {
    UNCHANGED,
    [TJ_OP_ARGMAX] = TABLE(AXIS, NAN_MODE(1)),
    [TJ_OP_AVG_POOL2D] = TABLE(WINDOW, ACC_TYPE(3)),
    [TJ_OP_MAX_POOL2D] = TABLE(WINDOW, NAN_MODE(3)),
    [TJ_OP_CONV2D] = CONVOLUTION,
    [TJ_OP_CONV3D] = CONVOLUTION,
    [TJ_OP_DEPTHWISE_CONV2D] = CONVOLUTION,
    [TJ_OP_TRANSPOSE_CONV2D] = TABLE(OUT_PAD, LOCAL_BOUND(2), ACC_TYPE(3)),
    [TJ_OP_CLAMP] = TABLE(FIELD(0, "min_val", MIN, BYTES), FIELD(1, "max_val", MAX, BYTES), NAN_MODE(2)),
    [TJ_OP_MAXIMUM] = TABLE(NAN_MODE(0)),
    [TJ_OP_MINIMUM] = TABLE(NAN_MODE(0)),
    [TJ_OP_REDUCE_ALL] = TABLE(AXIS),
    [TJ_OP_REDUCE_ANY] = TABLE(AXIS),
    [TJ_OP_REDUCE_MAX] = TABLE(AXIS, NAN_MODE(1)),
    [TJ_OP_REDUCE_MIN] = TABLE(AXIS, NAN_MODE(1)),
    [TJ_OP_REDUCE_PRODUCT] = TABLE(AXIS),
    [TJ_OP_REDUCE_SUM] = TABLE(AXIS),
    [TJ_OP_CONCAT] = TABLE(AXIS),
    [TJ_OP_REVERSE] = TABLE(AXIS),
    [TJ_OP_RESIZE] = TABLE(CHOICE(0, "mode", RESIZE_MODE, resize_modes)),
    [TJ_OP_CAST] = TABLE(FIELD(0, "input_unsigned", INPUT_UNSIGNED, BOOL)),
    [TJ_OP_RESCALE] = TABLE(FIELD(0, "scale32", SCALE32, BOOL), CHOICE(1, "rounding_mode", ROUNDING, roundings),
        FIELD(2, "per_channel", PER_CHANNEL, BOOL), FIELD(3, "input_unsigned", INPUT_UNSIGNED, BOOL),
        FIELD(4, "output_unsigned", OUTPUT_UNSIGNED, BOOL)),
    [TJ_OP_CUSTOM] = TABLE(CUSTOM_FIELDS),
    [TJ_OP_COND_IF] = BLOCKS("then_graph", "else_graph"),
    [TJ_OP_WHILE_LOOP] = BLOCKS("cond_graph", "body_graph"),
    [TJ_OP_DIM] = TABLE(AXIS),
    [TJ_OP_ARGMIN] = TABLE(AXIS, NAN_MODE(1)),
    [TJ_OP_MAX_POOL2D_ADAPTIVE] = TABLE(NAN_MODE(0)),
    [TJ_OP_AVG_POOL2D_ADAPTIVE] = TABLE(ACC_TYPE(0)),
    [TJ_OP_ASSERT_EQUAL_SHAPE] = TABLE(FIELD(0, "allow_broadcast", BROADCAST, BOOL)),
    [TJ_OP_MATMUL_T_BLOCK_SCALED] = BLOCK_SCALED,
    [TJ_OP_CAST_FROM_BLOCK_SCALED] = BLOCK_SCALED,
    [TJ_OP_CAST_TO_BLOCK_SCALED] = BLOCK_SCALED,
    [TJ_OP_CONV2D_BLOCK_SCALED] = BLOCK_SCALED,
    [TJ_OP_RESHAPE_BLOCK_SCALED] = BLOCK_SCALED,
    [TJ_OP_ROW_GATHER_BLOCK_SCALED] = BLOCK_SCALED,
};

#define ZERO_POINTS(slot, a, b) FIELD(slot, a, OPERAND_0, I32), FIELD((slot) + 1, b, OPERAND_1, I32)
#define ACCUM_DTYPE(slot)       CHOICE(slot, "accum_dtype", ACC_TYPE, types)
#define CONVOLUTION_END         ZERO_POINTS(3, "input_zp", "weight_zp"), \
                                {5, "accum_dtype", TJ_F_ACC_TYPE, TJ_WIRE_U32, &types, .until = 70}, \
                                {5, "local_bound", TJ_F_LOCAL_BOUND, TJ_WIRE_BOOL, .since = 80}

static const tj_table old_attribute_tables[TJ_OP_COUNT] = {
    UNCHANGED,
    [TJ_OP_AVG_POOL2D] = TABLE(FIELD(0, "pad", PAD, I32S), FIELD(1, "kernel", KERNEL, I32S),
        FIELD(2, "stride", STRIDE, I32S), ZERO_POINTS(3, "input_zp", "output_zp"), ACCUM_DTYPE(5)),
    [TJ_OP_CONV2D] = TABLE(GEOMETRY, CONVOLUTION_END),
    [TJ_OP_TRANSPOSE_CONV2D] = TABLE(OUT_PAD, FIELD(2, "output_shape", OUTPUT_SHAPE, I32S), CONVOLUTION_END),
    [TJ_OP_PAD] = TABLE(FIELD(0, "padding", OPERAND_0, I32S), FIELD(1, "pad_const_int", FILL_INT, I32),
        FIELD(2, "pad_const_fp", FILL_FLOAT, FLOAT)),
    [TJ_OP_ARGMAX] = TABLE(AXIS),
    [TJ_OP_RESHAPE] = TABLE(FIELD(0, "new_shape", OPERAND_0, I32S)),
    [TJ_OP_SLICE] = TABLE(FIELD(0, "start", OPERAND_0, I32S), FIELD(1, "size", OPERAND_1, I32S)),
    [TJ_OP_TILE] = TABLE(FIELD(0, "multiples", OPERAND_0, I32S)),
    [TJ_OP_RESIZE] = TABLE(FIELD(0, "scale", OPERAND_0, I16S), FIELD(1, "offset", OPERAND_1, I16S),
        FIELD(2, "border", OPERAND_2, I16S), CHOICE(3, "mode", RESIZE_MODE, resize_modes)),
    [TJ_OP_CLAMP] = TABLE(FIELD(0, "min_int", MIN_INT, I32), FIELD(1, "max_int", MAX_INT, I32),
        FIELD(2, "min_fp", MIN_FLOAT, FLOAT), FIELD(3, "max_fp", MAX_FLOAT, FLOAT)),
    [TJ_OP_RESCALE] = TABLE(FIELD(2, "multiplier", OPERAND_0, I32S), FIELD(3, "shift", OPERAND_1, I32S),
        FIELD(0, "input_zp", OPERAND_2, I32), FIELD(1, "output_zp", OPERAND_3, I32), FIELD(4, "scale32", SCALE32, BOOL),
        FIELD(5, "double_round", DOUBLE_ROUND, BOOL), FIELD(6, "per_channel", PER_CHANNEL, BOOL),
        FIELD(7, "input_unsigned", INPUT_UNSIGNED, BOOL), FIELD(8, "output_unsigned", OUTPUT_UNSIGNED, BOOL)),
    [TJ_OP_MUL] = TABLE(FIELD(0, "shift", OPERAND_0, I32)),
    [TJ_OP_COND_IF] = BLOCKS("then_branch", "else_branch"),
    [TJ_OP_WHILE_LOOP] = BLOCKS("cond_branch", "body_branch"),
    [TJ_OP_TABLE] = TABLE(FIELD(0, "table", OPERAND_0, I16S)),
    [TJ_OP_MATMUL] = TABLE(ZERO_POINTS(0, "a_zp", "b_zp"), ACCUM_DTYPE(2)),
    [TJ_OP_FULLY_CONNECTED] = TABLE(ZERO_POINTS(0, "input_zp", "weight_zp"), ACCUM_DTYPE(2)),
    [TJ_OP_NEGATE] = TABLE(ZERO_POINTS(0, "input1_zp", "output_zp")),
    [TJ_OP_CUSTOM] = TABLE(CUSTOM_FIELDS, FIELD(0, "identifier", NAME, STRING), FIELD(1, "config", DOMAIN, STRING)),
};
// clang-format on

int tj_attribute_tag(tj_opcode code, int version)
{
    if (version >= 100 || old_attribute_tables[code].count)
        return tj_tag(code);
    if (code == TJ_OP_MAX_POOL2D)
        return tj_tag(TJ_OP_AVG_POOL2D);
    if (code == TJ_OP_CONV3D || code == TJ_OP_DEPTHWISE_CONV2D)
        return tj_tag(TJ_OP_CONV2D);
    bool has_axis = attribute_tables[code].count && attribute_tables[code].fields[0].meaning == TJ_F_AXIS;
    return has_axis ? tj_tag(TJ_OP_ARGMAX) : 0;
}

const tj_table *tj_attribute_table(int tag, int version)
{
    static const tj_table empty = {};
    return tag == 0 ? &empty : version >= 100 ? &attribute_tables[tag - 1] : &old_attribute_tables[tag - 1];
}
