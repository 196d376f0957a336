/* An ordinary user gets no sample while a thread is in the kernel. This makes up for each one that was due by
 * the thread's running time and did not come. */
#ifndef JUDDER_SAMPLING_KERNEL_TIME_H
#define JUDDER_SAMPLING_KERNEL_TIME_H

#include "sampling/scene.h"

#define LABEL_KERNEL "[kernel]"
#define LABEL_FAULT "[page fault]"

struct cpu_account {
    int64_t unsampled_ns;        /* of all threads together */
    int64_t unreliable_until_ns; /* samples before this may have been lost or throttled instead */
};

/* Counts a running thread's time on its processor. */
void kernel_time_advance(struct scene *scene, struct seen_thread *thread, struct cpu_account *cpu,
                         int64_t until_ns);

/* A sample came, and the thread's time has been counted up to it. Call this before the thread's stack
 * changes. */
void kernel_time_sampled(struct scene *scene, struct seen_thread *thread, struct cpu_account *cpu,
                         struct kernel_clue sample);

/* A page fault was sampled. */
void kernel_time_faulted(struct scene *scene, struct seen_thread *thread, int64_t time_ns, uint32_t stack);
bool kernel_time_is_faulting(const struct seen_thread *thread, int64_t time_ns);

/* The stack of a thread that has been sampled before, if it stands in a system call; else stack 0. */
struct kernel_clue kernel_stack_now(struct scene *scene, const struct seen_thread *thread);

/* Reads the stack of a thread that seems to be in the kernel now, or to have been preempted there. */
void kernel_time_look(struct scene *scene, struct seen_thread *thread, int64_t now_ns);

/* The thread has blocked, so what was read of its stack since tells nothing, and nor will what comes after.
 */
void kernel_time_blocked(struct scene *scene, struct seen_thread *thread, int64_t time_ns);

/* Hands over the samples that were due before `before_ns`, with no later sample to go by. */
void kernel_time_hand_over(struct scene *scene, struct seen_thread *thread, int64_t before_ns);

#endif
