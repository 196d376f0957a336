/* Wraps mutexes and read-write locks. A thread that cannot have one at once reports its wait, and one that
 * releases a lock with waiters reports where it did. */
#include "hooks/services.h"

#include <errno.h>
#include <pthread.h>

enum {
    WAITER_BITS = 10
};

/* How many threads wait for the locks with each hash. The recorder ignores the releases of the wrong ones. */
static _Atomic uint32_t waiters[1 << WAITER_BITS];

static inline _Atomic uint32_t *waiters_of(const void *lock)
{
    return &waiters[(uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - WAITER_BITS)];
}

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

static int end_wait(const void *lock, bool was_reported, int rc)
{
    --*waiters_of(lock);
    /* No address takes the wait back: a call that failed, as on the thread's own lock, never waited. */
    bool has_waited = !rc || rc == ETIMEDOUT || rc == EOWNERDEAD;
    if (was_reported)
        judder_hooks_lock_event(WIRE_LOCK_WAIT_END,
                                (struct wire_lock){.address = has_waited ? (uintptr_t)lock : 0},
                                (struct caller){0});
    return rc;
}

#define WRAP(kind, function, attempt, parameters, arguments)                              \
    EXPORTED int pthread_##kind##_##function parameters                                   \
    {                                                                                     \
        int rc = NEXT(pthread_##kind##_##attempt)(lock);                                  \
        if (__builtin_expect(rc != EBUSY, 1))                                             \
            return rc;                                                                    \
        bool was_reported = begin_wait(describe_##kind(lock), CALLER);                    \
        return end_wait(lock, was_reported, NEXT(pthread_##kind##_##function) arguments); \
    }

#define WRAP_ALL_FORMS(kind, mode)                                                 \
    WRAP(kind, mode##lock, try##mode##lock, (pthread_##kind##_t * lock), (lock))   \
    WRAP(kind, timed##mode##lock, try##mode##lock,                                 \
         (pthread_##kind##_t * lock, const struct timespec *until), (lock, until)) \
    WRAP(kind, clock##mode##lock, try##mode##lock,                                 \
         (pthread_##kind##_t * lock, clockid_t clock, const struct timespec *until), (lock, clock, until))

/* Reported first: once it is released, the waiter may take this thread's processor and end its wait. */
#define WRAP_UNLOCK(kind)                                                              \
    EXPORTED int pthread_##kind##_unlock(pthread_##kind##_t *lock)                     \
    {                                                                                  \
        if (__builtin_expect(*waiters_of(lock), 0))                                    \
            judder_hooks_lock_event(WIRE_LOCK_RELEASE, describe_##kind(lock), CALLER); \
        return NEXT(pthread_##kind##_unlock)(lock);                                    \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
WRAP_ALL_FORMS(mutex, )
WRAP_ALL_FORMS(rwlock, rd)
WRAP_ALL_FORMS(rwlock, wr)
WRAP_UNLOCK(mutex)
WRAP_UNLOCK(rwlock)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
