/* Perf breakpoints on one thread. They never stop it, nothing inherits them, and they go with the recorder.
 */
#ifndef JUDDER_RECORD_SOURCES_PRESENTS_BREAKPOINTS_H
#define JUDDER_RECORD_SOURCES_PRESENTS_BREAKPOINTS_H

#include "base/memory.h"
#include "os/perf_event.h"

enum {
    THREAD_BREAKPOINTS = 4
};

struct breakpoint_hit {
    int64_t time_ns; /* on CLOCK_MONOTONIC */
    uint64_t lost;   /* unless 0, this stands for so many hits that had no room, and has only a time */
    uint64_t address, stack_pointer, stack_top;
    uint64_t arguments[2];
};

struct thread_breakpoints {
    pid_t tid;
    int ring_fd;
    struct perf_event_mmap_page *ring; /* NULL: closed */
    int fds[THREAD_BREAKPOINTS];
};

/* These two return 0 or a negative errno. The ring gets up to `ring_pages`, a power of two. An address of 0
 * clears the breakpoint. */
int thread_breakpoints_open(struct thread_breakpoints *breakpoints, pid_t tid, size_t ring_pages);
int thread_breakpoints_set(struct thread_breakpoints *breakpoints, size_t index, uint64_t address);

void thread_breakpoints_enable(struct thread_breakpoints *breakpoints, bool is_enabled);

/* Takes the oldest hit, unless it is later than `until_ns`. */
bool thread_breakpoints_next(struct thread_breakpoints *breakpoints, int64_t until_ns,
                             struct breakpoint_hit *out);

/* Whether the thread has ended, and every hit has been taken. */
bool thread_breakpoints_are_spent(const struct thread_breakpoints *breakpoints);
void thread_breakpoints_close(struct thread_breakpoints *breakpoints);

#endif
