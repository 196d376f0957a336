/* The writer's thread and the shards take turns, so a shard needs no lock: all that it shares stands still.
 *
 * The writer's thread starts on each stream, which ends the quiet ones and tells what the others hold. Shards
 * go on with those until they meet something that only the writer can do, such as a new name. Each time that
 * happens the writer's thread reads further, so that there are few turns however the names come. */
#include "record/sources/probe/drain_shards.h"

enum {
    FIRST_TURN_WORDS = 256,
    TURN_GROWTH = 8,
    WORDS_FOR_EACH_SHARD = 128 * 1024, /* some 200 microseconds of work, beside which waking it is cheap */
    WORDS_FOR_EACH_RECORD = 16,        /* with fewer, most of a stream's work is the writer's anyway */
    EVENTS_WORTH_A_JOB = 1024,
    /* Where processors are scarce, waiting for shards takes longer than a flush of a few blocks. */
    FLUSHED_EVENTS_FOR_EACH_SHARD = 512 * 1024,
};

static void run_shards(struct drain *drain, size_t shards, shard_job *job)
{
    /* Garbage can give two streams one track. */
    array_each (stream, &drain->busy)
        (*stream)->is_lent = writer_lend_track(drain->writer, (*stream)->state.track);
    if (!drain->pool)
        drain->pool = shard_pool_new(drain->writer);
    shard_pool_run(drain->pool, shards, job, drain, drain->busy.count);
    array_each (stream, &drain->busy) {
        if (!(*stream)->is_lent)
            continue;
        streams_catch_up(drain, *stream);
        writer_take_back_track(drain->writer, (*stream)->state.track);
    }
}

static void read_in_shard(void *context, size_t index, struct writer_shard *shard)
{
    struct drain *drain = context;
    struct stream_reader *stream = drain->busy.items[index];
    if (!stream->is_lent)
        return;
    stream->state.shard = shard;
    streams_read(drain, stream, UINT64_MAX);
    stream->state.shard = NULL;
}

/* Returns whether the rest of the stream is work for a shard. */
static bool take_turn(struct drain *drain, struct stream_reader *stream, uint64_t words)
{
    stream->state.record_count = 0;
    if (stream->progress == DECODED_PART)
        streams_read(drain, stream, words);
    if (stream->progress == DECODED_PART &&
        (stream->is_shared || stream->state.record_count > words / WORDS_FOR_EACH_RECORD))
        streams_read(drain, stream, UINT64_MAX);
    if (stream->progress != DECODED_PART)
        streams_end_reading(drain, stream);
    return stream->progress == DECODED_PART;
}

uint64_t shards_read_streams(struct drain *drain, uint64_t slices)
{
    drain->words = 0;
    array_each (stream, &drain->streams) {
        streams_begin_reading(drain, *stream);
        if (take_turn(drain, *stream, FIRST_TURN_WORDS))
            array_push(&drain->busy, *stream);
    }
    for (uint64_t words = FIRST_TURN_WORDS; drain->busy.count;) {
        uint64_t backlog = 0;
        array_each (stream, &drain->busy)
            backlog += drain->busy.count > 1 ? streams_backlog(drain, *stream) : 0;
        size_t shards = MIN(drain->busy.count, backlog / slices / WORDS_FOR_EACH_SHARD), kept = 0;
        if (shards > 1)
            run_shards(drain, shards, read_in_shard);
        words = shards > 1 ? MIN(words * TURN_GROWTH, UINT32_MAX) : UINT64_MAX;
        array_each (stream, &drain->busy)
            if (take_turn(drain, *stream, words))
                drain->busy.items[kept++] = *stream;
        drain->busy.count = kept;
    }
    return drain->words;
}

static void finish_in_shard(void *context, size_t index, struct writer_shard *shard)
{
    const struct stream_reader *stream = ((struct drain *)context)->busy.items[index];
    if (stream->is_lent)
        writer_shard_finish_block(shard, stream->state.track);
}

void shards_finish_blocks(struct drain *drain)
{
    if (!drain->pool)
        return;
    uint64_t events = 0;
    array_each (stream, &drain->streams) {
        size_t pending = writer_pending_zone_events(drain->writer, (*stream)->state.track);
        if (pending >= EVENTS_WORTH_A_JOB) {
            events += pending;
            array_push(&drain->busy, *stream);
        }
    }
    size_t shards = MIN(drain->busy.count, events / FLUSHED_EVENTS_FOR_EACH_SHARD);
    if (shards > 1)
        run_shards(drain, shards, finish_in_shard);
    drain->busy.count = 0;
}
