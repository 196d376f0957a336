#include "record/decoder.h"

#include "base/units.h"
#include "record/zone_batch.h"
#include "wire/clock.h"

enum {
    CLOCK_SKEW_TICKS = 1 << 24, /* far more than cores differ by */
};

/* Supplied times are on the program's word. Ones far in the future would stretch the whole capture. */
#define FURTHEST_SPAN_NS (10 * SECOND_NS)

/* Takes a run of one-word events that have known names and lie in the latest segment of time. */
static uint32_t take_plain_zones(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                                 uint32_t count)
{
    struct zone_batch batch;
    const struct time_segment *segment = &decoder->timebase->latest;
    uint32_t taken = zone_batch_fill(&batch, words, count, decoder->names.operations, segment,
                                     stream->ticks - segment->first_ticks);
    if (taken) {
        stream->ticks += batch.ticks[taken - 1];
        stream->zones_ns = batch.steps[taken - 1] * STEP_NS;
        writer_zones(decoder->writer, stream->track, batch.operations, batch.steps, taken);
    }
    return taken;
}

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

/* A record, copied out of shared memory but for its text. */
struct incoming {
    enum wire_operation operation;
    uint32_t name;
    int64_t time_ns;
    union {
        uint64_t number;
        struct wire_gap gap;
        struct wire_text text;
        struct wire_span span;
    } body;
    const char *shared_body;
    size_t body_bytes;
};

static bool take_zone(struct decoder *decoder, struct stream_state *stream, const struct incoming *in)
{
    traced_calls_meet(decoder->calls, &decoder->names, stream->process, in->name);
    uint32_t operation = in->operation == WIRE_END ? ZONE_END : arena_names_site(&decoder->names, in->name);
    if (in->operation == WIRE_BEGIN && !operation)
        return false;
    stream->zones_ns = in->time_ns;
    writer_zones(decoder->writer, stream->track, &operation, &(int64_t){in->time_ns / STEP_NS}, 1);
    return true;
}

static bool take_note(struct decoder *decoder, struct event event, const struct incoming *in)
{
    bool is_text = in->operation == WIRE_MESSAGE || in->operation == WIRE_ZONE_TEXT;
    if (is_text) {
        if (in->body.text.length > WIRE_MAX_TEXT_BYTES ||
            sizeof in->body.text + in->body.text.length > in->body_bytes)
            return false;
        event.kind = EVENT_MESSAGE;
        bool saves = in->operation == WIRE_MESSAGE && in->body.text.level == WIRE_SAVE_LEVEL;
        if (saves)
            writer_event(decoder->writer, &(struct event){EVENT_SAVE, event.track, .time_ns = event.time_ns});
        event.value = saves ? 0 : in->body.text.level;
        event.text = in->shared_body + sizeof in->body.text;
        event.text_bytes = in->body.text.length;
    } else {
        event.kind = in->operation == WIRE_INTEGER ? EVENT_INTEGER : EVENT_REAL;
        event.subject = arena_names_string(&decoder->names, in->name);
    }
    if (in->operation != WIRE_MESSAGE && !in->name) {
        event.kind += EVENT_ZONE_INTEGER - EVENT_INTEGER;
        event.subject = writer_innermost_site(decoder->writer, event.track);
    }
    writer_event(decoder->writer, &event);
    return true;
}

static bool take_span(struct decoder *decoder, struct stream_state *stream, struct event event,
                      const struct incoming *in)
{
    const struct wire_span *span = &in->body.span;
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
            roster_keyed_track(decoder->roster, stream->process, TRACK_SPANS,
                               arena_names_string(&decoder->names, span->track_name), event.time_ns);
    }
    writer_event(decoder->writer, &event);
    return true;
}

