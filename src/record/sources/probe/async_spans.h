/* Pairs the begins and ends of async spans. Feed it in the order of time. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_ASYNC_SPANS_H
#define JUDDER_RECORD_SOURCES_PROBE_ASYNC_SPANS_H

#include "base/ordered_map.h"
#include "record/process_tracks.h"

struct async_key {
    uint64_t id;
    uint32_t process, name;
};

/* Zeroed but for `processes`, it is ready. */
struct async_spans {
    struct process_tracks *processes;
    struct ordered_map open;
    uint64_t serial_count;
};

/* An open span with the same key ends as unfinished. */
void async_spans_begin(struct async_spans *spans, struct process *process, struct async_key key,
                       uint32_t site, int64_t time_ns);

/* Returns false when no such span is open. */
bool async_spans_end(struct async_spans *spans, struct async_key key, int64_t time_ns);

/* Ends all spans of a process as unfinished. */
void async_spans_cut(struct async_spans *spans, const struct process *process, int64_t time_ns);

/* Writes down the spans that are still open, so that they show even if the recorder dies. */
void async_spans_announce(struct async_spans *spans);

void async_spans_free(struct async_spans *spans);

#endif
