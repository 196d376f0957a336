/* The perf events that a thread's descendants inherit, and their rings. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_SAMPLER_EVENTS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_SAMPLER_EVENTS_H

#include "base/map.h"
#include "os/perf_rings.h"
#include "record/sources/sampler/sampler.h"

#include <sys/resource.h>

/* Copying a stack at every fault would double its cost. A prime falls in with no loop. */
enum {
    FAULT_PERIOD = 251
};

struct processor_rings {
    const struct perf_ring *switches; /* which also holds mappings and news of threads; NULL if offline */
    const struct perf_ring *samples;  /* NULL if none are wanted */
};

/* Zeroed but for `options`, it is ready. */
struct sampler_events {
    const struct sampler_options *options;
    bool sees_kernel;
    /* The kernel copies each event for each processor into every new thread. With many processors, one event
     * and one ring serve for all but faults, whose events are not inherited. */
    bool is_lean;
    struct perf_ring_kind kinds[2];
    struct perf_rings rings;
    ARRAY(struct processor_rings) processors; /* by number */
    fd_array fds;
    struct map fault_ids;
    rlim_t earlier_descriptor_limit; /* 0 unless it has been raised */
};

/* All these return a negative errno on failure, and set no message. */

/* Follows a thread and all that it starts from now on. */
int sampler_events_follow(struct sampler_events *events, pid_t tid);

/* Tries that on the calling thread, and undoes it. */
int sampler_events_try(const struct sampler_options *options);

/* For a lean set: samples one thread's faults on one processor. Returns a descriptor. */
int sampler_events_open_faults(struct sampler_events *events, pid_t tid, uint32_t cpu);
void sampler_events_close_faults(struct sampler_events *events, int fd);

/* Returns the descriptor of an event that tells of one thread's switches, once it has been given a ring. */
int sampler_events_open_own(struct sampler_events *events, pid_t tid);
void sampler_events_close(struct sampler_events *events);

#endif
