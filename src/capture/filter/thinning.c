#include "night/sift.h"

#include "capture/entry_coding.h"
#include "capture/heap_coding.h"

struct sifting_job {
    struct sifter *sifter;
    const struct sifted_block *block;
    const interval_array *wanted, *written;
    struct outlet *outlet;
    bool has_passed;
};

static bool passes(const struct sifting_job *job, int64_t first_ns, int64_t last_ns)
{
    return intervals_touch(job->wanted, first_ns, last_ns) &&
           !intervals_touch(job->written, first_ns, last_ns);
}

static void sift_events(struct sifting_job *job)
{
    contents_events(&job->sifter->contents, &job->sifter->events);
    array_each (event, &job->sifter->events) {
        if (!passes(job, event->time_ns, event->time_ns + event->duration_ns))
            continue;
        outlet_event(job->outlet, event);
        job->has_passed = true;
    }
}

void sifter_decode_entries(struct sifter *sifter, const struct block *block, const struct capture *known)
{
    bool weights_last = known->series.items[block->series - 1].is.weights_last;
    sifter->entries.count = 0;
    if (block->type == BLOCK_HEAP)
        heap_decode(sifter->contents.columns, block, &sifter->entries);
    else
        entries_decode(cursor_over(&sifter->contents.columns[0]), block, weights_last, &sifter->entries);
}

static bool has_heap_entry(const interval_array *stretches, const struct entry *entry)
{
    return intervals_touch(stretches, entry->born_ns, entry->born_ns) ||
           (entry->state != STATE_LEAKED && intervals_touch(stretches, entry->time_ns, entry->time_ns));
}

