#include "record/async_spans.h"

#include <uthash.h>

/* Bounds the recorder's memory for a program that never ends its spans. */
enum {
    MOST_OPEN_SPANS = 250000
};

struct async_span {
    struct async_key key;
    uint32_t track, site;
    int64_t start_ns;
    uint64_t serial; /* 0 until it is announced */
    UT_hash_handle hh;
};

static struct async_span *find(const struct async_spans *spans, const struct async_key *key)
{
    struct async_span *span;
    HASH_FIND(hh, spans->open, key, sizeof *key,
              span); /* NOLINT(clang-analyzer-core.*): it reads the key bytewise */
    return span;
}

static void finish(struct async_spans *spans, struct async_span *span, enum event_kind kind, int64_t time_ns)
{
    struct writer *writer = spans->roster->writer;
    if (span->serial)
        writer_event(writer,
                     &(struct event){.kind = EVENT_SPAN_CLOSED, .time_ns = time_ns, .value = span->serial});
    writer_event(writer, &(struct event){.kind = kind,
                                         .track = span->track,
                                         .subject = span->site,
                                         .time_ns = span->start_ns,
                                         .duration_ns = MAX(time_ns - span->start_ns, 0)});
    HASH_DELETE(hh, spans->open, span); /* NOLINT(clang-analyzer-*): it cannot follow uthash's invariants */
    free(span);
}

void async_spans_begin(struct async_spans *spans, struct process *process, struct async_key key,
                       uint32_t site, int64_t time_ns)
{
    struct async_span *displaced = find(spans, &key);
    if (!displaced && HASH_COUNT(spans->open) >= MOST_OPEN_SPANS)
        displaced = spans->open;
    if (displaced)
        finish(spans, displaced, EVENT_UNFINISHED_SPAN, time_ns);
    uint32_t track = roster_keyed_track(spans->roster, process, TRACK_ASYNC,
                                        writer_text(spans->roster->writer, "async"), time_ns);
    struct async_span *span = memory_zeroed(1, sizeof *span);
    *span = (struct async_span){.key = key, .track = track, .site = site, .start_ns = time_ns};
    HASH_ADD(hh, spans->open, key, sizeof span->key, span); /* NOLINT(clang-analyzer-*): as above */
}

bool async_spans_end(struct async_spans *spans, struct async_key key, int64_t time_ns)
{
    struct async_span *span = find(spans, &key);
    if (span)
        finish(spans, span, EVENT_SPAN, time_ns);
    return span != NULL;
}

void async_spans_cut(struct async_spans *spans, const struct process *process, int64_t time_ns)
{
    for (struct async_span *span = spans->open, *next; span; span = next) {
        next = span->hh.next;
        if (span->key.process == process->serial)
            finish(spans, span, EVENT_UNFINISHED_SPAN, time_ns);
    }
}

/* uthash keeps the order of insertion, so those not yet announced are at its end. */
void async_spans_announce(struct async_spans *spans)
{
    struct async_span *span =
        spans->open ? ELMT_FROM_HH(spans->open->hh.tbl, spans->open->hh.tbl->tail) : NULL;
    for (; span && !span->serial; span = span->hh.prev) {
        span->serial = ++spans->serial_count;
        writer_event(spans->roster->writer, &(struct event){.kind = EVENT_SPAN_OPENED,
                                                            .track = span->track,
                                                            .subject = span->site,
                                                            .time_ns = span->start_ns,
                                                            .value = span->serial});
    }
}
