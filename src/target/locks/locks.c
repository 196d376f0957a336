/* Wraps mutexes and read-write locks. A thread that cannot have one at once reports its wait, and one that
 * releases a lock with waiters reports where it did. */
#include "target/locks/relocks.h"

#include <errno.h>
#include <threads.h>

_Atomic uint32_t waiters[1 << WAITER_BITS];

static struct wire_lock describe_mutex(const pthread_mutex_t *mutex)
{
    return (struct wire_lock){(uintptr_t)mutex, .kind = WIRE_MUTEX,
                              .holder_tid = __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED)};
}

/* Readers leave no name in it. */
static struct wire_lock describe_rwlock(const pthread_rwlock_t *lock)
{
    return (struct wire_lock){(uintptr_t)lock, .kind = WIRE_READ_WRITE_LOCK,
                              .holder_tid = __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED)};
}

static bool begin_wait(struct wire_lock lock, struct caller caller)
{
    ++*waiters_of((const void *)(uintptr_t)lock.address);
    return judder_hooks_lock_event(WIRE_LOCK_WAIT, lock, caller);
}

/* No address takes the wait back: a call that failed, as on the thread's own lock, never waited. */
static void end_wait(const void *lock, bool was_reported, bool is_taken, bool has_timed_out)
{
    if ((*waiters_of(lock))-- >= ONE_SLEEPER && is_taken)
        relocks_note_taken(lock);
    if (was_reported)
        judder_hooks_lock_event(
            WIRE_LOCK_WAIT_END,
            (struct wire_lock){.address = is_taken || has_timed_out ? (uintptr_t)lock : 0},
            (struct caller){0});
}

#define WRAP(kind, function, attempt, parameters, arguments)                    \
    EXPORTED int pthread_##kind##_##function parameters                         \
    {                                                                           \
        int rc = NEXT(pthread_##kind##_##attempt)(lock);                        \
        if (__builtin_expect(rc != EBUSY, 1))                                   \
            return rc;                                                          \
        bool was_reported = begin_wait(describe_##kind(lock), CALLER);          \
        rc = NEXT(pthread_##kind##_##function) arguments;                       \
        end_wait(lock, was_reported, !rc || rc == EOWNERDEAD, rc == ETIMEDOUT); \
        return rc;                                                              \
    }

#define WRAP_ALL_FORMS(kind, mode)                                                 \
    WRAP(kind, mode##lock, try##mode##lock, (pthread_##kind##_t * lock), (lock))   \
    WRAP(kind, timed##mode##lock, try##mode##lock,                                 \
         (pthread_##kind##_t * lock, const struct timespec *until), (lock, until)) \
    WRAP(kind, clock##mode##lock, try##mode##lock,                                 \
         (pthread_##kind##_t * lock, clockid_t clock, const struct timespec *until), (lock, clock, until))

/* In glibc an mtx_t is a pthread_mutex_t, but its functions pass over the wrappers of those. */
#define WRAP_C11(function, parameters, arguments)                                   \
    EXPORTED int function parameters                                                \
    {                                                                               \
        int rc = NEXT(mtx_trylock)(lock);                                           \
        if (__builtin_expect(rc != thrd_busy, 1))                                   \
            return rc;                                                              \
        bool was_reported = begin_wait(describe_mutex((const void *)lock), CALLER); \
        rc = NEXT(function) arguments;                                              \
        end_wait(lock, was_reported, rc == thrd_success, rc == thrd_timedout);      \
        return rc;                                                                  \
    }

/* Reported first: once it is released, the waiter may take this thread's processor and end its wait. */
#define WRAP_UNLOCK(function, parameter, is_awaited)                                                   \
    EXPORTED int function(parameter)                                                                   \
    {                                                                                                  \
        if (__builtin_expect(*waiters_of(lock), 0) && is_awaited((void *)lock))                        \
            judder_hooks_lock_event(WIRE_LOCK_RELEASE, (struct wire_lock){.address = (uintptr_t)lock}, \
                                    CALLER);                                                           \
        return NEXT(function)(lock);                                                                   \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
WRAP_ALL_FORMS(mutex, )
WRAP_ALL_FORMS(rwlock, rd)
WRAP_ALL_FORMS(rwlock, wr)
WRAP_C11(mtx_lock, (mtx_t * lock), (lock))
WRAP_C11(mtx_timedlock, (mtx_t * lock, const struct timespec *until), (lock, until))
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t *lock, relocks_note_release)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t *lock, has_waiters)
WRAP_UNLOCK(mtx_unlock, mtx_t *lock, relocks_note_release)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
