/* Samples threads of this process with their own CPU timers. The kernel raises such a timer's signal only on
 * the way back to user mode, so it interrupts no system call. Needs only libc. */
#ifndef JUDDER_TARGET_CPU_TIMERS_TIMERS_H
#define JUDDER_TARGET_CPU_TIMERS_TIMERS_H

#include "target/cpu_timers/timed_thread.h"
#include "wire/timer_ring.h"

extern struct timer_header *_Atomic timers_header;

/* Takes TIMER_SIGNAL for good, and passes on what is glibc's. glibc installs its handler as it starts its
 * first thread, so call this again after that. `timers_header` must be set, and the lanes ready. */
bool timers_take_signal(void);

/* From now on the signal's handler returns through that code. */
bool timers_use_restorer(void (*code)(void));

/* The thread's `pid` and `tid` must be set. A failure is noted as a loss. */
void timers_start(struct timed_thread *thread);
void timers_set_running(const struct timed_thread *thread, bool is_running);
void timers_stop(struct timed_thread *thread);
void timers_note_loss(enum timer_loss loss);

/* These two enclose our system calls. Once timers_quit() has returned, none is under way and none is let in.
 */
bool timers_enter(void);
void timers_leave(void);
void timers_await_others(void);
void timers_quit(void);

/* For a forked child, which has neither the timers nor the other threads. `own` may be NULL. */
void timers_forget_parent(const struct timed_thread *own);

#endif
