/* Breakpoints that stop one traced thread.
 *
 * ptrace's own keep their debug registers until exec, kill the program if the watcher is killed, and reset a
 * blocked or ignored SIGTRAP. So where perf events work, a trap is a perf breakpoint that sends SIGSTOP
 * instead: no thread can block that, and the tracer discards it. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_TRAPS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_TRAPS_H

#include "record/sources/function_watch/watcher/search.h"

#include <signal.h>

struct trap {
    uint64_t address; /* 0: none */
    bool is_on_data;  /* it fires after 8 bytes there are read or written, rather than before code runs */
};

/* Zeroed, it suits a new thread. */
struct traps {
    struct trap set[DEBUG_REGISTERS];
    int fds[DEBUG_REGISTERS];       /* 0: none */
    uint64_t hits[DEBUG_REGISTERS]; /* what each descriptor had counted when it was last read */
};

/* Whether a thread has to be stopped for traps_set(). */
bool traps_need_stop(void);

/* Returns 0 or a negative errno. */
int traps_set(struct traps *traps, pid_t tid, const struct trap wanted[DEBUG_REGISTERS]);

/* For a thread that has ended or called exec. */
void traps_forget(struct traps *traps);

/* Whether the trap on data is among the reasons for this stop. Ask at each stop while it has an address. */
bool traps_take_data_hit(struct traps *traps, pid_t tid);

bool traps_sent(const siginfo_t *signal);

#endif
