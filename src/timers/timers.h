/* Samples threads of this process with their own CPU timers. The kernel raises such a timer's signal only on
 * the way back to user mode, so it interrupts no system call. Needs only libc. */
#ifndef JUDDER_TIMERS_TIMERS_H
#define JUDDER_TIMERS_TIMERS_H

#include "wire/timer_ring.h"

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

typedef int sigaction_function(int signal, const struct sigaction *action, struct sigaction *old_action);

/* Takes TIMER_SIGNAL for good. The ring must stay mapped, since a signal may still be on its way. */
bool timers_install(struct timer_ring *ring, sigaction_function *set_action);

/* What the program wants done with a TIMER_SIGNAL that comes from no timer of ours. */
extern struct sigaction timers_programs_action;

/* Runs the program's handler in the kernel's place. Returns false if it has none. */
bool timers_call_handler(struct sigaction *programs_action, int signal, siginfo_t *info, void *context);

extern _Atomic uint64_t timers_unloads;

bool timers_start(pid_t tid, int64_t period_ns, timer_t *out);

#endif
