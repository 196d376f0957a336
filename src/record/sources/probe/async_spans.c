#include "record/sources/probe/async_spans.h"

/* Bounds the recorder's memory for a program that never ends its spans. */
enum {
    MAX_OPEN_SPANS = 250000
};

struct async_span {
    uint32_t process, track, site;
    int64_t start_ns;
    uint64_t serial; /* 0 until it is announced */
};

static struct async_span *find(const struct async_spans *spans, struct async_key key)
{
    return ordered_map_find(&spans->open, key.id, map_key(key.process, key.name));
}

static void finish(struct async_spans *spans, struct async_span *span, enum event_kind kind, int64_t time_ns)
{
    struct writer *writer = spans->processes->writer;
    if (span->serial)
        writer_event(writer,
                     &(struct event){.kind = EVENT_SPAN_CLOSED, .time_ns = time_ns, .value = span->serial});
    writer_event(writer, &(struct event){.kind = kind,
                                         .track = span->track,
                                         .subject = span->site,
                                         .time_ns = span->start_ns,
                                         .duration_ns = MAX(time_ns - span->start_ns, 0)});
    ordered_map_remove(&spans->open, span);
}

void async_spans_begin(struct async_spans *spans, struct process *process, struct async_key key,
                       uint32_t site, int64_t time_ns)
{
    struct async_span *displaced = find(spans, key);
    if (!displaced && spans->open.count >= MAX_OPEN_SPANS)
        displaced = spans->open.first;
    if (displaced)
        finish(spans, displaced, EVENT_UNFINISHED_SPAN, time_ns);
    uint32_t track = process_tracks_keyed_track(spans->processes, process, TRACK_ASYNC,
                                                writer_text(spans->processes->writer, "async"), time_ns);
    struct async_span *span =
        ordered_map_add(&spans->open, key.id, map_key(key.process, key.name), sizeof *span);
    *span = (struct async_span){key.process, track, site, .start_ns = time_ns};
}

bool async_spans_end(struct async_spans *spans, struct async_key key, int64_t time_ns)
{
    struct async_span *span = find(spans, key);
    if (span)
        finish(spans, span, EVENT_SPAN, time_ns);
    return span != NULL;
}

void async_spans_cut(struct async_spans *spans, const struct process *process, int64_t time_ns)
{
    ordered_map_each (struct async_span, span, &spans->open)
        if (span->process == process->serial)
            finish(spans, span, EVENT_UNFINISHED_SPAN, time_ns);
}

/* Those not yet announced are the latest. */
void async_spans_announce(struct async_spans *spans)
{
    for (struct async_span *span = spans->open.last; span && !span->serial;
         span = ordered_map_previous(span)) {
        span->serial = ++spans->serial_count;
        writer_event(spans->processes->writer, &(struct event){.kind = EVENT_SPAN_OPENED,
                                                               .track = span->track,
                                                               .subject = span->site,
                                                               .time_ns = span->start_ns,
                                                               .value = span->serial});
    }
}

void async_spans_free(struct async_spans *spans)
{
    ordered_map_free(&spans->open);
}
