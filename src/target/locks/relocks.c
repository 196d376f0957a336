#include "target/locks/relocks.h"

#include "wire/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

enum {
    WAYS = 4,       /* entries for each hash */
    ENTRIES = 2048, /* a program that locks its memory pays for each */
    KEPT_SIGNALS = 8,

    /* Of glibc's mutexes: bits of the kind, and the lock word of one that may have sleepers. */
    KIND_HOLDS_TID = 16 | 32, /* robust, or inheriting priority */
    KIND_IS_SHARED = 128,
    MAYBE_CONTENDED = 2,
};

/* An entry belongs to a mutex or a condition while it has sleepers. The program's own mutex guards it, so no
 * lock of ours can be held across a fork or by a thread of low priority. */
struct table {
    const void *_Atomic keys[ENTRIES];
    uint32_t sleepers[ENTRIES];
};

struct mutex_state {
    int64_t calm_ns, contended_ns; /* the latest releases that found nobody asleep on it, and somebody */
    int64_t contended_since_ns;    /* the calm one before that */
    _Atomic int32_t signalled;     /* sleepers that have yet to return */
    /* Threads that wanted it at the contended release. While they are on their way, none is asleep on it. */
    int32_t owed;
};

/* Signals go to the sleepers that return, in order. Which thread the kernel picks does not change the sum. */
struct condition_state {
    _Atomic uint32_t entered, signalled;
    uint32_t returned;
    struct mutex_state *_Atomic mutex_state;
    _Atomic int64_t signal_ns[KEPT_SIGNALS];
};

static struct table mutexes, conditions;
static struct mutex_state mutex_states[ENTRIES];
static struct condition_state condition_states[ENTRIES];

static int64_t now_ns(void)
{
    return (int64_t)wire_monotonic_ns();
}

static int64_t later_of(int64_t first_ns, int64_t second_ns)
{
    return first_ns > second_ns ? first_ns : second_ns;
}

static size_t first_entry_of(const void *key)
{
    return hash_of(key) * WAYS % ENTRIES;
}

/* Returns an index, or -1. */
static int find(const struct table *table, const void *key)
{
    for (size_t way = 0; way < WAYS; way++)
        if (table->keys[first_entry_of(key) + way] == key)
            return (int)(first_entry_of(key) + way);
    return -1;
}

static int add_sleeper(struct table *table, const void *key)
{
    int index = find(table, key);
    for (size_t way = 0; index < 0 && way < WAYS; way++)
        if (atomic_compare_exchange_strong(&table->keys[first_entry_of(key) + way], &(const void *){NULL},
                                           key))
            index = (int)(first_entry_of(key) + way);
    if (index >= 0)
        table->sleepers[index]++;
    return index;
}

static void remove_sleeper(struct table *table, ptrdiff_t index)
{
    if (!--table->sleepers[index])
        table->keys[index] = NULL;
}

static int64_t deadline_of(clockid_t clock, const struct timespec *until, int64_t entered_ns)
{
    struct timespec now;
    if (!until || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) || clock_gettime(clock, &now) ||
        until->tv_sec < now.tv_sec || until->tv_sec - now.tv_sec > INT32_MAX ||
        (uint64_t)until->tv_nsec >= SECOND_NS)
        return entered_ns;
    return entered_ns + (until->tv_sec - now.tv_sec) * SECOND_NS + until->tv_nsec - now.tv_nsec;
}

struct sleeper relocks_enter(const pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                             const struct timespec *until)
{
    struct sleeper sleeper = {mutex, .entered_ns = now_ns()};
    sleeper.deadline_ns = deadline_of(clock, until, sleeper.entered_ns);
    *waiters_of(mutex) += ONE_SLEEPER;
    int index = add_sleeper(&mutexes, mutex);
    if (index >= 0) {
        sleeper.mutex_state = &mutex_states[index];
        if (mutexes.sleepers[index] == 1)
            *sleeper.mutex_state = (struct mutex_state){0};
    }
    index = add_sleeper(&conditions, condition);
    if (index >= 0) {
        struct condition_state *state = sleeper.condition_state = &condition_states[index];
        if (conditions.sleepers[index] == 1)
            state->entered = state->returned = state->signalled;
        state->mutex_state = sleeper.mutex_state;
        state->entered++;
    }
    return sleeper;
}

