/* The part of the writer that takes zones, sifts them and packs them into blocks. */
#include "capture/write/writer_state.h"

enum {
    WITHDRAWAL_NS = 20 * 1000 * 1000, /* while sifting, a begin waits at least this long for the file */
    WIDENED_EVENTS = 1024,
};

struct writer_shard *writer_shard_new(struct writer *writer)
{
    struct writer_shard *shard = memory_zeroed(1, sizeof *shard);
    *shard =
        (struct writer_shard){writer, memory_require(ZSTD_createCCtx()), .sifting.rules = &writer->rules};
    return shard;
}

void writer_shard_free(struct writer_shard *shard)
{
    ZSTD_freeCCtx(shard->compressor);
    array_free(&shard->payload);
    array_free(&shard->sifting.operations);
    array_free(&shard->sifting.steps);
    free(shard);
}

struct writer_shard *writer_own_shard(struct writer *writer)
{
    return writer->own;
}

/* Gaps go first too: zones must not outlive the news that some are missing. */
static void append_finished(struct writer *writer, struct track_state *state)
{
    if (!state->finished.count)
        return;
    writer_emit_records(writer, BLOCK_PROPERTIES, BLOCK_GAPS);
    writer->totals.zones += state->finished_zones;
    writer_emit_bytes(writer, &state->finished);
    state->finished_zones = 0;
}

void writer_shard_finish_block(struct writer_shard *shard, uint32_t track)
{
    struct track_state *state = &shard->writer->tracks.items[track];
    if (!state->zones || !state->zones->operations.count)
        return;
    struct block block = zone_encoder_finish_block(state->zones, &shard->payload, shard->compressor);
    block.track = track;
    state->finished_zones += block.count;
    seal_block(&state->finished, block, &shard->payload);
    if (!state->is_lent)
        append_finished(shard->writer, state);
}

size_t writer_pending_zone_events(const struct writer *writer, uint32_t track)
{
    const struct zone_encoder *encoder = writer->tracks.items[track].zones;
    return encoder ? encoder->operations.count : 0;
}

static void encode_zones(struct writer_shard *shard, uint32_t track, const uint32_t *operations,
                         const int64_t *steps, size_t count)
{
    struct zone_encoder *encoder = shard->writer->tracks.items[track].zones;
    while (count) {
        size_t taken = MIN(count, ZONE_BLOCK_EVENTS - encoder->operations.count);
        zone_encoder_add(encoder, operations, steps, taken);
        if (encoder->operations.count == ZONE_BLOCK_EVENTS)
            writer_shard_finish_block(shard, track);
        operations += taken;
        steps += taken;
        count -= taken;
    }
}

static void encode_sifted(struct writer_shard *shard, uint32_t track)
{
    struct sifting *sifting = &shard->sifting;
    encode_zones(shard, track, sifting->operations.items, sifting->steps.items, sifting->operations.count);
    sifting->operations.count = 0;
}

void track_free_zones(struct track_state *state)
{
    if (state->zones)
        zone_encoder_free(state->zones);
    free(state->zones);
    state->zones = NULL;
    array_free(&state->sieve.open);
    array_free(&state->finished);
}

void writer_start_sifting(struct writer *writer)
{
    if (writer->is_sifting)
        return;
    writer->is_sifting = true;
    array_each (state, &writer->tracks) {
        if (!state->zones)
            continue;
        array_each (zone, &state->zones->open)
            array_push(&state->sieve.open, (struct sifted_zone){.site = zone->site});
        state->sieve.passed = state->sieve.open.count;
    }
}

static void note_active(struct writer *writer, uint32_t track)
{
    struct track_state *state = &writer->tracks.items[track];
    writer_note_timed(writer, track);
    if (!state->is_listed)
        array_push(&writer->listed_tracks, track);
    state->is_listed = state->is_active = true;
}

bool writer_lend_track(struct writer *writer, uint32_t track)
{
    bool was_lent = writer->tracks.items[track].is_lent;
    writer->tracks.items[track].is_lent = true;
    return !was_lent;
}

void writer_take_back_track(struct writer *writer, uint32_t track)
{
    struct track_state *state = &writer->tracks.items[track];
    state->is_lent = false;
    if (state->zones)
        note_active(writer, track);
    append_finished(writer, state);
}

/* Returns NULL if the track takes no zones now. */
static struct zone_encoder *encoder_of(struct writer *writer, uint32_t track)
{
    struct track_state *state = &writer->tracks.items[track];
    if (state->track.has_ended || writer->resume_ns == INT64_MAX)
        return NULL;
    if (!state->zones) {
        state->zones = memory_zeroed(1, sizeof *state->zones);
        state->zones->step_ns = writer->step_ns;
    }
    if (!state->is_active && !state->is_lent)
        note_active(writer, track);
    return state->zones;
}

