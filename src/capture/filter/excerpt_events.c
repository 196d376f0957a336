#include "capture/filter/excerpt_source.h"
#include "capture/read/event_order.h"

static bool touches(const struct excerpt_source *source, const struct event *event)
{
    return excerpt_wants_time(source, event->time_ns, event->time_ns + event->duration_ns);
}

/* Its subject is the excerpt's already. Returns what it wrote. */
static struct event write_event(struct excerpt_source *source, struct event event)
{
    int64_t end_ns = excerpt_time(source, event.time_ns + event.duration_ns);
    event.track = excerpt_track(source, event.track);
    event.time_ns = excerpt_time(source, event.time_ns);
    event.duration_ns = end_ns - event.time_ns;
    event.text_bytes = event.text ? (uint32_t)strlen(event.text) : 0;
    writer_event(source->excerpt->writer, &event);
    return event;
}

static struct event copy_event(struct excerpt_source *source, struct event event)
{
    event.subject = copier_use(&source->copier, definition_of_subject(event.kind), event.subject);
    return write_event(source, event);
}

static void copy_marks(struct excerpt_source *source)
{
    array_each (mark, &source->capture->marks)
        if (mark->source != MARK_CALL && excerpt_wants_time(source, mark->time_ns, mark->time_ns))
            write_event(source,
                        (struct event){EVENT_MARK, mark->track, mark->time_ns,
                                       .subject = writer_text(source->excerpt->writer,
                                                              capture_text(source->capture, mark->name)),
                                       .value = mark->source});
    /* A part of a call is no frame. */
    array_each (call, &source->capture->calls)
        if (excerpt_wants_time(source, call->time_ns + call->duration_ns, call->time_ns))
            copy_event(source, (struct event){EVENT_MARK, call->track, call->time_ns, call->duration_ns,
                                              call->subject, .value = MARK_CALL});
}

static bool wants_gap(const struct excerpt_source *source, const struct event *gap)
{
    switch (gap->kind) {
    case EVENT_PAUSE:
    case EVENT_RESUME:
    case EVENT_STOP:
    case EVENT_DROPPED_MARKS:
    case EVENT_GARBLED:
    case EVENT_DAMAGE:
        return true;
    case EVENT_KEPT:
        return false;
    case EVENT_STRAY_ENDS: /* without what began before the start, these prove nothing */
    case EVENT_UNKNOWN_FREES:
        return source->filter->keeps_begun && excerpt_wants_track(source, gap->track);
    case EVENT_MISSED_SAMPLES:
        return excerpt_wants_series(source, "samples") && excerpt_wants_track(source, gap->track);
    default:
        return excerpt_wants_track(source, gap->track);
    }
}

static void copy_gaps(struct excerpt_source *source)
{
    array_each (gap, &source->capture->gaps) {
        bool is_damage = gap->kind == EVENT_DAMAGE;
        if (gap->kind == EVENT_SHORTAGE && touches(source, gap))
            copy_event(source, *gap);
        else if (touches(source, gap) && wants_gap(source, gap))
            write_event(source,
                        (struct event){is_damage ? EVENT_DROPPED_MARKS : gap->kind, gap->track, gap->time_ns,
                                       gap->duration_ns, .value = is_damage ? 0 : gap->value});
    }
}

static bool wants_subject(const struct excerpt_source *source, const struct event *note)
{
    switch (definition_of_subject(note->kind)) {
    case OF_TRACK:
        return note->subject < source->tracks.count && excerpt_wants_track(source, note->subject);
    case OF_SITE:
        return copier_has(&source->copier, OF_SITE, note->subject) &&
               excerpt_wants_series(source, EXCERPT_ZONES) && excerpt_wants_category(source, note->subject);
    default:
        return true;
    }
}

static void copy_note(void *context, const struct event *note)
{
    struct excerpt_source *source = context;
    if (touches(source, note) && excerpt_wants_track(source, note->track) && wants_subject(source, note))
        copy_event(source, *note);
}

static bool wants_span(const struct excerpt_source *source, const struct event *span)
{
    return excerpt_wants_series(source, EXCERPT_ZONES) && excerpt_wants_category(source, span->subject) &&
           excerpt_wants_track(source, span->track);
}

