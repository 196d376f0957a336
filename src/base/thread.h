#ifndef JUDDER_BASE_THREAD_H
#define JUDDER_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Starts a thread that takes none of the host program's signals. Returns what pthread_create() did. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

#endif
