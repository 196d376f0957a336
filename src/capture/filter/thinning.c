#include "capture/filter/thinning.h"

#include "capture/codec/records.h"
#include "capture/read/series_reader.h"

struct thinning_job {
    struct block_buffers *buffers;
    const struct raw_block *block;
    const interval_array *wanted, *written;
    struct thinned_writer *thinned;
    bool has_passed;
};

static bool passes(const struct thinning_job *job, int64_t first_ns, int64_t last_ns)
{
    return intervals_touch(job->wanted, first_ns, last_ns) &&
           !intervals_touch(job->written, first_ns, last_ns);
}

static void thin_events(struct thinning_job *job)
{
    records_get_events(&job->buffers->contents, &job->buffers->events);
    array_each (event, &job->buffers->events) {
        if (!passes(job, event->time_ns, event->time_ns + event->duration_ns))
            continue;
        thinned_writer_event(job->thinned, event);
        job->has_passed = true;
    }
}

static bool has_heap_entry(const interval_array *stretches, const struct entry *entry)
{
    return intervals_touch(stretches, entry->born_ns, entry->born_ns) ||
           (entry->state != STATE_LEAKED && intervals_touch(stretches, entry->time_ns, entry->time_ns));
}

static void thin_entries(struct thinning_job *job)
{
    const struct block *block = &job->block->header;
    struct series_writer *series = &job->thinned->series;
    entry_array *entries = &job->buffers->entries;
    const struct capture *known = job->thinned->dictionary->capture;
    capture_decode_entries(known, block, &job->buffers->contents, entries);
    const struct series *is = &known->series.items[block->series - 1].is;
    size_t count = entries->count, kept = 0;
    array_each (entry, entries) {
        if (block->type == BLOCK_HEAP
                ? !has_heap_entry(job->wanted, entry) || has_heap_entry(job->written, entry)
                : !passes(job, entry->time_ns, entry_end_ns(is, entry)))
            continue;
        copier_translate_entry(&job->thinned->copier, entry);
        entries->items[kept++] = *entry;
    }
    entries->count = kept;
    job->has_passed = kept;
    /* As it is, its frees refer back to their allocations, which takes less room. */
    if (block->type == BLOCK_HEAP && kept == count) {
        series_writer_flush(series);
        writer_copy_block(job->thinned->writer, *block, job->block->payload);
        return;
    }
    array_each (entry, entries)
        series_writer_copy_entry(series, block->series, entry);
}

/* Tests times that only move forward against a set of intervals. */
struct sweep {
    const struct interval *at, *end;
};

static struct sweep sweep_from(const interval_array *intervals, int64_t time_ns)
{
    return intervals->count ? (struct sweep){intervals->items + intervals_first_after(intervals, time_ns),
                                             intervals->items + intervals->count}
                            : (struct sweep){0};
}

static inline bool sweep_touches(struct sweep *sweep, int64_t first_ns, int64_t last_ns)
{
    while (sweep->at != sweep->end && sweep->at->end_ns <= first_ns)
        sweep->at++;
    return sweep->at != sweep->end && sweep->at->start_ns <= last_ns;
}

static void start_piece(struct thinning_job *job, int64_t time_ns)
{
    struct zone_encoder *encoder = &job->buffers->encoder;
    encoder->last = time_ns / encoder->step_ns;
    encoder->open.count = 0;
    array_each (zone, &job->buffers->open) {
        copier_use(&job->thinned->copier, OF_SITE, zone->site);
        array_push(&encoder->open, (struct open_zone){zone->start / encoder->step_ns, zone->site});
    }
}

static void write_zones(struct thinning_job *job, struct block block, const uint8_t *payload)
{
    block.track = job->block->header.track;
    copier_use(&job->thinned->copier, OF_TRACK, block.track);
    writer_copy_block(job->thinned->writer, block, payload);
    job->has_passed = true;
}

