/* Hides the interruptions that tracing causes. A stop makes calls such as epoll_wait fail with EINTR, and so
 * does an ignored signal, which the kernel discards early only for an untraced thread. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_RESTART_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_RESTART_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct restart {
    bool is_under_way;
    int64_t deadline_ns; /* of a call whose timeout starts afresh each time, or 0 */
    unsigned stops_to_guard;
};

enum interruption {
    AT_INTERRUPT,
    AT_SIGNAL,
    AT_SYSTEM_CALL,
};

void restart_if_interrupted(struct restart *restart, pid_t tid, enum interruption stop);

/* Whether a signal handler that ran now would make a call of the stopped thread fail with EINTR. */
bool restart_is_at_stake(pid_t tid);

/* Whether to resume the thread with PTRACE_SYSCALL. */
static inline bool restart_follows_calls(const struct restart *restart)
{
    return restart->is_under_way || restart->stops_to_guard;
}

#endif
