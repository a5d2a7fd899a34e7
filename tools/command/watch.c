#include "watch.h"
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr double grace_seconds = 0.5;
static const char *const timed_out = "timed out; see --timeout";

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* Cancels the work that is due. Returns the reason if the whole process should end. */
static const char *cancel_due(watch *self)
{
    const char *fatal = self->interrupted ? "interrupted" : nullptr;
    for (watched *work = self->first; work; work = work->next) {
        if (!self->interrupted && (self->timeout == 0 || seconds_now() < work->deadline))
            continue;
        work->verdict = self->interrupted ? fatal : timed_out;
        if (work->context)
            tj_context_cancel(work->context);
        if (self->timeout_is_fatal)
            fatal = work->verdict;
    }
    return fatal;
}

static void *keep_watch(void *argument)
{
    watch *self = argument;
    const sigset_t signals = stop_signals();
    const struct timespec tick = {.tv_nsec = 20000000};
    double last_calm = seconds_now();
    for (bool stopping = false, ticking = self->timeout > 0; !stopping;) {
        bool signalled = sigtimedwait(&signals, nullptr, ticking ? &tick : nullptr) > 0;
        pthread_mutex_lock(&self->lock);
        stopping = self->stopping;
        self->interrupted |= signalled;
        const char *fatal = stopping ? nullptr : cancel_due(self);
        if (!fatal || !ticking)
            last_calm = seconds_now();
        if (fatal && seconds_now() > last_calm + grace_seconds)
            _exit(FAIL(stderr, "tosa-jit", "%s", fatal));
        ticking |= signalled;
        pthread_mutex_unlock(&self->lock);
    }
    return nullptr;
}

tj_status watch_start(watch *self, double timeout, bool timeout_is_fatal)
{
    *self =
        (watch){.lock = PTHREAD_MUTEX_INITIALIZER, .timeout = timeout, .timeout_is_fatal = timeout_is_fatal};
    const sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    int error = pthread_create(&self->thread, nullptr, keep_watch, self);
    return error ? FAIL(stderr, "tosa-jit", "cannot start a thread: %s", strerror(error)) : TJ_OK;
}

void watch_stop(watch *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_kill(self->thread, SIGINT);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, nullptr);
    const sigset_t signals = stop_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

bool watch_interrupted(watch *self)
{
    pthread_mutex_lock(&self->lock);
    bool interrupted = self->interrupted;
    pthread_mutex_unlock(&self->lock);
    return interrupted;
}

void watched_begin(watched *work, watch *self)
{
    pthread_mutex_lock(&self->lock);
    *work = (watched){.watch = self, .next = self->first, .deadline = seconds_now() + self->timeout};
    self->first = work;
    pthread_mutex_unlock(&self->lock);
}

void watched_runs(watched *work, tj_context *context)
{
    pthread_mutex_lock(&work->watch->lock);
    work->context = context;
    if (work->verdict)
        tj_context_cancel(context);
    pthread_mutex_unlock(&work->watch->lock);
}

const char *watched_verdict(watched *work)
{
    pthread_mutex_lock(&work->watch->lock);
    const char *verdict = work->verdict;
    pthread_mutex_unlock(&work->watch->lock);
    return verdict;
}

void watched_end(watched *work)
{
    pthread_mutex_lock(&work->watch->lock);
    watched **link = &work->watch->first;
    while (*link != work)
        link = &(*link)->next;
    *link = work->next;
    pthread_mutex_unlock(&work->watch->lock);
}
