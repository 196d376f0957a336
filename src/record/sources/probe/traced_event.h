/* An allocation, a free or an event of a lock, decoded and waiting for its turn among those of other threads.
 */
#ifndef JUDDER_RECORD_SOURCES_PROBE_TRACED_EVENT_H
#define JUDDER_RECORD_SOURCES_PROBE_TRACED_EVENT_H

#include "record/process_tracks.h"
#include "wire/events.h"

struct traced_event {
    uint64_t ticks; /* which order the threads more finely than the time does */
    int64_t time_ns;
    uint64_t address;
    union {
        struct pool *pool;
        struct process *process; /* of a lock */
    };
    union {
        uint64_t bytes;
        struct {
            uint32_t lock_label, holder_track;
        };
    };
    uint32_t track; /* 0: unknown, for a free */
    uint32_t stack;
    uint32_t waited_us; /* as in struct wire_lock */
    enum wire_operation operation;
};

#endif