static uint64_t key_of_span(const struct event *span)
{
    return (uint64_t)span->time_ns ^ (uint64_t)span->subject << 40;
}

static void copy_span(void *context, const struct event *span)
{
    struct excerpt_source *source = context;
    const struct excerpt_filter *filter = source->filter;
    bool is_async = source->capture->tracks.items[span->track].is.kind == TRACK_ASYNC;
    bool has_begun = span->time_ns < filter->start_ns || map_get(&source->refused_spans, key_of_span(span));
    if (!touches(source, span) || !wants_span(source, span) ||
        (is_async && has_begun && !filter->keeps_begun))
        return;
    struct event event = *span;
    event.subject = copier_use(&source->copier, OF_SITE, span->subject);
    if (span->time_ns + span->duration_ns > filter->end_ns)
        event.kind = EVENT_UNFINISHED_SPAN;
    write_event(source, event);
}

static void close_span(struct excerpt_source *source, const struct open_span *span, int64_t time_ns)
{
    writer_event(source->excerpt->writer,
                 &(struct event){.kind = EVENT_SPAN_CLOSED, .time_ns = time_ns, .value = span->copy.value});
}

static void cut_span(struct excerpt_source *source, const struct open_span *span, int64_t time_ns)
{
    close_span(source, span, time_ns);
    writer_event(source->excerpt->writer,
                 &(struct event){EVENT_UNFINISHED_SPAN, span->copy.track, span->copy.time_ns,
                                 MAX(time_ns - span->copy.time_ns, 0), .subject = span->copy.subject});
    map_put(&source->refused_spans, span->key, true);
}

void excerpt_cut_spans(struct excerpt_source *source, int64_t time_ns)
{
    array_each (span, &source->open_spans)
        cut_span(source, span, time_ns);
    source->open_spans.count = 0;
}

/* The source has a whole span for each one that has closed since, and copy_span() will take that. */
static void update_open_spans(struct excerpt_source *source)
{
    size_t kept = 0;
    array_each (span, &source->open_spans) {
        const struct event *original = &source->capture->open_spans.items[span->position];
        if (!wants_span(source, original))
            cut_span(source, span, excerpt_time(source, source->copied_until_ns));
        else if (!original->track)
            close_span(source, span, span->copy.time_ns);
        else
            source->open_spans.items[kept++] = *span;
    }
    source->open_spans.count = kept;
}

static void copy_open_spans(struct excerpt_source *source)
{
    const struct excerpt_filter *filter = source->filter;
    const event_array *all = &source->capture->open_spans;
    for (size_t at = filter->keeps_begun ? 0 : source->seen_open_spans; at < all->count; at++) {
        const struct event *span = &all->items[at];
        bool is_in_time =
            span->time_ns <= filter->end_ns && (filter->keeps_begun || span->time_ns >= filter->start_ns);
        if (!span->track || !is_in_time)
            continue;
        if (!wants_span(source, span)) {
            map_put(&source->refused_spans, key_of_span(span), true);
            continue;
        }
        struct event copy = copy_event(source, (struct event){EVENT_SPAN_OPENED, span->track, span->time_ns,
                                                              .subject = span->subject,
                                                              .value = ++source->excerpt->span_count});
        array_push(&source->open_spans, (struct open_span){at, key_of_span(span), copy});
    }
    source->seen_open_spans = all->count;
}

void excerpt_copy_events(struct excerpt_source *source)
{
    struct capture *capture = source->capture;
    const struct excerpt_filter *filter = source->filter;
    if (!filter->is_half_open)
        copy_marks(source);
    copy_gaps(source);
    if (excerpt_wants_series(source, EXCERPT_NOTES))
        capture_visit_notes(capture, filter->start_ns, filter->end_ns, copy_note, source);
    update_open_spans(source);
    copy_open_spans(source);
    /* The visit would give them again, as unfinished. */
    event_array open_spans = capture->open_spans;
    capture->open_spans = (event_array){0};
    capture_visit_spans(capture, filter->start_ns, filter->end_ns, copy_span, source);
    capture->open_spans = open_spans;
}
