/* Timers for a program that profiles itself. No wrapper sees its threads begin, so they are started from
 * outside. One thread at a time may call these. */
#ifndef JUDDER_TARGET_CPU_TIMERS_OWN_PROCESS_H
#define JUDDER_TARGET_CPU_TIMERS_OWN_PROCESS_H

#include "target/cpu_timers/timers.h"

/* Always the same ring, since a signal may be on its way to it at any time. NULL if there is no memory. */
struct timer_ring *own_process_ring(void);

/* Any thread may call this. If it has a timer and no alternate stack, it gets ours now rather than from its
 * first sample. */
void own_process_prepare_caller(void);

/* Returns NULL if there is no memory. timers_stop() ends it. */
struct timed_thread *own_process_start_timer(pid_t tid);

#endif
