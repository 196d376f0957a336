/* Hides the interruptions that tracing causes. A stop makes calls such as epoll_wait fail with EINTR, and so
 * does an ignored signal, which the kernel discards early only for an untraced thread. */
#ifndef JUDDER_WATCH_RESTART_H
#define JUDDER_WATCH_RESTART_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct restart {
    bool is_under_way;   /* then resume the thread with PTRACE_SYSCALL, to learn when the call ends */
    int64_t deadline_ns; /* of a call whose timeout starts afresh each time, or 0 */
};

/* Call it at each stop for a signal, an interrupt or a system call. */
void restart_if_interrupted(struct restart *restart, pid_t tid, bool is_system_call_stop);

#endif
