/* The parts of a matrix product that the direct method and Winograd's share. */
#ifndef TJ_JIT_EMIT_PRODUCTS_TILE_H
#define TJ_JIT_EMIT_PRODUCTS_TILE_H

#include "jit/emit/box.h"

typedef struct tj_tile {
    LLVMValueRef rows[TJ_MAX_TILE_ROWS]; /* where each row of the input starts */
    const tj_layout *taps;
    LLVMValueRef weights;
    int64_t weight_step; /* from one group to the next */

    /* For paired products, unless null: the sums start from each column's term less each row's. */
    LLVMValueRef column_terms, row_terms;
    int64_t term_step; /* from one row's to the next */
    /* Weights that later tiles will need, which this one fetches a little at a time. */
    LLVMValueRef fetch;
    int64_t fetch_bytes;
} tj_tile;

/* Sums as [rows, tile_columns]: in memory, or else as whole registers. */
typedef struct tj_sums {
    LLVMValueRef memory, *registers;
    int count; /* of registers */
} tj_sums;

/* The type of the sums that a tile makes. */
tj_type tj_tile_type(const tj_contraction *c);
tj_sums tj_emit_tile(tj_emitter *e, const tj_tile *tile);
/* Folds each `ways` neighbouring lanes into one. */
LLVMValueRef v_join_ways(tj_emitter *e, tj_prim prim, LLVMValueRef values, int64_t ways);
/* Stores sums that are in registers. */
void tj_set_down(tj_emitter *e, tj_sums sums, LLVMValueRef memory);

/* Emits the rows of a panel that has `columns` columns, calling tj_emit_epilogue for each. */
typedef void tj_rows_function(tj_emitter *e, void *context, int64_t columns);
/* Calls `rows` for whole panels, and again for a last one that is short. */
void tj_emit_panel(tj_emitter *e, LLVMValueRef panel, tj_rows_function *rows, void *context);

typedef struct tj_spot {
    LLVMValueRef batch, row, panel;
} tj_spot;

/* How many of `rows` neighbouring rows a box may hold. */
int64_t tj_rows_in_box(const tj_emitter *e, int64_t rows);
/* The kernel's expression on `rows` rows of a panel, `together` of them to a box. */
void tj_emit_epilogue(tj_emitter *e, tj_spot spot, int64_t rows, int64_t together, int64_t columns,
                      tj_sums sums);

#endif
