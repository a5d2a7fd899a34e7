#include "lib/pool.h"
#include "ir/base.h"
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* An idle worker watches for work this long, which bridges the gaps between kernels, and then sleeps. */
constexpr int WATCH_NS = 200 * 1000;
constexpr int SPINS_PER_YIELD = 256;
constexpr int CACHE_LINE = 128;
/* Each visit to another thread's share moves cache lines between cores, which can take longer than a few
 * pieces do. So a thread takes its last pieces at once, and gives the others a moment to finish before it
 * helps them. */
constexpr int FEW_PIECES = 32;
constexpr int PATIENCE_NS = 3000;

/* One thread's share of a loop. The same thread gets the same part of each loop, where its cache is warm. */
typedef struct share {
    /* The pieces left, packed. The job below holds still while any piece is unfinished. */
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
    alignas(CACHE_LINE) _Atomic int64_t done; /* pieces, of all loops so far */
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

/* Pieces `first` to `end` - 1 of a loop, each a grain of tasks. */
typedef struct pieces {
    int64_t first, end;
} pieces;

/* In one word, so that they can be swapped atomically. */
static uint64_t pack(pieces p)
{
    return (uint64_t)p.first << 32 | (uint64_t)p.end;
}

static pieces unpack(uint64_t word)
{
    return (pieces){(int64_t)(word >> 32), (uint32_t)word};
}

static bool has_pieces(uint64_t word)
{
    return unpack(word).first < unpack(word).end;
}

/* Half of what is left: the owner's from the front, and all of it once that is little; others' from the back.
 */
static pieces take(pieces *left, bool own)
{
    int64_t count = left->end - left->first;
    int64_t taken = own && count <= FEW_PIECES ? count : (count + 1) / 2;
    if (own) {
        left->first += taken;
        return (pieces){left->first - taken, left->first};
    }
    left->end -= taken;
    return (pieces){left->end, left->end + taken};
}

/* Works on a share until none of it is left, and returns how many pieces this thread did. */
static int64_t drain(share *s, int thread, bool own)
{
    int64_t done = 0;
    for (uint64_t word = atomic_load(&s->left); has_pieces(word); word = atomic_load(&s->left)) {
        pieces left = unpack(word);
        pieces mine = take(&left, own);
        if (!atomic_compare_exchange_weak(&s->left, &word, pack(left)))
            continue;
        s->function(s->job, thread, mine.first * s->grain, tj_min(mine.end * s->grain, s->count));
        done += mine.end - mine.first;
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
    return nullptr;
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
        if (sem_init(&s->wake, 0, 0) != 0 || pthread_create(&s->thread, nullptr, work, s) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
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
            pthread_join(pool->shares[i].thread, nullptr);
    }
    free(pool);
}

/* The caller's part once its own share is done: until `done` reaches `goal`, it waits, helps, and waits. */
static void finish(tj_pool *pool, int64_t goal)
{
    unsigned spins = 0;
    for (int64_t until = tj_now_ns() + PATIENCE_NS; atomic_load(&pool->done) != goal && tj_now_ns() < until;)
        spin(&spins);
    if (atomic_load(&pool->done) != goal)
        help_others(pool, 0);
    while (atomic_load(&pool->done) != goal)
        spin(&spins);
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
        pieces part = {tj_ceil_div(total * i, pool->threads), tj_ceil_div(total * (i + 1), pool->threads)};
        atomic_store(&s->left, pack(part));
        if (i > 0 && i <= pool->started && has_pieces(atomic_load(&s->left)))
            wake(s);
    }
    work_on(pool, 0, 0);
    finish(pool, goal);
}
