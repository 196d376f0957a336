/* The two signals that interrupt a thread for its stack. Neither is kept from a program that wants it. */
#ifndef JUDDER_TARGET_JVM_AGENT_SIGNALS_H
#define JUDDER_TARGET_JVM_AGENT_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* It runs with the program's signals blocked, and may be on a small alternate stack. */
typedef void sample_handler(const siginfo_t *info, void *context);

/* Timers raise the signal that glibc keeps from programs. The handler stays for good, since a later one may
 * pass signals on to it. */
bool signals_take_for_timers(sample_handler *handler);
struct sigevent signals_timer_event(pid_t tid);

/* A perf event cannot raise that one: where a real-time signal finds its queue full, the kernel sends SIGIO
 * instead, which kills. So events borrow one that is ignored by default, while the program has no use for it.
 */
#define BORROWED_SIGNAL SIGURG
bool signals_borrow(sample_handler *handler);

/* False once the program has set an action of its own. */
bool signals_is_borrowed(void);
void signals_give_back(void);

#endif
