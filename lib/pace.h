/* Whether threads speed up a small graph depends on how far apart their cores are and on what else is
 * running, and both change. So a context tries a few runs each way now and then, and keeps the faster.
 * Results are the same either way. */
#ifndef TJ_LIB_PACE_H
#define TJ_LIB_PACE_H

#include <stdint.h>

/* All zero begins with one thread. */
typedef struct tj_pace {
    bool eager; /* small kernels are shared out in this run */
    unsigned runs;
    int64_t start, spent[2]; /* by `eager` */
} tj_pace;

void tj_pace_begin(tj_pace *pace);
void tj_pace_end(tj_pace *pace);

#endif
