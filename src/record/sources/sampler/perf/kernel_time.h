/* An ordinary user gets no sample while a thread is in the kernel. This notes each one that was due by the
 * thread's running time and did not come. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_KERNEL_TIME_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_KERNEL_TIME_H

#include "record/sources/sampler/thread_table.h"

/* Counts a running thread's time. Samples before `unreliable_ns` may have been lost or throttled instead. */
void kernel_time_advance(struct thread_table *table, struct seen_thread *thread, int64_t until_ns,
                         int64_t unreliable_ns);

/* At a switch between two threads that have only inherited events, the kernel swaps those to save work. */
void kernel_time_swap_timers(struct thread_table *table, struct seen_thread *leaver,
                             struct seen_thread *arriving, int64_t unreliable_ns);

/* A sample came, and the thread's time has been counted up to it. Call this before observing the sample. */
void kernel_time_sampled(struct thread_table *table, struct seen_thread *thread, int64_t time_ns);

/* Copies the stack of a thread that has been seen before and may stand in a system call. Returns its number.
 */
uint32_t kernel_time_copy_stack(struct thread_table *table, struct seen_thread *thread);

/* Looks at a thread that seems to be in the kernel now, or to have been preempted there. Returns whether it
 * did. */
bool kernel_time_look(struct thread_table *table, struct seen_thread *thread, int64_t now_ns);
void kernel_time_forked(struct thread_table *table, struct seen_thread *thread, int64_t time_ns);
void kernel_time_blocked(struct thread_table *table, struct seen_thread *thread, int64_t time_ns);

/* Stops waiting for a sample to explain those that were due, if the first was before `before_ns`. */
void kernel_time_hand_over(struct thread_table *table, struct seen_thread *thread, int64_t before_ns);

/* Of a thread that goes on running. */
int64_t kernel_time_next_sample_ns(const struct thread_table *table, struct seen_thread *thread);

#endif