static bool is_before(uint32_t first, uint32_t second)
{
    return (int32_t)(first - second) < 0;
}

/* Returns when the thread was due to go on, or INT64_MAX if nothing is known to have woken it. */
static int64_t take_turn(struct condition_state *state, const struct sleeper *sleeper, bool has_timed_out)
{
    uint32_t signalled = state->signalled;
    /* A signal that came too late for the last sleeper is spent all the same. */
    bool takes_signal =
        is_before(state->returned, signalled) && (!has_timed_out || !is_before(signalled, state->entered));
    int64_t signal_ns = takes_signal ? state->signal_ns[state->returned++ % KEPT_SIGNALS] : INT64_MAX;
    state->entered -= !takes_signal;
    if (takes_signal && sleeper->mutex_state)
        sleeper->mutex_state->signalled--;
    return has_timed_out ? sleeper->deadline_ns : signal_ns;
}

int64_t relocks_leave(const struct sleeper *sleeper, bool has_timed_out)
{
    int64_t start_ns = INT64_MAX, waited_ns = 0;
    if (sleeper->condition_state) {
        start_ns = later_of(take_turn(sleeper->condition_state, sleeper, has_timed_out), sleeper->entered_ns);
        remove_sleeper(&conditions, sleeper->condition_state - condition_states);
    }
    struct mutex_state *state = sleeper->mutex_state;
    if (state) {
        /* Up to a calm release, the thread lacked a processor and not the mutex. */
        start_ns = later_of(start_ns, state->contended_since_ns);
        waited_ns = state->contended_ns > start_ns ? now_ns() - start_ns : 0;
        state->owed -= state->owed > 0;
        remove_sleeper(&mutexes, state - mutex_states);
    }
    *waiters_of(sleeper->mutex) -= ONE_SLEEPER;
    return waited_ns;
}

void relocks_note_signal(const pthread_cond_t *condition, bool is_for_all)
{
    int index = find(&conditions, condition);
    if (index < 0)
        return;
    struct condition_state *state = &condition_states[index];
    int64_t time_ns = 0;
    for (uint32_t turn = state->signalled; is_before(turn, state->entered); turn = state->signalled) {
        state->signal_ns[turn % KEPT_SIGNALS] = time_ns = time_ns ? time_ns : now_ns();
        if (!atomic_compare_exchange_strong(&state->signalled, &turn, turn + 1))
            continue;
        struct mutex_state *mutex_state = state->mutex_state;
        if (mutex_state)
            mutex_state->signalled++;
        if (!is_for_all)
            break;
    }
}

/* Whoever comes from a condition marks the mutex as contended, so only the kernel knows. The release is about
 * to make the same call, and a thread that is woken this early just tries again. */
static bool has_thread_asleep(pthread_mutex_t *mutex)
{
    int word = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED), kind = mutex->__data.__kind;
    if (kind & KIND_HOLDS_TID)
        return (unsigned)word & FUTEX_WAITERS;
    if (!(word & MAYBE_CONTENDED) || has_waiters(mutex))
        return word & MAYBE_CONTENDED;
    int callers_errno = errno;
    long woken = syscall(SYS_futex, &mutex->__data.__lock,
                         kind & KIND_IS_SHARED ? FUTEX_WAKE : FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    errno = callers_errno;
    return woken > 0;
}

bool relocks_note_release(pthread_mutex_t *mutex)
{
    int index = find(&mutexes, mutex);
    if (index < 0)
        return has_waiters(mutex);
    struct mutex_state *state = &mutex_states[index];
    if (has_thread_asleep(mutex)) {
        state->contended_ns = now_ns();
        state->contended_since_ns = state->calm_ns;
        int32_t known = state->signalled + (int32_t)(*waiters_of(mutex) % ONE_SLEEPER);
        state->owed = known > 0 ? known : 1; /* or it has timed out */
        return true;
    }
    if (!state->owed)
        state->calm_ns = now_ns();
    return has_waiters(mutex);
}

void relocks_note_taken(const pthread_mutex_t *mutex)
{
    int index = find(&mutexes, mutex);
    if (index >= 0)
        mutex_states[index].owed -= mutex_states[index].owed > 0;
}
