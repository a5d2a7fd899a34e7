/* Looks bytes and words up in small tables with shuffles, which beat gathers. */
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
        LLVMValueRef low = table_part(e, table, 128 * i, 64);
        halves[i] = v_permute_by(e, low, table_part(e, table, 128 * i + 64, 64), indices);
    }
    return LLVMBuildSelect(e->builder, v_compare(e, LLVMIntSLT, indices, 0), halves[1], halves[0], "");
}

/* pshufb covers 16 entries, and gives 0 for a negative index. Stepping the index down by 16 therefore drops
 * out the rows past the one wanted, and an exclusive or of the differences between rows leaves that row.
 * Each 16 lanes search one half of the table: `first`, or from lane `split` on, the second. */
static LLVMValueRef search_rows(tj_emitter *e, LLVMValueRef table, LLVMValueRef low, int first, int split)
{
    int lanes = v_lanes(low);
    const char *name = lanes == 64   ? "llvm.x86.avx512.pshuf.b.512"
                       : lanes == 32 ? "llvm.x86.avx2.pshuf.b"
                                     : "llvm.x86.ssse3.pshuf.b.128";
    LLVMValueRef result = nullptr, before = nullptr;
    for (int row = 0; row < 8; row++) {
        LLVMValueRef parts[4];
        for (int i = 0; i < lanes / 16; i++)
            parts[i] = table_part(e, table, 128 * (16 * i < split ? first : 1) + 16 * row, 16);
        LLVMValueRef entries = v_concat(e, parts, lanes / 16);
        LLVMValueRef arguments[] = {row ? v_binary(e, TJ_PRIM_XOR, entries, before) : entries,
                                    v_binary(e, TJ_PRIM_SUB, low, v_like(low, 16 * row))};
        LLVMValueRef found = v_call(e, name, nullptr, 0, arguments, TJ_COUNT(arguments));
        result = row ? v_binary(e, TJ_PRIM_XOR, result, found) : found;
        before = entries;
    }
    return result;
}

/* Indices that fill only half a register search both halves of the table at once. */
static LLVMValueRef by_rows(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    int lanes = v_lanes(indices);
    LLVMValueRef low = v_binary(e, TJ_PRIM_AND, indices, v_like(indices, 127)), halves[2];
    LLVMValueRef both = lanes < e->machine->vector_bytes
                            ? search_rows(e, table, v_concat(e, (LLVMValueRef[]){low, low}, 2), 0, lanes)
                            : nullptr;
    for (int i = 0; i < 2; i++)
        halves[i] = both ? v_slice(e, both, i * lanes, 1, lanes) : search_rows(e, table, low, i, lanes);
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
    if (e->target->architecture == TJ_AARCH64)
        return by_quarters(e, (LLVMValueRef)table, *indices);
    if (e->target->features & TJ_AVX512_VBMI)
        return by_halves(e, (LLVMValueRef)table, *indices);
    return by_rows(e, (LLVMValueRef)table, *indices);
}

LLVMValueRef v_byte_table(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices)
{
    constexpr int FEWEST_LANES = 8;
    bool has_shuffles = e->target->architecture == TJ_AARCH64 || (e->target->features & TJ_SSE4);
    if (!has_shuffles || v_lanes(indices) < FEWEST_LANES)
        return nullptr;
    int width = e->machine->vector_bytes;
    bool in_half = width > 16 && v_lanes(indices) <= width / 2 && !(e->target->features & TJ_AVX512_VBMI);
    return v_by_register(e, &indices, 1, in_half ? width / 2 : width, look_up, table);
}

constexpr int WORDS_IN_REGISTER = 32;
constexpr int WORD_TABLE_SIZE = 512;

typedef struct word_table {
    LLVMValueRef entries;
    tj_range used;
} word_table;

/* One instruction covers two registers of entries; each higher bit of the index chooses between halves. */
static LLVMValueRef search_words(tj_emitter *e, const word_table *table, LLVMValueRef indices, int first,
                                 int count)
{
    int half = count / 2;
    if (half == WORDS_IN_REGISTER) {
        LLVMValueRef halves[2];
        for (int i = 0; i < 2; i++)
            halves[i] = v_read(e, TJ_INT16, half, v_at_k(e, TJ_INT16, table->entries, first + i * half));
        return v_permute_by(e, halves[0], halves[1], indices);
    }
    if (table->used.high < first + half)
        return search_words(e, table, indices, first, half);
    if (table->used.low >= first + half)
        return search_words(e, table, indices, first + half, half);
    LLVMValueRef low = search_words(e, table, indices, first, half);
    LLVMValueRef high = search_words(e, table, indices, first + half, half);
    LLVMValueRef bit = v_binary(e, TJ_PRIM_AND, indices, v_like(indices, half));
    return LLVMBuildSelect(e->builder, v_compare(e, LLVMIntNE, bit, 0), high, low, "");
}

static LLVMValueRef look_up_words(tj_emitter *e, LLVMValueRef *indices, const void *table)
{
    return search_words(e, table, *indices, 0, WORD_TABLE_SIZE);
}

/* Whether a LOOKUP fetches two neighbouring words from one table that has all of its entries. */
static bool is_word_table(const tj_node *node)
{
    return node->type == TJ_INT32 && node->buffer->type == TJ_INT16 && tj_layout_is_uniform(node->layout) &&
           tj_range_within(node->operands[0]->range, (tj_range){0, WORD_TABLE_SIZE - 1}) &&
           node->buffer->count - node->layout->offset > WORD_TABLE_SIZE;
}

LLVMValueRef v_word_pairs(tj_emitter *e, const tj_node *node, LLVMValueRef indices)
{
    if (!e->hot || !(e->target->features & TJ_AVX512) || v_lanes(indices) < WORDS_IN_REGISTER / 2 ||
        !is_word_table(node))
        return nullptr;
    LLVMValueRef narrow = LLVMBuildTrunc(e->builder, indices, v_type_like(e, TJ_INT16, indices), "");
    LLVMValueRef words[2];
    for (int i = 0; i < 2; i++) {
        word_table table = {v_address(e, node->buffer, node->layout->offset + i), node->operands[0]->range};
        words[i] = v_by_register(e, &narrow, 1, WORDS_IN_REGISTER, look_up_words, &table);
        words[i] = LLVMBuildZExt(e->builder, words[i], v_type_like(e, TJ_INT32, indices), "");
    }
    return v_binary(e, TJ_PRIM_OR, words[0], v_binary(e, TJ_PRIM_SHL, words[1], v_like(words[1], 16)));
}
