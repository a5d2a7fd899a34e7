/* Small helpers that every folder uses. */
#ifndef TJ_IR_BASE_H
#define TJ_IR_BASE_H

#include "tosa_jit.h"

#define TJ_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TJ_PRINTF(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

/* Returns from the calling function unless `call` gives TJ_OK. */
#define TJ_TRY(call)                      \
    do {                                  \
        tj_status tj_try_status = (call); \
        if (tj_try_status != TJ_OK)       \
            return tj_try_status;         \
    } while (0)

static inline int64_t tj_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tj_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t tj_clamp(int64_t value, int64_t low, int64_t high)
{
    return tj_min(tj_max(value, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t tj_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t tj_round_up(int64_t a, int64_t multiple)
{
    return tj_ceil_div(a, multiple) * multiple;
}

/* The nearest powers of two: `value` itself if it is one. */
static inline int tj_power_below(int64_t value)
{
    return 1 << (63 - __builtin_clzll((uint64_t)tj_min(value, 1 << 30)));
}

static inline int tj_power_above(int64_t value)
{
    return tj_power_below(2 * value - 1);
}

#endif
