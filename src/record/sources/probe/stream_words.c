#include "record/sources/probe/stream_words.h"

#include "record/sources/probe/zone_batch.h"

enum {
    MAX_WAITING_BYTES = 1 << 20
};

static struct writer_shard *shard_of(const struct decoder *decoder, const struct stream_state *stream)
{
    return stream->shard ? stream->shard : writer_own_shard(decoder->writer);
}

/* Readers place a value or an allocation in its zone and frame by its time alone. So where the clock gives it
 * the same step as the next begin, end or mark of its thread, that edge moves to the step after. */
static int64_t place_instant(struct stream_state *stream, int64_t time_ns)
{
    time_ns = MAX(time_ns, stream->edge_ns);
    stream->next_edge_ns = MAX(stream->next_edge_ns, time_ns + STEP_NS);
    return time_ns;
}

static int64_t place_edge(struct stream_state *stream, int64_t time_ns)
{
    return stream->edge_ns = MAX(time_ns, stream->next_edge_ns);
}

/* Takes a run of one-word events that have known names and lie in the latest segment of time. */
static uint32_t take_plain_zones(const struct decoder *decoder, struct stream_state *stream,
                                 const uint32_t *words, uint32_t count)
{
    struct zone_batch batch;
    const struct time_segment *segment = &decoder->timebase->latest;
    uint32_t taken = zone_batch_fill(&batch, words, count, decoder->names.short_operations, segment,
                                     stream->ticks - segment->first_ticks);
    if (!taken)
        return 0;
    /* Events before the earliest place for an edge move up to it. */
    int64_t start_step = batch.start_step, earliest_step = stream->next_edge_ns / STEP_NS;
    for (uint32_t i = 0; i < taken && start_step < earliest_step; i++) {
        uint16_t passed = (uint16_t)MIN(batch.deltas[i], earliest_step - start_step);
        batch.deltas[i] -= passed;
        start_step += passed;
    }
    stream->ticks += batch.ticks;
    stream->zones_ns = place_edge(stream, batch.last_step * STEP_NS);
    writer_shard_short_zones(shard_of(decoder, stream), stream->track, MAX(start_step, earliest_step),
                             batch.operations, batch.deltas, taken);
    return taken;
}

static bool is_known_site(const struct decoder *decoder, uint32_t name)
{
    return name >= WIRE_FIRST_NAME && name < WIRE_NAMES && decoder->names.operations[name];
}

static enum decoded take_zone(struct decoder *decoder, struct stream_state *stream, const struct incoming *in)
{
    if (in->operation == WIRE_BEGIN && !is_known_site(decoder, in->name)) {
        traced_calls_meet(decoder->calls, &decoder->names, stream->process, in->name);
        if (!arena_names_site(&decoder->names, in->name))
            return DECODED_GARBAGE;
    }
    uint32_t operation = in->operation == WIRE_END ? ZONE_END : decoder->names.operations[in->name] - 1;
    stream->zones_ns = place_edge(stream, in->time_ns);
    writer_shard_zones(shard_of(decoder, stream), stream->track, &operation,
                       &(int64_t){stream->zones_ns / STEP_NS}, 1);
    return DECODED_ALL;
}

/* A waiting record is followed by a copy of its body, since its chunk may be given back. */
static enum decoded pass_on(struct decoder *decoder, struct stream_state *stream, const struct incoming *in,
                            const void *body)
{
    stream->record_count++;
    if (!stream->shard)
        return decoder_take_record(decoder, stream, in, body) ? DECODED_ALL : DECODED_GARBAGE;
    bytes_append(&stream->waiting, in, sizeof *in);
    bytes_append(&stream->waiting, body, in->body_bytes);
    return DECODED_ALL;
}

int64_t stream_words_catch_up(struct decoder *decoder, struct stream_state *stream)
{
    int64_t garbage_ns = -1;
    struct incoming in;
    for (size_t at = 0; at < stream->waiting.count; at += sizeof in + in.body_bytes) {
        memcpy(&in, stream->waiting.items + at, sizeof in);
        if (!decoder_take_record(decoder, stream, &in, stream->waiting.items + at + sizeof in) &&
            garbage_ns < 0)
            garbage_ns = in.time_ns;
    }
    array_free(&stream->waiting);
    return garbage_ns;
}

