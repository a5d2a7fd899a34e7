/* Reporting failures. */
#ifndef TJ_IR_DIAG_H
#define TJ_IR_DIAG_H

#include "ir/arena.h"

/* Which operator a message is about. Compiled programs keep these after their graph is gone. */
typedef struct tj_origin {
    int64_t index;     /* in its block, as the file lists them */
    const char *name;  /* as the file spells it, whatever it was upgraded to */
    const char *block; /* null in the main block */
    const char *tensor, *location;
} tj_origin;

/* Adds a message and returns `status`. `origin` and `rule` may be null. The line reads
 *     operator 2 (CONV3D -> result-0): <text> [Rule]
 * with control characters escaped, so that names from a file are safe to print. */
TJ_PRINTF(5)
tj_status tj_report(tj_diag *diag, tj_status status, const tj_origin *origin, const char *rule,
                    const char *format, ...);
tj_status tj_vreport(tj_diag *diag, tj_status status, const tj_origin *origin, const char *rule,
                     const char *format, va_list arguments);

/* The usual failure that no operator is to blame for. Its value is visible to static analysis. */
#define tj_cannot_run(diag, ...) \
    (tj_report(diag, TJ_CANNOT_RUN, nullptr, nullptr, __VA_ARGS__), TJ_CANNOT_RUN)

/* A copy of `text` with control characters and malformed UTF-8 written as \xNN. */
const char *tj_printable(tj_arena *arena, const char *text);

/* `text` itself, or if it is longer than `most` bytes, its two ends with "..." between them. */
const char *tj_abridged(tj_arena *arena, const char *text, size_t most);

#endif
