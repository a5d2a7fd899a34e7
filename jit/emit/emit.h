/* A thin layer over LLVM's builder, so that emitting a loop reads like the loop.
 *
 * A value is a scalar, or a vector of two or more lanes; helpers spread a scalar where a vector is needed.
 * Helpers whose names start with v_ work on values, and a name that ends in _k takes a plain number.
 * C leaves the order of arguments open, so at most one argument of a call may emit anything. */
#ifndef TJ_JIT_EMIT_EMIT_H
#define TJ_JIT_EMIT_EMIT_H

#include "ir/kernel/kernel.h"
#include "jit/llvm.h"
#include "jit/target.h"

/* The most elements that one value of an expression holds. */
constexpr int TJ_MAX_LANES = 512;

typedef struct tj_emitter {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    const tj_target *target;
    const tj_machine *machine;

    /* The kernel being emitted. */
    const tj_step *step;
    const tj_kernel *kernel;
    bool hot; /* its run time is worth more code */
    tj_arena arena;
    LLVMValueRef function;
    LLVMValueRef begin, end, worker; /* its parameters (jit/abi.h) */
    LLVMValueRef *pointers;          /* its arguments */
    int64_t tasks, scratch_bytes;
} tj_emitter;

/* Emits e->step as a tj_kernel_function, and sets e->tasks and e->scratch_bytes. */
void tj_emit_kernel(tj_emitter *e, const char *symbol);
/* The body of each kind of kernel. */
void tj_emit_map(tj_emitter *e);
void tj_emit_direct(tj_emitter *e);
void tj_emit_winograd(tj_emitter *e);
void tj_emit_border(tj_emitter *e, const tj_store *store);

/* ---- Types and constants ---- */

LLVMTypeRef v_type(tj_emitter *e, tj_type type, int lanes);
/* Of `like`'s width. */
LLVMTypeRef v_type_like(tj_emitter *e, tj_type type, LLVMValueRef like);
int v_lanes(LLVMValueRef value);
LLVMValueRef v_const(tj_emitter *e, tj_type type, tj_scalar value);
LLVMValueRef v_index(tj_emitter *e, int64_t value);
/* An integer of `like`'s type and width. */
LLVMValueRef v_like(LLVMValueRef like, int64_t value);
LLVMValueRef v_ints(tj_emitter *e, tj_type type, const int64_t *values, int lanes);

/* ---- Index arithmetic, on values that are never negative until they are scaled ---- */

