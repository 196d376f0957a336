/* The perf rings that all watched processes share: for each CPU, one of calls and one of news about forks,
 * execs and mappings. News wakes the watcher at once; calls can wait. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_RINGS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_RINGS_H

#include "os/procfs.h"

#include <linux/perf_event.h>
#include <sys/types.h>

enum ring_kind {
    RING_OF_CALLS,
    RING_OF_NEWS,
};

enum site_kind {
    SITE_EXIT,
    SITE_ENTRY,
    SITE_IN_GO, /* either, as its address tells */
};

struct ring_record {
    uint32_t type; /* PERF_RECORD_SAMPLE, _FORK, _EXIT, _COMM for an exec, _MMAP or _LOST */
    enum ring_kind ring;
    pid_t pid, tid, parent;
    int64_t time_ns;
    enum site_kind site;
    uint64_t stack_pointer, return_address;
    uint64_t ip, flags, r14; /* only in Go */
    uint64_t lost;
    int64_t lost_since_ns;
};

/* Fails, with the reason, where perf events cannot do the job. */
int rings_open(void);
bool rings_are_open(void);

/* Readable when a ring wants draining; -1 without rings. */
int rings_fd(void);

/* Opens an event on a thread, and on what that starts later, and adds its descriptors to `fds`. The kinds of
 * site are told apart by the size of their samples. Returns 0 or a negative errno. */
int rings_add_breakpoint(pid_t tid, uint64_t address, enum site_kind site, fd_array *fds);
int rings_add_news(pid_t tid, fd_array *fds);

/* Hands over what happened up to `until_ns`, which must have passed, in order of time. */
void rings_drain(int64_t until_ns, void (*take)(const struct ring_record *record));

#endif
