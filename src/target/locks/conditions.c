/* Wraps condition variables. A wait for one releases a mutex, and may have to wait to take it again. */
#include "target/locks/relocks.h"

#include <errno.h>
#include <threads.h>

enum {
    USES_MONOTONIC_CLOCK = 2, /* a bit of glibc's condition variables */
    MICROSECOND_NS = 1000,
};

static clockid_t clock_of(const pthread_cond_t *condition)
{
    return __atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED) & USES_MONOTONIC_CLOCK
               ? CLOCK_MONOTONIC
               : CLOCK_REALTIME;
}

static struct sleeper begin_sleep(const void *condition, void *mutex, clockid_t clock,
                                  const struct timespec *until, struct caller caller)
{
    if (*waiters_of(mutex) && relocks_note_release(mutex))
        judder_hooks_lock_event(WIRE_LOCK_RELEASE, (struct wire_lock){.address = (uintptr_t)mutex}, caller);
    return relocks_enter(condition, mutex, clock, until);
}

static void end_sleep(const struct sleeper *sleeper, bool has_timed_out, struct caller caller)
{
    int64_t waited_us = relocks_leave(sleeper, has_timed_out) / MICROSECOND_NS;
    struct wire_lock lock = {(uintptr_t)sleeper->mutex, .kind = WIRE_MUTEX,
                             .waited_us = waited_us < UINT32_MAX ? (uint32_t)waited_us : UINT32_MAX};
    if (waited_us > 0)
        judder_hooks_lock_event(WIRE_LOCK_WAIT, lock, caller);
}

static void cancel_sleep(void *sleeper)
{
    relocks_leave(sleeper, false);
}

#define SLEEP(call, clock, until, timed_out)                                      \
    struct sleeper sleeper = begin_sleep(condition, mutex, clock, until, CALLER); \
    int rc;                                                                       \
    pthread_cleanup_push(cancel_sleep, &sleeper);                                 \
    rc = call;                                                                    \
    pthread_cleanup_pop(false);                                                   \
    end_sleep(&sleeper, rc == (timed_out), CALLER);                               \
    return rc

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    SLEEP(NEXT(pthread_cond_wait)(condition, mutex), CLOCK_REALTIME, NULL, ETIMEDOUT);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *until)
{
    SLEEP(NEXT(pthread_cond_timedwait)(condition, mutex, until), clock_of(condition), until, ETIMEDOUT);
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                    const struct timespec *until)
{
    SLEEP(NEXT(pthread_cond_clockwait)(condition, mutex, clock, until), clock, until, ETIMEDOUT);
}

EXPORTED int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    SLEEP(NEXT(cnd_wait)(condition, mutex), CLOCK_REALTIME, NULL, thrd_timedout);
}

EXPORTED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
    SLEEP(NEXT(cnd_timedwait)(condition, mutex, until), CLOCK_REALTIME, until, thrd_timedout);
}

#define WRAP_SIGNAL(function, parameter, is_for_all)              \
    EXPORTED int function(parameter)                              \
    {                                                             \
        relocks_note_signal((const void *)condition, is_for_all); \
        return NEXT(function)(condition);                         \
    }

WRAP_SIGNAL(pthread_cond_signal, pthread_cond_t *condition, false)
WRAP_SIGNAL(pthread_cond_broadcast, pthread_cond_t *condition, true)
WRAP_SIGNAL(cnd_signal, cnd_t *condition, false)
WRAP_SIGNAL(cnd_broadcast, cnd_t *condition, true)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#ifdef __x86_64__
/* The older versions have another layout. Programs that ask for those, or for none, get them from libc. */
#define ONLY_FOR_NEWER(function) __asm__(".symver " #function ", " #function "@GLIBC_2.3.2");
ONLY_FOR_NEWER(pthread_cond_wait)
ONLY_FOR_NEWER(pthread_cond_timedwait)
ONLY_FOR_NEWER(pthread_cond_signal)
ONLY_FOR_NEWER(pthread_cond_broadcast)
#endif
