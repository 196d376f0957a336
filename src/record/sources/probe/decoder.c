#include "record/sources/probe/decoder.h"

#include "base/units.h"
#include "record/sources/graphics/graphics.h"
#include "wire/clock.h"

enum {
    CLOCK_SKEW_TICKS = 1 << 24, /* far more than cores differ by */
};

/* Supplied times are on the program's word. Ones far in the future would stretch the whole capture. */
#define FURTHEST_SPAN_NS (10 * SECOND_NS)

bool decoder_is_possible_count(const struct decoder *decoder, uint64_t events)
{
    return events <= (uint64_t)(monotonic_ns() - decoder->timebase->origin_ns);
}

bool decoder_report_losses(struct decoder *decoder, struct stream_state *stream, struct wire_losses losses,
                           int64_t time_ns)
{
    if (losses.events <= stream->reported.events)
        return true;
    if (!decoder_is_possible_count(decoder, losses.events) ||
        !decoder_is_possible_count(decoder, losses.marks))
        return false;
    int64_t since_ns =
        MIN(MAX(timebase_ns(decoder->timebase, losses.since_ticks), stream->reported_until_ns), time_ns);
    struct event event = {.kind = EVENT_DROPPED,
                          .track = stream->track,
                          .time_ns = since_ns,
                          .duration_ns = time_ns - since_ns,
                          .value = losses.events - stream->reported.events};
    writer_event(decoder->writer, &event);
    if (losses.marks > stream->reported.marks) {
        event.kind = EVENT_DROPPED_MARKS;
        event.value = losses.marks - stream->reported.marks;
        writer_event(decoder->writer, &event);
    }
    stream->reported = losses;
    stream->reported_until_ns = time_ns;
    stream->process->dropped_until_ns = MAX(stream->process->dropped_until_ns, time_ns);
    return true;
}

void decoder_count_stray_end(struct stream_state *stream, int64_t time_ns)
{
    stream->first_stray_ns = stream->stray_ends ? MIN(stream->first_stray_ns, time_ns) : time_ns;
    stream->last_stray_ns = MAX(stream->last_stray_ns, time_ns);
    stream->stray_ends++;
}

void decoder_report_stray_ends(struct decoder *decoder, struct stream_state *stream)
{
    if (stream->stray_ends)
        writer_event(decoder->writer,
                     &(struct event){.kind = EVENT_STRAY_ENDS,
                                     .track = stream->track,
                                     .time_ns = stream->first_stray_ns,
                                     .duration_ns = stream->last_stray_ns - stream->first_stray_ns,
                                     .value = stream->stray_ends});
    stream->stray_ends = 0;
}

static bool take_note(struct decoder *decoder, struct event event, const struct incoming *in,
                      const char *body)
{
    bool is_text = in->operation == WIRE_MESSAGE || in->operation == WIRE_ZONE_TEXT;
    if (is_text) {
        struct wire_text text = incoming_body(in, body).text;
        if (text.length > WIRE_MAX_TEXT_BYTES || sizeof text + text.length > in->body_bytes)
            return false;
        event.kind = EVENT_MESSAGE;
        bool saves = in->operation == WIRE_MESSAGE && text.level == WIRE_SAVE_LEVEL;
        if (saves)
            writer_event(decoder->writer, &(struct event){EVENT_SAVE, event.track, .time_ns = event.time_ns});
        event.value = saves ? 0 : text.level;
        event.text = body + sizeof text;
        event.text_bytes = text.length;
    } else {
        event.kind = in->operation == WIRE_INTEGER ? EVENT_INTEGER : EVENT_REAL;
        event.subject = arena_names_string(&decoder->names, in->name);
    }
    if (in->operation != WIRE_MESSAGE && !in->name) {
        event.kind += EVENT_ZONE_INTEGER - EVENT_INTEGER;
        event.subject = in->zone_site;
    }
    writer_event(decoder->writer, &event);
    return true;
}

