/* Looks bytes up in a table of 256 that is held in registers. */
#include "jit/emit/emit.h"

static LLVMValueRef table_part(tj_emitter *e, LLVMValueRef table, int first, int bytes)
{
    return v_read(e, TJ_INT8, bytes, v_at_k(e, TJ_INT8, table, first));
}

/* Each instruction covers half of the table. */
static LLVMValueRef by_halves(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    LLVMValueRef halves[2];
    for (int i = 0; i < 2; i++) {
        LLVMValueRef arguments[] = {table_part(e, table, 128 * i, 64), indices, NULL};
        arguments[2] = table_part(e, table, 128 * i + 64, 64);
        halves[i] = v_call(e, "llvm.x86.avx512.vpermi2var.qi.512", NULL, 0, arguments, 3);
    }
    return LLVMBuildSelect(e->builder, v_compare(e, LLVMIntSLT, indices, 0), halves[1], halves[0], "");
}

/* pshufb covers 16 entries, and gives 0 for a negative index. Stepping the index down by 16 therefore drops
 * out the rows past the one wanted, and an exclusive or of the differences between rows leaves that row. */
static LLVMValueRef by_rows(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    int lanes = v_lanes(indices);
    const char *name = lanes == 64   ? "llvm.x86.avx512.pshuf.b.512"
                       : lanes == 32 ? "llvm.x86.avx2.pshuf.b"
                                     : "llvm.x86.ssse3.pshuf.b.128";
    LLVMValueRef low = v_binary(e, TJ_PRIM_AND, indices, v_like(indices, 127)), halves[2];
    for (int row = 0; row < 16; row++) {
        LLVMValueRef entries = table_part(e, table, 16 * row, 16);
        if (row % 8)
            entries = v_binary(e, TJ_PRIM_XOR, entries, table_part(e, table, 16 * (row - 1), 16));
        LLVMValueRef arguments[] = {
            v_concat(e, (LLVMValueRef[]){entries, entries, entries, entries}, lanes / 16), NULL};
        arguments[1] = v_binary(e, TJ_PRIM_SUB, low, v_like(low, 16 * (row % 8)));
        LLVMValueRef found = v_call(e, name, NULL, 0, arguments, 2);
        halves[row / 8] = row % 8 ? v_binary(e, TJ_PRIM_XOR, halves[row / 8], found) : found;
    }
    return LLVMBuildSelect(e->builder, v_compare(e, LLVMIntSLT, indices, 0), halves[1], halves[0], "");
}

/* tbx covers 64 entries, and leaves a lane alone if its index is past them. */
static LLVMValueRef by_quarters(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    LLVMValueRef found = v_like(indices, 0);
    LLVMTypeRef type = LLVMTypeOf(indices);
    for (int first = 0; first < 256; first += 64) {
        LLVMValueRef arguments[6] = {found};
        for (int i = 0; i < 4; i++)
            arguments[1 + i] = table_part(e, table, first + 16 * i, 16);
        arguments[5] = v_binary(e, TJ_PRIM_SUB, indices, v_like(indices, tj_wrap(TJ_INT8, first)));
        found = v_call(e, "llvm.aarch64.neon.tbx4", &type, 1, arguments, TJ_COUNT(arguments));
    }
    return found;
}

static LLVMValueRef look_up(tj_emitter *e, LLVMValueRef *indices, const void *table)
{
    bool arm = e->target->architecture == TJ_AARCH64;
    return (arm                                    ? by_quarters
            : e->target->features & TJ_AVX512_VBMI ? by_halves
                                                   : by_rows)(e, (LLVMValueRef)table, *indices);
}

LLVMValueRef v_byte_table(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    if (v_lanes(indices) < 8 || !(e->target->architecture == TJ_AARCH64 || (e->target->features & TJ_SSE4)))
        return NULL;
    return v_by_register(e, &indices, 1, e->machine->vector_bytes, look_up, table);
}