LLVMValueRef v_plus(tj_emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef v_plus_k(tj_emitter *e, LLVMValueRef a, int64_t b);
LLVMValueRef v_times(tj_emitter *e, LLVMValueRef a, int64_t b);
LLVMValueRef v_quotient(tj_emitter *e, LLVMValueRef a, int64_t b);
LLVMValueRef v_remainder(tj_emitter *e, LLVMValueRef a, int64_t b);
LLVMValueRef v_at_most(tj_emitter *e, LLVMValueRef a, int64_t b);
/* The next digit of `*index`, which loses it. */
LLVMValueRef v_digit(tj_emitter *e, LLVMValueRef *index, int64_t size);
/* Where piece `piece` starts when `size` is cut into pieces of `extent`. The last overlaps the one before
 * it instead of being short, so no loop has a tail; storing an element twice does no harm. */
LLVMValueRef v_piece(tj_emitter *e, LLVMValueRef piece, int64_t extent, int64_t size);
/* layout(index), less the layout's own offset. */
LLVMValueRef v_offset(tj_emitter *e, const tj_layout *layout, LLVMValueRef index);

/* ---- Memory ---- */

LLVMValueRef v_at(tj_emitter *e, tj_type type, LLVMValueRef pointer, LLVMValueRef offset);
LLVMValueRef v_at_k(tj_emitter *e, tj_type type, LLVMValueRef pointer, int64_t offset);
/* The address of buffer[offset], from the kernel's arguments. */
LLVMValueRef v_address(tj_emitter *e, const tj_buffer *buffer, int64_t offset);
LLVMValueRef v_load(tj_emitter *e, tj_type type, int lanes, LLVMValueRef pointer);
/* A load of memory that the kernel does not write, which LLVM may therefore share and hoist. */
LLVMValueRef v_read(tj_emitter *e, tj_type type, int lanes, LLVMValueRef pointer);
void v_store(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointer);
LLVMValueRef v_gather(tj_emitter *e, tj_type type, LLVMValueRef pointers);
/* Only the lanes that `mask` picks. */
void v_store_some(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointer, LLVMValueRef mask);
/* Later lanes win. */
void v_scatter(tj_emitter *e, LLVMValueRef value, LLVMValueRef pointers);
/* Reserves some of the thread's scratch memory. */
LLVMValueRef v_scratch(tj_emitter *e, int64_t bytes, const char *name);

/* Calls an intrinsic, bit-casting the arguments to what it declares. */
LLVMValueRef v_call(tj_emitter *e, const char *name, LLVMTypeRef *overloads, size_t overload_count,
                    LLVMValueRef *arguments, unsigned count);
/* Names an instruction that has no name yet, for the sake of dumps. */
LLVMValueRef v_named(LLVMValueRef value, const char *name);

/* ---- Lanes (lanes.c) ---- */

int v_lane_bytes(LLVMValueRef value);
LLVMValueRef v_spread(tj_emitter *e, LLVMValueRef value, int lanes);
/* Lane i of the result is lane picks[i] of `value`. */
LLVMValueRef v_pick(tj_emitter *e, LLVMValueRef value, const int64_t *picks, int lanes);
/* The same from two whole registers into one, in a way that LLVM does not merge with other shuffles. */
LLVMValueRef v_permute(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, const int64_t *picks);
/* The same by indices that are known only at run time. It needs AVX-512, and for bytes VBMI. */
LLVMValueRef v_permute_by(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef indices);
/* Lanes first, first + step, ...; those past the end repeat the last. */
LLVMValueRef v_slice(tj_emitter *e, LLVMValueRef value, int first, int step, int lanes);
/* With any further lanes that make a power of two.  */
LLVMValueRef v_padded(tj_emitter *e, LLVMValueRef value);
/* Parts of equal width, end to end. */
LLVMValueRef v_concat(tj_emitter *e, LLVMValueRef *parts, int count);
/* Applies an operation that exists only for whole registers of `width` lanes to operands of any one width. */
typedef LLVMValueRef tj_register_function(tj_emitter *e, LLVMValueRef *operands, const void *context);
LLVMValueRef v_by_register(tj_emitter *e, LLVMValueRef *operands, int count, int width,
                           tj_register_function *apply, const void *context);
/* The same bits as lanes of another type. */
LLVMValueRef v_recast(tj_emitter *e, LLVMValueRef value, tj_type type);

/* ---- Control (control.c) ---- */

/* A variable is a stack slot, which mem2reg turns into phis. */
typedef struct tj_var {
    LLVMValueRef slot;
    LLVMTypeRef type;
    int lanes;
} tj_var;

tj_var tj_var_new(tj_emitter *e, LLVMValueRef value, const char *name);
LLVMValueRef tj_var_get(tj_emitter *e, tj_var var);
void tj_var_set(tj_emitter *e, tj_var var, LLVMValueRef value);

typedef struct tj_loop {
    LLVMValueRef index, end;
    LLVMBasicBlockRef head; /* null if it runs once */
    const char *name;
    bool open;
} tj_loop;

tj_loop tj_loop_begin(tj_emitter *e, const char *name, LLVMValueRef first, LLVMValueRef end);
void tj_loop_end(tj_emitter *e, tj_loop *loop);

/* The body runs once in C and lands inside an IR loop, which must not be empty. Never break or return from
 * it. */
#define TJ_FOR_RANGE(e, i, first, end) \
    for (tj_loop i = tj_loop_begin(e, #i, first, end); (i).open; tj_loop_end(e, &(i)))
#define TJ_FOR(e, i, count) TJ_FOR_RANGE(e, i, v_index(e, 0), v_index(e, count))

LLVMBasicBlockRef tj_if_begin(tj_emitter *e, const char *name, LLVMValueRef condition, bool rare);
LLVMBasicBlockRef tj_if_end(tj_emitter *e, LLVMBasicBlockRef after);

#define TJ_BRANCH(e, name, condition, rare)                                                     \
    for (LLVMBasicBlockRef after_##name = tj_if_begin(e, #name, condition, rare); after_##name; \
         after_##name = tj_if_end(e, after_##name))
#define TJ_IF(e, name, condition) TJ_BRANCH(e, name, condition, false)
#define TJ_IF_RARELY(e, name, condition) TJ_BRANCH(e, name, condition, true)

LLVMValueRef v_compare(tj_emitter *e, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b);
/* Whether any lane is true. */
LLVMValueRef v_any(tj_emitter *e, LLVMValueRef lanes);
LLVMValueRef v_any_not_finite(tj_emitter *e, LLVMValueRef floats);

/* ---- Primitives (prims.c, dot.c, narrow.c, table.c) ---- */

/* An arithmetic node, given its operands at one width. */
LLVMValueRef tj_emit_prim(tj_emitter *e, const tj_node *node, LLVMValueRef *operands);
LLVMValueRef v_binary(tj_emitter *e, tj_prim prim, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef v_mul_add(tj_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
/* sum + a . b, lane by lane, for groups of `operand` as in tj_contraction. */
LLVMValueRef v_dot(tj_emitter *e, tj_type operand, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b);
/* The SCALE_DOWN primitive. */
LLVMValueRef v_scale_down(tj_emitter *e, LLVMValueRef *operands);
/* Each word as the high half of an int32. */
LLVMValueRef v_raised(tj_emitter *e, LLVMValueRef words);
/* Looks bytes up in a table of 256 with shuffles; null if the CPU has none for it. */
LLVMValueRef v_byte_table(tj_emitter *e, LLVMValueRef table, LLVMValueRef indices);
/* The same for a LOOKUP of two neighbours in a table of 513 words; null too if `node` is any other. */
LLVMValueRef v_word_pairs(tj_emitter *e, const tj_node *node, LLVMValueRef indices);

#endif
