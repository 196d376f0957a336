/* The stacks and times of threads that are off the processor. No thread is woken or signalled for them. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_WAITS_H
#define JUDDER_RECORD_SOURCES_WAITS_WAITS_H

#include "record/sources/sampler/thread_table.h"

/* How often every wait should be given to wait_hand_over_if_old(). */
#define WAIT_SWEEP_NS (40 * MILLISECOND_NS)

/* Sets the thread's `snapshot` if it is blocked, and returns like procfs_system_call(). The caller makes sure
 * that the thread did not run until `snapshot.time_ns`. */
int wait_take_snapshot(struct thread_table *table, struct seen_thread *thread);

/* For a thread whose waits are over before a round comes to them. Tries for a moment to catch it in one, and
 * sets its `glimpse`. */
void wait_glimpse(struct thread_table *table, struct seen_thread *thread);

/* Gives a wait what the thread's last look found. */
void wait_describe(struct thread_table *table, struct seen_thread *thread,
                   const struct wait_snapshot *snapshot, int64_t began_ns, struct observation *wait);

/* Whether enough waits have gone unseen since it was last asked for that to be worth trying. */
static inline bool wait_wants_glimpse(struct seen_thread *thread)
{
    bool wants = thread->unseen_waits >= 2;
    thread->unseen_waits = 0;
    return wants;
}

/* The same for a thread that is ready and has an `sp`. One that wakes another is often preempted in that very
 * call, far from its last sample. */
void wait_take_waker_snapshot(struct thread_table *table, struct seen_thread *thread);

/* Completes the snapshot of a wait that has turned out to be long. */
void wait_look_again(struct thread_table *table, struct seen_thread *thread, int64_t now_ns);

/* Hands over the time from `since_ns` to `until_ns`, if the thread is blocked or ready, and moves `since_ns`.
 */
void wait_hand_over(struct thread_table *table, struct seen_thread *thread, int64_t until_ns);

/* The same for a wait that has gone on so long that readers of a growing capture would miss it. */
void wait_hand_over_if_old(struct thread_table *table, struct seen_thread *thread, int64_t now_ns);

/* A thread that is past its deadline may be waiting for a processor, of which nothing else tells. */
void wait_watch_if_overdue(struct thread_table *table, struct seen_thread *thread, int64_t now_ns);

/* The thread got a processor at that time. */
void wait_end(struct thread_table *table, struct seen_thread *thread, int64_t end_ns);

/* The same for an observed thread that was blocked from before then. Returns the place of the wait among the
 * table's observations, where wait_divide() finds it until those are passed on. */
size_t wait_end_undivided(struct thread_table *table, struct seen_thread *thread, int64_t end_ns);

struct wait_ending {
    int64_t late_since_ns; /* its deadline, if it slept past that, or 0 */
    int64_t ready_ns;      /* how long it then waited for that processor */
    uint32_t cpu;
};

void wait_divide(struct thread_table *table, struct seen_thread *thread, size_t place,
                 struct wait_ending ending);

#endif
