/* What lowering needs to know about the CPU. jit/target.c fills it in. */
#ifndef TJ_IR_KERNEL_MACHINE_H
#define TJ_IR_KERNEL_MACHINE_H

#include "ir/types.h"

/* In bytes. */
constexpr int TJ_CACHE_LINE = 64;

/* How a CPU adds four products of bytes into a 32-bit lane, if it can. */
typedef enum tj_byte_dot {
    TJ_BYTE_DOT_NONE,
    TJ_BYTE_DOT_SIGNED, /* int8 by int8 */
    TJ_BYTE_DOT_MIXED   /* uint8 by int8 */
} tj_byte_dot;

typedef struct tj_machine {
    int vector_bytes, registers;
    int64_t l2_bytes, l3_bytes;
    double l3_rate, memory_rate; /* bytes that one core streams in a cycle */
    int byte_table_cost;         /* the operations that look a register of bytes up in 256 entries */
    tj_byte_dot byte_dot;
    bool byte_matrix;  /* it also multiplies 2x8 by 8x2 signed bytes in one instruction */
    bool word_dot;     /* it adds two products of int16 into a lane in one instruction, not two */
    bool splits_words; /* it multiplies even and odd int16 separately, from two registers of weights */
    bool spare_adders; /* it adds floats on units other than those that multiply them */
    bool rounds_down;  /* an instruction can choose its own rounding */
    bool slow_memcpy;  /* memcpy uses its string copy, which is ten times slower at some alignments */
    bool fma, half;    /* half: it converts between fp16 and fp32 */

    bool rounds, scales; /* it has the ROUND and FLOOR primitives, and SCALE, EXPONENT and MANTISSA */
} tj_machine;

static inline int tj_lanes(const tj_machine *machine, tj_type type)
{
    return machine->vector_bytes / (int)tj_type_size(type);
}

#endif
