/* Opens perf events on threads, and reads their records in the order of time. */
#ifndef JUDDER_SAMPLING_PERF_EVENTS_H
#define JUDDER_SAMPLING_PERF_EVENTS_H

#include "base/map.h"
#include "sampling/sampler.h"

#include <linux/perf_event.h>

enum {
    FAULT_PERIOD =
        251 /* copying a stack at every fault would double its cost; a prime falls in with no loop */
};

/* Inherited events need a ring for each processor. The large samples must not crowd out switches and
 * mappings. */
struct perf_ring {
    int fd;
    uint32_t cpu;
    bool holds_samples;
    bool was_full; /* at some time between the last two refreshes */
    bool is_full_since_refresh;
    struct perf_event_mmap_page *page;
    uint64_t head, tail;
    int64_t next_time_ns; /* of the record at the tail; 0: not read yet */
};

/* Zeroed but for `options`, it is ready. */
struct perf_events {
    const struct sampler_options *options;
    bool sees_kernel;
    ARRAY(struct perf_ring) rings;
    ARRAY(int) fds;
    struct map fault_ids;
    uint64_t wrapped[65536 / 8];
};

/* What a sample starts with, and any other record ends with. */
struct perf_stamp {
    uint32_t pid, tid;
    uint64_t time_ns;
    uint64_t id;
};

struct perf_record {
    const struct perf_event_header *header;
    const struct perf_stamp *stamp;
    uint32_t cpu;
    bool is_from_sample_ring;
};

/* 0 if this process may open perf events on its own threads, else the errno. */
int perf_events_denial(void);
bool perf_events_see_kernel(void);

/* Follows a thread and all that it starts from now on. Returns a negative errno and sets no message. */
int perf_events_follow(struct perf_events *events, pid_t tid);
void perf_events_close(struct perf_events *events);

/* Notes how far each ring is filled, and whether the kernel may have dropped samples for lack of room. */
void perf_events_refresh(struct perf_events *events);

/* Visits the records up to `until_ns` that were there at the last refresh, and frees their room. */
void perf_events_visit(struct perf_events *events, int64_t until_ns,
                       void (*visit)(void *context, const struct perf_record *record), void *context);

#endif