void writer_shard_zones(struct writer_shard *shard, uint32_t track, const uint32_t *operations,
                        const int64_t *steps, size_t count)
{
    struct writer *writer = shard->writer;
    if (!count || !encoder_of(writer, track))
        return;
    if (writer->is_sifting) {
        zone_sieve_add(&writer->tracks.items[track].sieve, &shard->sifting, operations, steps, count);
        encode_sifted(shard, track);
    } else {
        encode_zones(shard, track, operations, steps, count);
    }
}

static void sift_short_zones(struct writer_shard *shard, uint32_t track, int64_t step,
                             const uint16_t *operations, const uint16_t *deltas, size_t count)
{
    uint32_t widened[WIDENED_EVENTS];
    int64_t steps[WIDENED_EVENTS];
    for (size_t at = 0; at < count;) {
        size_t taken = MIN(count - at, WIDENED_EVENTS);
        for (size_t i = 0; i < taken; i++, at++) {
            widened[i] = operations[at];
            steps[i] = step += deltas[at];
        }
        writer_shard_zones(shard, track, widened, steps, taken);
    }
}

void writer_shard_short_zones(struct writer_shard *shard, uint32_t track, int64_t step,
                              const uint16_t *operations, const uint16_t *deltas, size_t count)
{
    if (shard->writer->is_sifting) {
        sift_short_zones(shard, track, step, operations, deltas, count);
        return;
    }
    struct zone_encoder *encoder = encoder_of(shard->writer, track);
    for (size_t at = 0; encoder && at < count;) {
        size_t taken = MIN(count - at, ZONE_BLOCK_EVENTS - encoder->operations.count);
        step = zone_encoder_add_short(encoder, step, operations + at, deltas + at, taken);
        if (encoder->operations.count == ZONE_BLOCK_EVENTS)
            writer_shard_finish_block(shard, track);
        at += taken;
    }
}

void writer_zones(struct writer *writer, uint32_t track, const uint32_t *operations, const int64_t *steps,
                  size_t count)
{
    writer_shard_zones(writer->own, track, operations, steps, count);
}

void writer_shard_cut_zones(struct writer_shard *shard, uint32_t track, size_t keep, int64_t time_ns)
{
    const struct writer *writer = shard->writer;
    const struct track_state *state = &writer->tracks.items[track];
    while (state->zones && (writer->is_sifting ? state->sieve.open.count : state->zones->open.count) > keep)
        writer_shard_zones(shard, track, &(uint32_t){ZONE_CUT}, &(int64_t){time_ns / writer->step_ns}, 1);
}

void writer_cut_zones(struct writer *writer, uint32_t track, size_t keep, int64_t time_ns)
{
    writer_shard_cut_zones(writer->own, track, keep, time_ns);
}

void writer_shard_withdraw_zone(struct writer_shard *shard, uint32_t track, int64_t time_ns)
{
    struct writer *writer = shard->writer;
    if (!zone_sieve_withdraw(&writer->tracks.items[track].sieve))
        writer_shard_zones(shard, track, &(uint32_t){ZONE_END}, &(int64_t){time_ns / writer->step_ns}, 1);
}

uint32_t writer_innermost_site(const struct writer *writer, uint32_t track)
{
    const struct track_state *state = &writer->tracks.items[track];
    if (writer->is_sifting)
        return zone_sieve_own_site(&state->sieve, &writer->rules);
    return state->zones && state->zones->open.count ? array_last(&state->zones->open)->site : 0;
}

void writer_flush_zones(struct writer *writer, int64_t time_ns)
{
    size_t kept = 0;
    array_each (id, &writer->listed_tracks) {
        struct track_state *state = &writer->tracks.items[*id];
        bool holds_back =
            zone_sieve_age(&state->sieve, &writer->own->sifting, (time_ns - WITHDRAWAL_NS) / writer->step_ns);
        encode_sifted(writer->own, *id);
        state->is_listed = state->zones && (state->is_active || state->zones->operations.count || holds_back);
        state->is_active = false;
        writer_shard_finish_block(writer->own, *id);
        if (state->is_listed) {
            writer->listed_tracks.items[kept++] = *id;
        } else if (state->zones) {
            zone_encoder_shrink(state->zones);
            array_free(&state->finished);
        }
    }
    writer->listed_tracks.count = kept;
}

int64_t writer_end_zones(struct writer *writer, uint32_t track, int64_t end_ns)
{
    struct track_state *state = &writer->tracks.items[track];
    writer_cut_zones(writer, track, 0, end_ns);
    writer_shard_finish_block(writer->own, track);
    append_finished(writer, state);
    end_ns = MAX(end_ns, state->zones->last * writer->step_ns);
    track_free_zones(state);
    return end_ns;
}