static enum decoded take_event(struct decoder *decoder, struct stream_state *stream, struct incoming *in,
                               const void *body)
{
    switch (in->operation) {
    case WIRE_BEGIN:
    case WIRE_END:
        return take_zone(decoder, stream, in);
    case WIRE_MOVE_OUT:
        writer_shard_withdraw_zone(shard_of(decoder, stream), stream->track, in->time_ns);
        return DECODED_ALL;
    case WIRE_STRAY_END:
        decoder_count_stray_end(stream, in->time_ns);
        return DECODED_ALL;
    case WIRE_CUT:
        writer_shard_cut_zones(shard_of(decoder, stream), stream->track, 0, in->time_ns);
        return DECODED_ALL;
    case WIRE_GAP: {
        struct wire_gap gap = incoming_body(in, body).gap;
        writer_shard_cut_zones(shard_of(decoder, stream), stream->track, gap.zones_kept,
                               timebase_ns(decoder->timebase, gap.losses.since_ticks));
        break;
    }
    case WIRE_INTEGER:
    case WIRE_REAL:
    case WIRE_ZONE_TEXT:
    case WIRE_MESSAGE:
        in->zone_site = in->name ? 0 : writer_innermost_site(decoder->writer, stream->track);
        in->time_ns = place_instant(stream, in->time_ns);
        break;
    case WIRE_MARK:
        in->time_ns = place_edge(stream, in->time_ns);
        break;
    default:
        if (incoming_is_traced(in))
            in->time_ns = place_instant(stream, in->time_ns);
    }
    return pass_on(decoder, stream, in, body);
}

/* Takes one event of any kind, and sets `*length` to its words. */
static enum decoded take_one(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                             uint32_t head, uint32_t available, uint32_t *length)
{
    uint32_t operation = head & 0xffff;
    struct incoming in = {operation ? WIRE_BEGIN : WIRE_END, operation,
                          .ticks = stream->ticks + (head >> 16)};
    const void *body = words;
    *length = 1;
    if (operation && operation < WIRE_FIRST_NAME) {
        struct wire_record record;
        *length = head >> 16;
        if (*length > available || *length * sizeof *words < sizeof record)
            return DECODED_GARBAGE;
        memcpy(&record, words, sizeof record);
        body = (const char *)words + sizeof record;
        in = (struct incoming){(enum wire_operation)operation, record.name, record.ticks,
                               .body_bytes = (uint32_t)(*length * sizeof *words - sizeof record)};
    }
    enum decoded outcome = decoder_judge_time(
        decoder, operation == WIRE_STALL ? MAX(in.ticks, incoming_body(&in, body).number) : in.ticks);
    if (outcome != DECODED_ALL)
        return outcome;
    if (stream->shard && ((in.operation == WIRE_BEGIN && !is_known_site(decoder, in.name)) ||
                          stream->waiting.count > MAX_WAITING_BYTES))
        return DECODED_PART;
    stream->ticks = in.ticks;
    in.time_ns = timebase_ns(decoder->timebase, in.ticks);
    return take_event(decoder, stream, &in, body);
}

enum decoded stream_words_take(struct decoder *decoder, struct stream_state *stream, const uint32_t *words,
                               uint32_t *at, uint32_t stop, uint32_t count)
{
    while (*at < stop) {
        uint32_t head = __atomic_load_n(words + *at, __ATOMIC_RELAXED); /* once: it may change under us */
        bool is_record = (head & 0xffff) && (head & 0xffff) < WIRE_FIRST_NAME;
        uint32_t taken = is_record ? 0 : take_plain_zones(decoder, stream, words + *at, stop - *at);
        enum decoded outcome =
            taken ? DECODED_ALL : take_one(decoder, stream, words + *at, head, count - *at, &taken);
        if (outcome != DECODED_ALL)
            return outcome;
        *at += taken;
    }
    return *at < count ? DECODED_PART : DECODED_ALL;
}
