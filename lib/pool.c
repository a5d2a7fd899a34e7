#include "lib/pool.h"
#include "ir/base.h"
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* An idle worker watches for work this long, which bridges the gaps between kernels, and then sleeps. */
enum { WATCH_NS = 200 * 1000, SPINS_PER_YIELD = 256, CACHE_LINE = 128 };
/* Each visit to another thread's share moves cache lines between cores, which can take longer than a few
 * pieces do. So a thread takes its last pieces at once, and gives the others a moment to finish before it
 * helps them. */
enum { FEW_PIECES = 32, PATIENCE_NS = 3000 };

/* One thread's share of a loop. The same thread gets the same part of each loop, where its cache is warm. */
typedef struct share {
    /* The pieces left, first << 32 | end. The job below holds still while any piece is unfinished. */
    alignas(CACHE_LINE) _Atomic uint64_t left;
    tj_pool_function *function;
    int64_t count;
    int32_t grain;
    atomic_bool asleep;
    alignas(int64_t) char job[TJ_MAX_JOB];

    alignas(CACHE_LINE) sem_t wake;
    tj_pool *pool;
    pthread_t thread;
} share;

struct tj_pool {
    alignas(CACHE_LINE) _Atomic int64_t done;
    alignas(CACHE_LINE) atomic_bool closing;
    int threads, started;
    pid_t process; /* that the workers belong to */
    share shares[];
};

int tj_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static uint64_t pieces(uint64_t first, uint64_t end)
{
    return first << 32 | end;
}

static bool has_pieces(uint64_t left)
{
    return left >> 32 < (uint32_t)left;
}

/* Does all that is left of a share, by halves until little is: its owner from the front, others from the
 * back. */
static int64_t drain(share *s, int thread, bool own)
{
    int64_t done = 0;
    for (uint64_t left = atomic_load(&s->left); has_pieces(left); left = atomic_load(&s->left)) {
        uint64_t first = left >> 32, end = (uint32_t)left,
                 taken = own && end - first <= FEW_PIECES ? end - first : (end - first + 1) / 2;
        if (!atomic_compare_exchange_weak(&s->left, &left,
                                          own ? pieces(first + taken, end) : pieces(first, end - taken)))
            continue;
        int64_t begin = (int64_t)(own ? first : end - taken) * s->grain;
        s->function(s->job, thread, begin, tj_min(begin + (int64_t)taken * s->grain, s->count));
        done += (int64_t)taken;
    }
    return done;
}

static void work_on(tj_pool *pool, int thread, int owner)
{
    int64_t done = drain(&pool->shares[owner], thread, owner == thread);
    if (done)
        atomic_fetch_add(&pool->done, done);
}

static void help_others(tj_pool *pool, int thread)
{
    for (int i = 1; i < pool->threads; i++)
        work_on(pool, thread, (thread + i) % pool->threads);
}

/* Returns true now and then, after letting any other thread that wants this core have it. */
static bool spin(unsigned *spins)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
    return ++*spins % SPINS_PER_YIELD == 0 && sched_yield() == 0;
}

int64_t tj_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_wanted(share *s)
{
    return has_pieces(atomic_load(&s->left)) || atomic_load(&s->pool->closing);
}

static void await_work(share *s)
{
    int64_t deadline = 0;
    for (unsigned spins = 0; !is_wanted(s);) {
        if (!spin(&spins))
            continue;
        deadline = deadline ? deadline : tj_now_ns() + WATCH_NS;
        if (tj_now_ns() < deadline)
            continue;
        atomic_store(&s->asleep, true);
        if (!is_wanted(s))
            sem_wait(&s->wake);
        atomic_store(&s->asleep, false);
        deadline = 0;
    }
}

static void wake(share *s)
{
    if (atomic_load(&s->asleep) && atomic_exchange(&s->asleep, false))
        sem_post(&s->wake);
}

static void *work(void *argument)
{
    share *s = argument;
    int thread = (int)(s - s->pool->shares);
    while (!atomic_load(&s->pool->closing)) {
        work_on(s->pool, thread, thread);
        unsigned spins = 0;
        for (int64_t until = tj_now_ns() + PATIENCE_NS; !is_wanted(s) && tj_now_ns() < until;)
            spin(&spins);
        if (!is_wanted(s))
            help_others(s->pool, thread);
        await_work(s);
    }
    return NULL;
}

/* Workers take no signals: those are for the application's own threads. */
static void start_workers(tj_pool *pool)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool->process = getpid();
    for (pool->started = 0; pool->started + 1 < pool->threads; pool->started++) {
        share *s = &pool->shares[pool->started + 1];
        s->pool = pool;
        if (sem_init(&s->wake, 0, 0) != 0 || pthread_create(&s->thread, NULL, work, s) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

tj_pool *tj_pool_new(int threads)
{
    size_t size = sizeof(tj_pool) + (size_t)threads * sizeof(share);
    tj_pool *pool = aligned_alloc(CACHE_LINE, size);
    if (pool) {
        memset(pool, 0, size);
        pool->threads = threads;
    }
    return pool;
}

void tj_pool_free(tj_pool *pool)
{
    if (pool && pool->started && pool->process == getpid()) {
        atomic_store(&pool->closing, true);
        for (int i = 1; i <= pool->started; i++)
            wake(&pool->shares[i]);
        for (int i = 1; i <= pool->started; i++)
            pthread_join(pool->shares[i].thread, NULL);
    }
    free(pool);
}

void tj_pool_for(tj_pool *pool, int64_t count, int64_t grain, tj_pool_function *function, const void *job,
                 size_t job_size)
{
    assert(job_size <= TJ_MAX_JOB);
    if (pool->threads == 1 || count <= grain) {
        function(job, 0, 0, count);
        return;
    }
    if (pool->process != getpid())
        start_workers(pool);
    grain = tj_clamp(grain, count / INT32_MAX + 1, INT32_MAX);
    int64_t total = tj_ceil_div(count, grain), goal = atomic_load(&pool->done) + total;
    for (int i = pool->threads - 1; i >= 0; i--) {
        share *s = &pool->shares[i];
        s->function = function;
        memcpy(s->job, job, job_size);
        s->count = count;
        s->grain = (int32_t)grain;
        atomic_store(&s->left, pieces((uint64_t)tj_ceil_div(total * i, pool->threads),
                                      (uint64_t)tj_ceil_div(total * (i + 1), pool->threads)));
        if (i > 0 && i <= pool->started && has_pieces(atomic_load(&s->left)))
            wake(s);
    }
    work_on(pool, 0, 0);
    unsigned spins = 0;
    for (int64_t until = tj_now_ns() + PATIENCE_NS; atomic_load(&pool->done) != goal && tj_now_ns() < until;)
        spin(&spins);
    if (atomic_load(&pool->done) != goal)
        help_others(pool, 0);
    while (atomic_load(&pool->done) != goal)
        spin(&spins);
}
