/* How generated kernels are called. They hold no addresses, so the same code serves any context. */
#ifndef TJ_JIT_ABI_H
#define TJ_JIT_ABI_H

#include <stdint.h>

/* A fault's order is its operator's rank above this many bits of element index. */
constexpr int TJ_ELEMENT_BITS = 48;

/* One thread's state; its scratch memory follows. */
typedef struct tj_worker {
    int64_t order;     /* of the lowest fault so far, or INT64_MAX */
    int64_t check;     /* which of the kernel's it was */
    int64_t values[2]; /* integers, or the bits of doubles */
    int64_t memo;      /* -1 before a thread's first call of each step; then the kernel's to use */
    int64_t epoch;     /* the caller's, to know when that is */
    int64_t unused[2];
} tj_worker;

/* Does tasks `begin` to `end` - 1, at least one. Tasks may run in any order, or at once. */
typedef void tj_kernel_function(void *const *arguments, int64_t begin, int64_t end, tj_worker *worker);

#endif
