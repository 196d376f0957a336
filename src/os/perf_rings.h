/* The rings that inherited perf events write to, which the kernel wants apart for each processor. Their
 * records are read as one sequence, in order of time. One thread at a time uses a set of rings. */
#ifndef JUDDER_OS_PERF_RINGS_H
#define JUDDER_OS_PERF_RINGS_H

#include "base/memory.h"
#include "os/perf_event.h"

/* Each processor has one ring of each kind, so that one kind of record cannot crowd out another. */
struct perf_ring_kind {
    size_t bytes, least_bytes; /* powers of two */
    uint32_t wakeup_bytes; /* so many make `fd` readable, at the cost of an interrupt; 0: it is only polled */
    bool has_ids;          /* records tell which event wrote them, for 16 bytes each */
    bool tells_loss_early; /* a loss is ordered by when it may have begun, and not by when it ended */
};

struct perf_ring {
    const struct perf_ring_kind *kind;
    uint32_t cpu;
    int fd;
    size_t least_room; /* between the last two refreshes; the kernel reports a loss only later */

    /* The rest is private. */
    size_t most_used_since_refresh;
    struct perf_event_mmap_page *page;
    uint64_t head, tail;
    int64_t previous_ns, next_ns; /* of the records on either side of the tail */
};

/* Zeroed, it is closed and has no records. */
struct perf_rings {
    ARRAY(struct perf_ring) all;
    ARRAY(struct perf_ring *) unread; /* a heap by `next_ns` */
    uint64_t wrapped[65536 / 8];
};

/* Its pointers last until the visit returns. */
struct perf_record {
    const struct perf_ring *ring;
    const struct perf_event_header *header;
    const uint64_t *sample; /* the fields that a sample's event asked for */
    size_t sample_bytes;    /* 0 for other records */
    pid_t pid, tid;         /* that was running */
    int64_t time_ns;
    uint64_t id;         /* with `has_ids`: what PERF_EVENT_IOC_ID gives for its event */
    uint64_t copy_id;    /* with `has_ids`: of the very copy of it, if it was inherited */
    uint64_t lost;       /* of PERF_RECORD_LOST: how many records were dropped after `previous_ns` */
    int64_t previous_ns; /* of the ring's previous record, or of its opening */
};

/* Opens rings for the processors that are online. They share the user's allowance of locked memory, so they
 * shrink together until they fit. `kinds` is kept by reference. The rings belong to the calling thread, and
 * so outlast any that they follow. Returns 0, -ENOMEM or another negative errno, and sets no message. */
int perf_rings_open(struct perf_rings *rings, const struct perf_ring_kind *kinds, size_t kind_count);
void perf_rings_close(struct perf_rings *rings);

/* Opens an event that writes to the ring whenever the thread, or with `inherit` one that it starts later,
 * runs on the ring's processor. Make it from perf_software_event(), and leave the thread, time and id out of
 * its `sample_type`. Returns a descriptor for the caller to close, or a negative errno. */
int perf_ring_add_event(const struct perf_ring *ring, struct perf_event_attr event, pid_t tid);

/* Notes how far each ring is filled, and sets `least_room`. */
void perf_rings_refresh(struct perf_rings *rings);

/* Visits the records up to `until_ns` that were there at the last refresh, and frees their room. Read the
 * clock before that refresh: a later record may follow one in a ring that the refresh had already passed. */
void perf_rings_read(struct perf_rings *rings, int64_t until_ns,
                     void (*visit)(void *context, const struct perf_record *record), void *context);

#endif