static void sift_entries(struct sifting_job *job)
{
    const struct block *block = &job->block->header;
    struct series_writer *series = &job->outlet->series;
    entry_array *entries = &job->sifter->entries;
    sifter_decode_entries(job->sifter, block, job->outlet->dictionary->capture);
    bool lasts = series_writer_weights_last(series, block->series);
    size_t count = entries->count, kept = 0;
    array_each (entry, entries) {
        if (block->type == BLOCK_HEAP
                ? !has_heap_entry(job->wanted, entry) || has_heap_entry(job->written, entry)
                : !passes(job, entry->time_ns, entry->time_ns + (lasts ? entry->weight : 0)))
            continue;
        outlet_use_entry(job->outlet, entry);
        entries->items[kept++] = *entry;
    }
    entries->count = kept;
    job->has_passed = kept;
    /* As it is, its frees refer back to their allocations, which takes less room. */
    if (block->type == BLOCK_HEAP && kept == count) {
        series_writer_flush(series);
        writer_copy_block(job->outlet->writer, *block, job->block->payload);
        return;
    }
    array_each (entry, entries) {
        if (block->type != BLOCK_HEAP)
            series_writer_add_entry(series, block->series, entry);
        else if (entry_ends_block(entry))
            series_writer_free_block(series, block->series, entry, HEAP_NO_SERIAL);
        else
            series_writer_allocate(series, block->series, entry);
    }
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

static void start_piece(struct sifting_job *job, int64_t time_ns)
{
    struct zone_encoder *encoder = &job->sifter->encoder;
    encoder->last = time_ns / encoder->step_ns;
    encoder->open.count = 0;
    array_each (zone, &job->sifter->open) {
        outlet_use(job->outlet, OF_SITE, zone->site);
        array_push(&encoder->open, (struct open_zone){zone->start / encoder->step_ns, zone->site});
    }
}

static void write_zones(struct sifting_job *job, struct block block, const uint8_t *payload)
{
    block.track = job->block->header.track;
    outlet_use(job->outlet, OF_TRACK, block.track);
    writer_copy_block(job->outlet->writer, block, payload);
    job->has_passed = true;
}

static void end_piece(struct sifting_job *job)
{
    struct sifter *sifter = job->sifter;
    if (!sifter->encoder.operations.count)
        return;
    if (!sifter->compressor && !(sifter->compressor = ZSTD_createCCtx()))
        abort();
    sifter->payload.count = 0;
    struct block block =
        zone_encoder_finish_block(&sifter->encoder, &sifter->payload, sifter->compressor, &sifter->scratch);
    block.payload_bytes = (uint32_t)sifter->payload.count;
    write_zones(job, block, sifter->payload.items);
}

static void copy_zones(struct sifting_job *job, struct zone_decoder decoder)
{
    array_each (zone, &job->sifter->open)
        outlet_use(job->outlet, OF_SITE, zone->site);
    /* Only a wide operation needs the decoder, which is several times as slow. */
    size_t at = 0;
    for (uint32_t operation;
         at < decoder.count && (operation = decoder.low[at] | decoder.high[at] << 8) != WIDE_OPERATION; at++)
        outlet_use(job->outlet, OF_SITE, operation);
    while (at < decoder.count && decoder.at < decoder.count)
        outlet_use(job->outlet, OF_SITE, zone_decoder_next(&decoder));
    write_zones(job, job->block->header, job->block->payload);
}

/* An operation stands for the time since the one before. Each run of those that pass becomes a block. */
static void sift_zones(struct sifting_job *job)
{
    struct sifter *sifter = job->sifter;
    const struct block *block = &job->block->header;
    struct zone_decoder started;
    struct cursor wide;
    if (!zone_decoder_start(&started, &wide, block, &sifter->contents, &sifter->open))
        return;
    struct sweep wanted = sweep_from(job->wanted, block->first_ns),
                 written = sweep_from(job->written, block->first_ns);
    if (wanted.at != wanted.end && wanted.at->start_ns <= block->first_ns &&
        wanted.at->end_ns > block->last_ns &&
        !intervals_touch(job->written, block->first_ns, job->block->until_ns)) {
        copy_zones(job, started);
        return;
    }
    sifter->encoder.step_ns = started.step_ns;
    for (struct zone_decoder decoder = started; decoder.at < decoder.count;) {
        int64_t before_ns = decoder.time_ns;
        uint32_t operation = zone_decoder_next(&decoder);
        int64_t until_ns = decoder.at < decoder.count ? decoder.time_ns : job->block->until_ns;
        if (sweep_touches(&wanted, before_ns, until_ns) && !sweep_touches(&written, before_ns, until_ns)) {
            if (!sifter->encoder.operations.count)
                start_piece(job, before_ns);
            outlet_use(job->outlet, OF_SITE, operation);
            zone_encoder_add(&sifter->encoder, &operation, &(int64_t){decoder.time_ns / decoder.step_ns}, 1);
        } else if (sifter->encoder.operations.count) {
            end_piece(job);
        } else if (wanted.at == wanted.end) {
            break;
        }
        if (operation >= FIRST_SITE)
            array_push(&sifter->open, (struct open_zone){decoder.time_ns, operation});
        else
            sifter->open.count -= sifter->open.count > 0;
    }
    end_piece(job);
}

bool sift(struct sifter *sifter, const struct sifted_block *block, const interval_array *wanted,
          const interval_array *written, struct outlet *outlet)
{
    const struct block *header = &block->header;
    struct sifting_job job = {sifter, block, wanted, written, outlet, false};
    if (!intervals_touch(wanted, header->type == BLOCK_HEAP ? 0 : header->first_ns,
                         header->type == BLOCK_ZONES ? block->until_ns : header->last_ns) ||
        !contents_unpack(&sifter->contents, header, block->payload))
        return false;
    (header->type == BLOCK_ZONES ? sift_zones : header->series ? sift_entries : sift_events)(&job);
    return job.has_passed;
}

void sifter_free(struct sifter *sifter)
{
    block_contents_free(&sifter->contents);
    array_free(&sifter->entries);
    array_free(&sifter->events);
    array_free(&sifter->open);
    zone_encoder_free(&sifter->encoder);
    array_free(&sifter->payload);
    array_free(&sifter->scratch);
    ZSTD_freeCCtx(sifter->compressor);
}
