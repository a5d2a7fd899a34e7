/* What DEPTHWISE_CONV2D and the pools share: a map in which each output folds a window of its own channel.
 * A small window is written out tap by tap; a large one is a reduction. */
#ifndef TJ_IR_LOWER_WINDOW_H
#define TJ_IR_LOWER_WINDOW_H

#include "ir/lower/sliding.h"

/* The most taps that are written out. */
constexpr int TJ_MAX_WRITTEN_OUT = 64;

/* A kernel over [windows, taps, channels, copies], without the taps if they are written out. */
typedef struct tj_window_map {
    tj_expr x;
    const tj_window *window;
    const tj_form *form;
    int64_t copies; /* the outputs that each channel has */

    bool in_place;     /* taps are read from `input`, and not from `padded` */
    tj_view input;     /* as the operator has it */
    tj_windows padded; /* a copy in the right form */

    int64_t written;      /* taps written out, or 1 */
    int64_t reduced;      /* taps reduced, or 1 */
    bool ignores_repeats; /* the caller may set this: the nearest element will do in place of padding */
} tj_window_map;

/* Begins a kernel that slides `window` over l->op's first input, which it sees in `form`. */
tj_window_map tj_begin_windows(tj_lowering *l, const tj_window *window, const tj_form *form, int64_t copies);
/* One of the taps that are written out, counted row by row. If they are reduced, tap 0 stands for all. */
tj_node *tj_input_tap(tj_window_map *map, int64_t tap);
/* The same from a dense tensor of [taps, channels, copies]. */
tj_node *tj_weight_tap(tj_window_map *map, tj_view weights, int64_t tap);
/* Once the taps are folded: from here on the kernel's operator runs over outputs alone. */
void tj_end_windows(tj_window_map *map);

/* Whether converting an element again in each window that covers it costs more than a pass over the input. */
bool tj_is_dear_to_convert(const tj_window *window, tj_type from, tj_type to);

#endif
