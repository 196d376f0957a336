/* Makes marks and calls of the breakpoints in Go code, for each goroutine whichever thread ran it. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_GO_CALLS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_GO_CALLS_H

#include "record/sources/function_watch/watcher/processes.h"

struct go_hit {
    struct runner runner; /* its fiber is r14, where Go code keeps its g */
    int64_t time_ns;
    uint64_t ip, sp, flags;
    uint64_t stack_top; /* at an entry */
};

void go_calls_take(struct process *process, const struct go_hit *hit);

#endif
