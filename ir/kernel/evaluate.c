/* The primitives on values, for folding constants. jit/emit/prims.c must agree with it bit for bit. */
#include "ir/kernel/node.h"
#include <math.h>
#include <string.h>

/* The operands of one element. */
typedef struct operands {
    tj_scalar at[TJ_MAX_OPERANDS];
} operands;

static int64_t signed_bits(uint64_t value, int bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static uint64_t low_bits(int64_t value, int bits)
{
    return (uint64_t)value << (64 - bits) >> (64 - bits);
}

static uint64_t group(const tj_node *node, const operands *in)
{
    int bits = tj_bits(node->operands[0]->type);
    uint64_t packed = 0;
    for (int i = 0; i < tj_operand_count(node); i++)
        packed |= low_bits(in->at[i].i, bits) << (i * bits);
    return packed;
}

static uint64_t dot(tj_type type, int64_t sum, int64_t a, int64_t b)
{
    for (int bits = tj_bits(type), at = 0; at < 32; at += bits)
        sum += tj_wrap(type, a >> at) * signed_bits((uint64_t)(b >> at), bits);
    return (uint64_t)sum;
}

/* An integer or bool from integers, before it is wrapped. */
static uint64_t integer_result(const tj_node *node, const operands *in)
{
    int64_t a = in->at[0].i, b = in->at[1].i, c = in->at[2].i;
    int bits = tj_bits(node->type), count = (int)(b & (bits - 1));
    switch (node->prim) {
        // clang-format off
    case TJ_PRIM_ADD: return (uint64_t)a + (uint64_t)b;
    case TJ_PRIM_SUB: return (uint64_t)a - (uint64_t)b;
    case TJ_PRIM_MUL: return (uint64_t)a * (uint64_t)b;
    case TJ_PRIM_DIV: return b == -1 ? -(uint64_t)a : (uint64_t)(b ? a / b : a);
    case TJ_PRIM_MIN: return (uint64_t)tj_min(a, b);
    case TJ_PRIM_MAX: return (uint64_t)tj_max(a, b);
    case TJ_PRIM_AND: return (uint64_t)(a & b);
    case TJ_PRIM_OR: return (uint64_t)(a | b);
    case TJ_PRIM_XOR: return (uint64_t)(a ^ b);
    case TJ_PRIM_SHL: return (uint64_t)a << count;
    case TJ_PRIM_SHR: return (uint64_t)(a >> count);
    case TJ_PRIM_SHR_ZERO: return low_bits(a, bits) >> count;
    case TJ_PRIM_CLZ: return (uint64_t)(a ? __builtin_clzll(low_bits(a, bits)) - (64 - bits) : bits);
    case TJ_PRIM_EQ: return a == b;
    case TJ_PRIM_LT: return a < b;
    case TJ_PRIM_LE: return a <= b;
    case TJ_PRIM_MUL_HIGH: return ((uint64_t)(a * b) + (uint64_t)c) >> 32;
    case TJ_PRIM_GROUP: return group(node, in);
    case TJ_PRIM_DOT: return dot((tj_type)node->value.i, a, b, c);
    default: return (uint64_t)a;
        // clang-format on
    }
}

/* An integer or bool from floats. */
static uint64_t integer_from_real(const tj_node *node, double a, double b)
{
    switch (node->prim) {
        // clang-format off
    case TJ_PRIM_EQ: return a == b;
    case TJ_PRIM_LT: return a < b;
    case TJ_PRIM_LE: return a <= b;
    case TJ_PRIM_BITCAST: return tj_float_encode(node->operands[0]->type, a);
    case TJ_PRIM_TO_HALF: return tj_float_encode(TJ_FP16, a);
    default: return fabs(a) < 0x1p63 ? (uint64_t)(int64_t)a : UINT64_C(1) << 63;
        // clang-format on
    }
}

static double real_from_integer(const tj_node *node, int64_t a)
{
    if (node->prim == TJ_PRIM_CONVERT)
        return node->type == TJ_FP32 ? (float)a : (double)a;
    return tj_float_decode(node->prim == TJ_PRIM_FROM_HALF ? TJ_FP16 : node->type, (uint64_t)a);
}

static double mantissa(double a)
{
    if (a == 0 || a == INFINITY)
        return 1;
    int exponent;
    double fraction = a > 0 ? frexp(a, &exponent) : NAN;
    return fraction < 0.75 ? 2 * fraction : fraction;
}

/* Rounding these from double to float gives what float arithmetic would. */
static double real_result(const tj_node *node, double a, double b, double c)
{
    switch (node->prim) {
        // clang-format off
    case TJ_PRIM_ADD: return a + b;
    case TJ_PRIM_SUB: return a - b;
    case TJ_PRIM_MUL: return a * b;
    case TJ_PRIM_DIV: return a / b;
    case TJ_PRIM_FMA: return node->type == TJ_FP32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case TJ_PRIM_MIN: return a < b || isnan(a) ? a : b;
    case TJ_PRIM_MAX: return a > b || isnan(a) ? a : b;
    case TJ_PRIM_MIN_NUMBER: return a < b || isnan(b) ? a : b;
    case TJ_PRIM_MAX_NUMBER: return a > b || isnan(b) ? a : b;
    case TJ_PRIM_SQRT: return sqrt(a);
    case TJ_PRIM_ROUND: return nearbyint(a);
    case TJ_PRIM_FLOOR: return floor(a);
    case TJ_PRIM_SCALE: return a * exp2(b);
    case TJ_PRIM_EXPONENT: return logb(a);
    case TJ_PRIM_MANTISSA: return mantissa(a);
    default: return a;
        // clang-format on
    }
}

static tj_scalar apply(const tj_node *node, const operands *in)
{
    if (node->prim == TJ_PRIM_SELECT)
        return in->at[in->at[0].i ? 1 : 2];
    bool from_real = tj_is_real(node->operands[0]->type);
    if (!tj_is_real(node->type)) {
        uint64_t raw =
            from_real ? integer_from_real(node, in->at[0].f, in->at[1].f) : integer_result(node, in);
        return (tj_scalar){.i = node->type == TJ_BOOL ? (int64_t)(raw & 1)
                                                      : signed_bits(raw, tj_bits(node->type))};
    }
    double exact = from_real ? real_result(node, in->at[0].f, in->at[1].f, in->at[2].f)
                             : real_from_integer(node, in->at[0].i);
    return (tj_scalar){.f = node->type == TJ_FP32 ? (float)exact : exact};
}

void tj_evaluate(const tj_node *node, const tj_scalar *const *values, tj_scalar *result, size_t count)
{
    operands in = {};
    int operand_count = tj_operand_count(node);
    for (size_t i = 0; i < count; i++) {
        for (int j = 0; j < operand_count; j++)
            in.at[j] = values[j][i];
        result[i] = apply(node, &in);
    }
}

#define EACH_STORED_TYPE(X) \
    X(TJ_BOOL, uint8_t, i)  \
    X(TJ_INT8, int8_t, i)   \
    X(TJ_INT16, int16_t, i) \
    X(TJ_INT32, int32_t, i) \
    X(TJ_INT64, int64_t, i) \
    X(TJ_FP32, float, f)    \
    X(TJ_FP64, double, f)

void tj_to_scalars(tj_type type, const void *elements, tj_scalar *scalars, size_t count)
{
#define UNPACK(code, c_type, field)                                                    \
    for (size_t n = 0; type == (code) && n < count; n++) {                             \
        c_type element;                                                                \
        memcpy(&element, (const char *)elements + n * sizeof element, sizeof element); \
        scalars[n].field = (typeof(scalars->field))element;                            \
    }
    EACH_STORED_TYPE(UNPACK)
}

void tj_from_scalars(tj_type type, void *elements, const tj_scalar *scalars, size_t count)
{
#define PACK(code, c_type, field)                                                \
    for (size_t n = 0; type == (code) && n < count; n++) {                       \
        c_type element = (c_type)scalars[n].field;                               \
        memcpy((char *)elements + n * sizeof element, &element, sizeof element); \
    }
    EACH_STORED_TYPE(PACK)
}