static void end_piece(struct thinning_job *job)
{
    struct block_buffers *buffers = job->buffers;
    if (!buffers->encoder.operations.count)
        return;
    if (!buffers->compressor)
        buffers->compressor = memory_require(ZSTD_createCCtx());
    buffers->payload.count = 0;
    struct block block = zone_encoder_finish_block(&buffers->encoder, &buffers->payload, buffers->compressor);
    block.payload_bytes = (uint32_t)buffers->payload.count;
    write_zones(job, block, buffers->payload.items);
}

static void copy_zones(struct thinning_job *job, struct zone_decoder decoder)
{
    array_each (zone, &job->buffers->open)
        copier_use(&job->thinned->copier, OF_SITE, zone->site);
    /* Only a wide operation needs the decoder, which is several times as slow. */
    size_t at = 0;
    for (uint32_t operation;
         at < decoder.count && (operation = decoder.low[at] | decoder.high[at] << 8) != WIDE_OPERATION; at++)
        copier_use(&job->thinned->copier, OF_SITE, operation);
    while (at < decoder.count && decoder.at < decoder.count)
        copier_use(&job->thinned->copier, OF_SITE, zone_decoder_next(&decoder));
    write_zones(job, job->block->header, job->block->payload);
}

/* An operation stands for the time since the one before. Each run of those that pass becomes a block. */
static void thin_zones(struct thinning_job *job)
{
    struct block_buffers *buffers = job->buffers;
    const struct block *block = &job->block->header;
    struct zone_decoder started;
    struct cursor wide;
    if (!zone_decoder_start(&started, &wide, block, &buffers->contents, &buffers->open))
        return;
    struct sweep wanted = sweep_from(job->wanted, block->first_ns),
                 written = sweep_from(job->written, block->first_ns);
    if (wanted.at != wanted.end && wanted.at->start_ns <= block->first_ns &&
        wanted.at->end_ns > block->last_ns &&
        !intervals_touch(job->written, block->first_ns, job->block->until_ns)) {
        copy_zones(job, started);
        return;
    }
    buffers->encoder.step_ns = started.step_ns;
    for (struct zone_decoder decoder = started; decoder.at < decoder.count;) {
        int64_t before_ns = decoder.time_ns;
        uint32_t operation = zone_decoder_next(&decoder);
        int64_t until_ns = decoder.at < decoder.count ? decoder.time_ns : job->block->until_ns;
        if (sweep_touches(&wanted, before_ns, until_ns) && !sweep_touches(&written, before_ns, until_ns)) {
            if (!buffers->encoder.operations.count)
                start_piece(job, before_ns);
            copier_use(&job->thinned->copier, OF_SITE, operation);
            zone_encoder_add(&buffers->encoder, &operation, &(int64_t){decoder.time_ns / decoder.step_ns}, 1);
        } else if (buffers->encoder.operations.count) {
            end_piece(job);
        } else if (wanted.at == wanted.end) {
            break;
        }
        open_zones_apply(&buffers->open, operation, decoder.time_ns);
    }
    end_piece(job);
}

bool thin_block(struct block_buffers *buffers, const struct raw_block *block, const interval_array *wanted,
                const interval_array *written, struct thinned_writer *thinned)
{
    const struct block *header = &block->header;
    struct thinning_job job = {buffers, block, wanted, written, thinned, false};
    if (!intervals_touch(wanted, header->type == BLOCK_HEAP ? 0 : header->first_ns,
                         header->type == BLOCK_ZONES ? block->until_ns : header->last_ns) ||
        !block_unpack(&buffers->contents, block->payload, header->payload_bytes))
        return false;
    (header->type == BLOCK_ZONES ? thin_zones : header->series ? thin_entries : thin_events)(&job);
    return job.has_passed;
}

void block_buffers_free(struct block_buffers *buffers)
{
    block_contents_free(&buffers->contents);
    array_free(&buffers->entries);
    array_free(&buffers->events);
    array_free(&buffers->open);
    zone_encoder_free(&buffers->encoder);
    array_free(&buffers->payload);
    array_free(&buffers->scratch);
    ZSTD_freeCCtx(buffers->compressor);
}