static bool take_span(struct decoder *decoder, struct stream_state *stream, struct event event,
                      const struct incoming *in, const struct wire_span *span)
{
    uint64_t origin_ns = (uint64_t)decoder->timebase->origin_ns;
    uint32_t site = arena_names_site(&decoder->names, in->name);
    if (!site)
        return false;
    if (span->end_ns < span->start_ns || span->end_ns < origin_ns ||
        span->end_ns - origin_ns > (uint64_t)(in->time_ns + FURTHEST_SPAN_NS)) {
        event.kind = EVENT_BAD_SPANS;
        event.value = 1;
    } else {
        uint64_t start_ns = MAX(span->start_ns, origin_ns);
        event = (struct event){.kind = EVENT_SPAN,
                               .subject = site,
                               .time_ns = (int64_t)(start_ns - origin_ns),
                               .duration_ns = (int64_t)(span->end_ns - start_ns)};
        event.track =
            process_tracks_keyed_track(decoder->processes, stream->process, TRACK_SPANS,
                                       arena_names_string(&decoder->names, span->track_name), event.time_ns);
    }
    writer_event(decoder->writer, &event);
    return true;
}

bool decoder_take_record(struct decoder *decoder, struct stream_state *stream, const struct incoming *in,
                         const void *body)
{
    if (incoming_is_traced(in))
        return tracing_take(decoder->tracing, &stream->traced,
                            (struct wire_record){in->operation, in->name, in->ticks}, in->time_ns, body,
                            in->body_bytes);
    union incoming_body copy = incoming_body(in, body);
    struct event event = {.track = stream->track, .time_ns = in->time_ns, .value = copy.number};
    switch (in->operation) {
    case WIRE_GAP:
        return decoder_report_losses(decoder, stream, copy.gap.losses, in->time_ns);
    case WIRE_INTEGER:
    case WIRE_REAL:
    case WIRE_ZONE_TEXT:
    case WIRE_MESSAGE:
        return take_note(decoder, event, in, body);
    case WIRE_SPAN:
        return take_span(decoder, stream, event, in, &copy.span);
    case WIRE_GRAPHICS_CALL:
    case WIRE_GPU_WORK:
        return decoder->graphics &&
               (in->operation == WIRE_GPU_WORK ? graphics_take_gpu_work : graphics_take_call)(
                   decoder->graphics,
                   &(struct graphics_record){&decoder->names, decoder->processes, stream->process,
                                             stream->track, in->name, in->time_ns, body, in->body_bytes});
    case WIRE_AGENT:
        return decoder->agent && decoder->agent->take(decoder->agent, &decoder->names, decoder->processes,
                                                      stream->process, body, in->body_bytes);
    case WIRE_PAUSE:
    case WIRE_RESUME:
    case WIRE_ASYNC_BEGIN:
    case WIRE_ASYNC_END: {
        struct process_event waiting = {in->operation, in->time_ns, decoder->process_events.count,
                                        stream,        in->name,    copy.number};
        array_push(&decoder->process_events, waiting);
        return true;
    }
    case WIRE_STALL:
        event.kind = EVENT_STALL;
        event.duration_ns = MAX(timebase_ns(decoder->timebase, copy.number) - in->time_ns, 0);
        event.value = 1;
        break;
    case WIRE_MARK:
        event.kind = EVENT_MARK;
        event.subject = arena_names_string(&decoder->names, in->name);
        event.value = copy.number == WIRE_MARK_PRESENT ? MARK_PRESENT : MARK_PROBE;
        break;
    case WIRE_FIBER:
        event.kind = EVENT_FIBER;
        event.subject = copy.number ? process_tracks_keyed_track(decoder->processes, stream->process,
                                                                 TRACK_FIBER, copy.number, in->time_ns)
                                    : 0;
        event.value = 0;
        break;
    default:
        return false;
    }
    writer_event(decoder->writer, &event);
    return true;
}

enum decoded decoder_judge_time(const struct decoder *decoder, uint64_t ticks)
{
    if (ticks <= decoder->until_ticks)
        return DECODED_ALL;
    return ticks > wire_ticks(decoder->timebase->use_counter) + CLOCK_SKEW_TICKS ? DECODED_GARBAGE
                                                                                 : DECODED_UP_TO_LIMIT;
}
