/* Opens perf events, and tells whether this process may. */
#ifndef JUDDER_OS_PERF_EVENT_H
#define JUDDER_OS_PERF_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

/* A software event that any user may open: it leaves out the kernel. Its times are on CLOCK_MONOTONIC. */
struct perf_event_attr perf_software_event(__u64 config);

/* A `tid` of 0 is the calling thread, and a `cpu` of -1 is any. Returns the descriptor or a negative errno.
 */
int perf_open(struct perf_event_attr *event, pid_t tid, int cpu);

/* 0 if this process may open perf events on its own threads, else the errno. */
int perf_events_denial(void);

/* That forks where a seccomp filter might kill for the attempt, as systemd's do. This does not, and so does
 * not stall a large process. */
int perf_events_denial_in_place(void);
bool perf_events_see_kernel(void);

#endif
