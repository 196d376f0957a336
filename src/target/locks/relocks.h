/* Finds out how long a thread that returns from a condition variable has waited to take its mutex again.
 *
 * That happens inside glibc, so it is pieced together from outside: the signal tells when the thread was due,
 * and each release of the mutex whether someone was asleep on it. The program's calls stay as they are.
 * All of this leaves errno alone, and all but relocks_note_signal() is called with the mutex held. */
#ifndef JUDDER_TARGET_LOCKS_RELOCKS_H
#define JUDDER_TARGET_LOCKS_RELOCKS_H

#include "target/locks/waiters.h"

/* A thread inside a wait for a condition. */
struct sleeper {
    pthread_mutex_t *mutex;
    struct mutex_state *mutex_state; /* either is NULL if its table had no room */
    struct condition_state *condition_state;
    int64_t entered_ns, deadline_ns;
};

/* `until` may be NULL. */
struct sleeper relocks_enter(const pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                             const struct timespec *until);

/* Returns the length of the wait for the mutex, or 0. */
int64_t relocks_leave(const struct sleeper *sleeper, bool has_timed_out);

/* Comes before the signal. */
void relocks_note_signal(const pthread_cond_t *condition, bool is_for_all);

/* Comes before the release. Returns whether any thread waits for the mutex. */
bool relocks_note_release(pthread_mutex_t *mutex);

/* After an ordinary wait for the mutex. */
void relocks_note_taken(const pthread_mutex_t *mutex);

#endif
