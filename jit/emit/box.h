/* A box is a few neighbouring elements of a kernel's index, one for each lane of a vector. Every kind of
 * kernel cuts its index into boxes, and has its expression emitted for one of them. */
#ifndef TJ_JIT_EMIT_BOX_H
#define TJ_JIT_EMIT_BOX_H

#include "jit/emit/emit.h"

/* The digits index / step % size, of which the box covers `extent` from first + plus on. */
typedef struct tj_axis {
    int64_t step, size, extent;
    LLVMValueRef first;
    int64_t plus;  /* kept apart, so that unrolled boxes visibly share their loads */
    int64_t ahead; /* the digits that unrolled boxes after this one cover */
} tj_axis;

/* Axes and lanes run from the outermost to the innermost. */
typedef struct tj_box {
    int rank;
    tj_axis axes[TJ_MAX_MODES];
} tj_box;

int tj_box_lanes(const tj_box *box);
/* The kernel's index in a lane, or in a vector of lanes. */
LLVMValueRef tj_box_index(tj_emitter *e, const tj_box *box, LLVMValueRef lane);

/* Of the element in the first lane. */
LLVMValueRef tj_box_address(tj_emitter *e, const tj_box *box, const tj_buffer *buffer,
                            const tj_layout *layout);
/* These give a scalar where all lanes agree. `extra` is a further offset, or null. */
LLVMValueRef tj_box_offsets(tj_emitter *e, const tj_box *box, const tj_layout *layout);
LLVMValueRef tj_box_overshoot(tj_emitter *e, const tj_box *box, const tj_node *node);
LLVMValueRef tj_box_load(tj_emitter *e, const tj_box *box, const tj_node *node, LLVMValueRef extra);
void tj_box_store(tj_emitter *e, const tj_box *box, const tj_store *store, LLVMValueRef value,
                  LLVMValueRef extra);

/* The values of a kernel's nodes in one box, each emitted when it is first wanted. */
typedef struct tj_frame {
    const tj_box *box;
    LLVMValueRef *values; /* by node id */
    LLVMValueRef fresh;   /* the lanes that no earlier box has covered, or null for all */
    /* Gives the nodes that only the kernel's own loops know, and null for the rest. */
    LLVMValueRef (*supply)(tj_emitter *e, struct tj_frame *frame, const tj_node *node);
    void *owner;
} tj_frame;

tj_frame tj_frame_new(tj_emitter *e, const tj_box *box);
LLVMValueRef tj_frame_value(tj_emitter *e, tj_frame *frame, const tj_node *node);
void tj_frame_check(tj_emitter *e, tj_frame *frame, const tj_check *check);
void tj_frame_store(tj_emitter *e, tj_frame *frame, const tj_store *store);
/* All of the kernel's checks and stores. */
void tj_frame_finish(tj_emitter *e, tj_frame *frame);

/* A node, with those that lead up to it, by a short sequence that the target has for them; or null. */
LLVMValueRef tj_emit_idiom(tj_emitter *e, tj_frame *frame, const tj_node *node);

/* A map's axes, along each of which its layouts are linear wherever they can be. Every extent is 1. */
void tj_cut_axes(const tj_kernel *kernel, tj_box *box);
/* Sets the extents. It may also split an axis, and move a part of it inside the others. */
void tj_choose_extents(tj_emitter *e, tj_box *box);
bool tj_is_reduced(const tj_kernel *kernel, const tj_axis *axis);
/* Whether a node gives one value for a whole row. */
bool tj_folds(const tj_node *node);
/* The body of a map that reduces, at a box whose other axes have been placed. */
void tj_emit_reductions(tj_emitter *e, tj_box *box);

#endif
