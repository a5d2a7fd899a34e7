/* Ends work on Ctrl-C, on SIGTERM and when --timeout passes. */
#ifndef COMMAND_WATCH_H
#define COMMAND_WATCH_H

#include "text.h"
#include <pthread.h>

/* A thread that waits for signals and deadlines. It cancels a run that is under way; if the work does not
 * end soon after (compiling cannot be cancelled) it ends the process. */
typedef struct watch {
    pthread_t thread;
    pthread_mutex_t lock; /* holding it also keeps the watch from ending the process */
    struct watched *first;
    double timeout;
    bool timeout_is_fatal; /* otherwise one piece of work fails, and the rest goes on */
    bool interrupted, stopping;
} watch;

/* One piece of work, with a deadline of its own. */
typedef struct watched {
    watch *watch;
    struct watched *next;
    tj_context *context;
    double deadline;
    const char *verdict; /* why it was cancelled, or null */
} watched;

double seconds_now(void);

/* Call before any other thread starts, so that all of them leave the signals to this one. */
tj_status watch_start(watch *self, double timeout, bool timeout_is_fatal);
void watch_stop(watch *self);
bool watch_interrupted(watch *self);

void watched_begin(watched *work, watch *self);
/* `context` is the one to cancel, and must live until watched_end. */
void watched_runs(watched *work, tj_context *context);
const char *watched_verdict(watched *work);
void watched_end(watched *work);

#endif