static bool take_record(struct decoder *decoder, struct stream_state *stream, const struct incoming *in)
{
    struct event event = {.track = stream->track, .time_ns = in->time_ns, .value = in->body.number};
    switch (in->operation) {
    case WIRE_BEGIN:
    case WIRE_END:
        return take_zone(decoder, stream, in);
    case WIRE_MOVE_OUT:
        writer_withdraw_zone(decoder->writer, stream->track, in->time_ns);
        return true;
    case WIRE_STRAY_END:
        decoder_count_stray_end(stream, in->time_ns);
        return true;
    case WIRE_CUT:
        writer_cut_zones(decoder->writer, stream->track, 0, in->time_ns);
        return true;
    case WIRE_GAP:
        writer_cut_zones(decoder->writer, stream->track, in->body.gap.zones_kept,
                         timebase_ns(decoder->timebase, in->body.gap.losses.since_ticks));
        return decoder_report_losses(decoder, stream, in->body.gap.losses, in->time_ns);
    case WIRE_INTEGER:
    case WIRE_REAL:
    case WIRE_ZONE_TEXT:
    case WIRE_MESSAGE:
        return take_note(decoder, event, in);
    case WIRE_SPAN:
        return take_span(decoder, stream, event, in);
    case WIRE_JAVA:
        return java_events_take(decoder->java, &decoder->names, decoder->roster, stream->process,
                                in->shared_body, in->body_bytes);
    case WIRE_PAUSE:
    case WIRE_RESUME:
    case WIRE_ASYNC_BEGIN:
    case WIRE_ASYNC_END: {
        struct process_event waiting = {in->operation, in->time_ns, decoder->process_events.count,
                                        stream,        in->name,    in->body.number};
        array_push(&decoder->process_events, waiting);
        return true;
    }
    case WIRE_STALL:
        event.kind = EVENT_STALL;
        event.duration_ns = MAX(timebase_ns(decoder->timebase, in->body.number) - in->time_ns, 0);
        event.value = 1;
        break;
    case WIRE_MARK:
        event.kind = EVENT_MARK;
        event.subject = arena_names_string(&decoder->names, in->name);
        event.value = in->body.number == WIRE_MARK_PRESENT ? MARK_PRESENT : MARK_PROBE;
        break;
    case WIRE_FIBER:
        event.kind = EVENT_FIBER;
        event.subject = in->body.number ? roster_keyed_track(decoder->roster, stream->process, TRACK_FIBER,
                                                             in->body.number, in->time_ns)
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

static bool copy_record(const uint32_t *words, uint32_t head, uint32_t available, struct wire_record *record)
{
    if (head >> 16 > available || (head >> 16) * sizeof *words < sizeof *record)
        return false;
    memcpy(record, words, sizeof *record);
    record->head = head;
    return true;
}

static enum decoded take_traced(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                                uint32_t head, uint32_t available)
{
    struct wire_record record;
    enum decoded outcome = copy_record(words, head, available, &record)
                               ? decoder_judge_time(decoder, record.ticks)
                               : DECODED_GARBAGE;
    if (outcome != DECODED_ALL)
        return outcome;
    stream->ticks = record.ticks;
    return tracing_take(decoder->tracing, &stream->traced, record, (const char *)words + sizeof record,
                        (head >> 16) * sizeof *words - sizeof record)
               ? DECODED_ALL
               : DECODED_GARBAGE;
}

/* Takes one event of any other kind, and sets `*length` to its words. */
static enum decoded take_one(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                             uint32_t head, uint32_t available, uint32_t *length)
{
    uint32_t operation = head & 0xffff;
    struct incoming in = {.operation = operation ? WIRE_BEGIN : WIRE_END, .name = operation};
    uint64_t ticks = stream->ticks + (head >> 16);
    uint64_t due_ticks = ticks;
    *length = 1;
    if (operation && operation < WIRE_FIRST_NAME) {
        struct wire_record record;
        *length = head >> 16;
        if (!copy_record(words, head, available, &record))
            return DECODED_GARBAGE;
        in = (struct incoming){.operation = (enum wire_operation)operation,
                               .name = record.name,
                               .shared_body = (const char *)words + sizeof record,
                               .body_bytes = *length * sizeof *words - sizeof record};
        memcpy(&in.body, in.shared_body, MIN(in.body_bytes, sizeof in.body));
        ticks = record.ticks;
        due_ticks = operation == WIRE_STALL ? MAX(ticks, in.body.number) : ticks;
    }
    enum decoded outcome = decoder_judge_time(decoder, due_ticks);
    if (outcome != DECODED_ALL)
        return outcome;
    stream->ticks = ticks;
    in.time_ns = timebase_ns(decoder->timebase, ticks);
    return take_record(decoder, stream, &in) ? DECODED_ALL : DECODED_GARBAGE;
}

enum decoded decoder_take_words(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                                uint32_t *at, uint32_t count)
{
    while (*at < count) {
        uint32_t head = __atomic_load_n(words + *at, __ATOMIC_RELAXED); /* once: it may change under us */
        uint32_t taken = head >> 16;
        enum decoded outcome = DECODED_ALL;
        if ((head & 0xffff) >= WIRE_STACK && (head & 0xffff) <= WIRE_LOCK_RELEASE)
            outcome = take_traced(decoder, stream, words + *at, head, count - *at);
        else if (!(taken = take_plain_zones(decoder, stream, words + *at, count - *at)))
            outcome = take_one(decoder, stream, words + *at, head, count - *at, &taken);
        if (outcome != DECODED_ALL)
            return outcome;
        *at += taken;
    }
    return DECODED_ALL;
}
