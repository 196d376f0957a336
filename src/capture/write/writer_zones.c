/* The part of the writer that takes zones, sifts them and packs them into blocks. */
#include "capture/writer_state.h"

enum {
    WITHDRAWAL_NS = 20 * 1000 * 1000, /* while sifting, a begin waits at least this long for the file */
};

/* Gaps go first too: zones must not outlive the news that some are missing. */
static void emit_zones(struct writer *writer, uint32_t track)
{
    struct zone_encoder *encoder = writer->tracks.items[track].zones;
    if (!encoder || !encoder->operations.count)
        return;
    writer_emit_records(writer, BLOCK_PROPERTIES, BLOCK_GAPS);
    struct block block =
        zone_encoder_finish_block(encoder, &writer->payload, writer->compressor, &writer->scratch);
    block.track = track;
    writer->totals.zones += block.count;
    writer_emit_block(writer, block);
}

static void encode_zones(struct writer *writer, uint32_t track, const uint32_t *operations,
                         const int64_t *steps, size_t count)
{
    struct zone_encoder *encoder = writer->tracks.items[track].zones;
    while (count) {
        size_t taken = MIN(count, ZONE_BLOCK_EVENTS - encoder->operations.count);
        zone_encoder_add(encoder, operations, steps, taken);
        if (encoder->operations.count == ZONE_BLOCK_EVENTS)
            emit_zones(writer, track);
        operations += taken;
        steps += taken;
        count -= taken;
    }
}

static void encode_sifted(struct writer *writer, uint32_t track)
{
    struct sifting *sifting = &writer->sifting;
    encode_zones(writer, track, sifting->operations.items, sifting->steps.items, sifting->operations.count);
    sifting->operations.count = 0;
}

void track_free_zones(struct track_state *state)
{
    if (state->zones)
        zone_encoder_free(state->zones);
    free(state->zones);
    state->zones = NULL;
    array_free(&state->sieve.open);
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

void writer_zones(struct writer *writer, uint32_t track, const uint32_t *operations, const int64_t *steps,
                  size_t count)
{
    struct track_state *state = &writer->tracks.items[track];
    if (!count || state->track.has_ended || writer->resume_ns == INT64_MAX)
        return;
    if (!state->zones) {
        state->zones = memory_zeroed(1, sizeof *state->zones);
        state->zones->step_ns = writer->step_ns;
    }
    if (!state->is_listed)
        array_push(&writer->listed_tracks, track);
    state->is_listed = true;
    if (writer->is_sifting) {
        zone_sieve_add(&state->sieve, &writer->sifting, operations, steps, count);
        encode_sifted(writer, track);
    } else {
        encode_zones(writer, track, operations, steps, count);
    }
}

void writer_cut_zones(struct writer *writer, uint32_t track, size_t keep, int64_t time_ns)
{
    const struct track_state *state = &writer->tracks.items[track];
    while (state->zones && (writer->is_sifting ? state->sieve.open.count : state->zones->open.count) > keep)
        writer_zones(writer, track, &(uint32_t){ZONE_CUT}, &(int64_t){time_ns / writer->step_ns}, 1);
}

void writer_withdraw_zone(struct writer *writer, uint32_t track, int64_t time_ns)
{
    struct zone_sieve *sieve = &writer->tracks.items[track].sieve;
    if (!zone_sieve_withdraw(sieve))
        writer_zones(writer, track, &(uint32_t){ZONE_END}, &(int64_t){time_ns / writer->step_ns}, 1);
}

uint32_t writer_innermost_site(const struct writer *writer, uint32_t track)
{
    const struct track_state *state = &writer->tracks.items[track];
    if (writer->is_sifting)
        return zone_sieve_own_site(&state->sieve, &writer->sifting);
    return state->zones && state->zones->open.count ? array_last(&state->zones->open)->site : 0;
}

void writer_flush_zones(struct writer *writer, int64_t time_ns)
{
    size_t kept = 0;
    array_each (id, &writer->listed_tracks) {
        struct track_state *state = &writer->tracks.items[*id];
        bool holds_back =
            zone_sieve_age(&state->sieve, &writer->sifting, (time_ns - WITHDRAWAL_NS) / writer->step_ns);
        encode_sifted(writer, *id);
        state->is_listed = state->zones && (state->zones->operations.count || holds_back);
        emit_zones(writer, *id);
        if (state->is_listed)
            writer->listed_tracks.items[kept++] = *id;
        else if (state->zones)
            zone_encoder_shrink(state->zones);
    }
    writer->listed_tracks.count = kept;
}

int64_t writer_end_zones(struct writer *writer, uint32_t track, int64_t end_ns)
{
    struct track_state *state = &writer->tracks.items[track];
    writer_cut_zones(writer, track, 0, end_ns);
    emit_zones(writer, track);
    end_ns = MAX(end_ns, state->zones->last * writer->step_ns);
    track_free_zones(state);
    return end_ns;
}
