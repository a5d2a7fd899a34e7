/* A parallel loop. The caller works too and waits only for tasks that have been started, so progress never
 * needs a particular thread: a busy machine, or a child of fork(), is slower but never stuck. */
#ifndef TJ_LIB_POOL_H
#define TJ_LIB_POOL_H

#include <stddef.h>
#include <stdint.h>

typedef struct tj_pool tj_pool;

/* Does tasks `begin` to `end` - 1. `thread` is below the pool's count; the caller's is 0. */
typedef void tj_pool_function(const void *job, int thread, int64_t begin, int64_t end);

/* The cores that this process may use. */
int tj_core_count(void);
/* A monotonic clock. */
int64_t tj_now_ns(void);

/* null if memory is short. Threads start when they are first needed. */
tj_pool *tj_pool_new(int threads);
void tj_pool_free(tj_pool *pool);

/* A job is copied beside each thread's tasks, so that one cache line tells it everything. */
constexpr int TJ_MAX_JOB = 32;

/* Hands out at least `grain` tasks at a time. One thread at a time may call it. */
void tj_pool_for(tj_pool *pool, int64_t count, int64_t grain, tj_pool_function *function, const void *job,
                 size_t job_size);

#endif
