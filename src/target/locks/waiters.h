/* What the wrappers of locks and of condition variables share. */
#ifndef JUDDER_TARGET_LOCKS_WAITERS_H
#define JUDDER_TARGET_LOCKS_WAITERS_H

#include "target/preload/services.h"

#include <pthread.h>

enum {
    WAITER_BITS = 10,
    ONE_SLEEPER = 1 << 16,
};

/* For the locks with each hash: in the low half how many threads wait for them, and in the high half how many
 * are inside a wait for a condition. The recorder ignores the releases of the wrong locks. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t waiters[1 << WAITER_BITS];

static inline size_t hash_of(const void *address)
{
    return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - WAITER_BITS);
}

static inline _Atomic uint32_t *waiters_of(const void *lock)
{
    return &waiters[hash_of(lock)];
}

static inline bool has_waiters(const void *lock)
{
    return *waiters_of(lock) % ONE_SLEEPER;
}

#endif
