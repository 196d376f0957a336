/* Pairs sampled entries and exits into calls, by the place on the stack of their return address. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_CALLS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_CALLS_H

#include "record/sources/function_watch/watcher/outbox.h"

struct open_call {
    uint64_t slot; /* where the return address lies */
    uint64_t return_address;
    int64_t start_ns;
    bool is_known_as_long;
};

/* Tells once of a call that may be hanging. The second does so for all that were entered here. */
void calls_report_if_long(pid_t pid, pid_t tid, struct open_call *call);
void calls_report_long(void);

void calls_enter(struct runner runner, struct open_call call);
void calls_leave(struct runner runner, uint64_t slot, int64_t time_ns);
bool calls_are_open(struct runner runner);

/* Gives up on the open calls of a thread. A tid of 0 is every thread and goroutine, and a pid of 0 every
 * process. */
void calls_abandon(pid_t pid, pid_t tid);
void calls_abandon_fiber(struct runner runner);

/* A call that was left by longjmp or an exception makes all later, deeper calls look nested. These two find
 * it by its overwritten return address. Take the samples in between: it may simply have returned. */
void calls_inspect_stacks(void);
void calls_drop_overwritten(void);

#endif
