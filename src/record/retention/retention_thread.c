#include "record/retention/retention_thread.h"

#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "capture/codec/records.h"
#include "record/output_file.h"
#include "record/retention/block_queue.h"
#include "record/retention/compaction.h"
#include "record/retention/found_turns.h"
#include "record/retention/keep_policy.h"
#include "record/retention/summing.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define DEFAULT_SAVE_NS (10 * SECOND_NS)
#define QUIET_FLUSH_NS (250 * MILLISECOND_NS) /* of frame times alone; each flush costs two headers */

enum {
    MAX_HELD_BYTES = 32 << 20,
    MAX_WAITING_BYTES = 32 << 20, /* or more for a large file, whose compaction takes longer */
    MAX_OVERFLOW_BYTES = 4 << 20,
    MAX_RANGES = 1 << 14,       /* of each kind */
    RECENT_STRETCHES = 1 << 12, /* without a cap, only late data asks for older ones */
};

struct held_block {
    struct raw_block is;
    int64_t arrival_ns;
};

struct retention_thread {
    struct retention_options options;
    struct block_queue queue;
    pthread_t thread;
    _Atomic uint64_t file_bytes;
    char *failure;

    struct thinned_file file;
    struct keep_policy policy;
    struct summing summing;
    struct found_turns turns;
    struct block_buffers buffers;
    event_array marks; /* of this round */
    interval_array fresh;
    int64_t now_ns, flushed_ns;

    ARRAY(struct held_block) held; /* in the order of their arrival */
    size_t old_blocks, held_bytes;
    u32_array latest_of_track; /* its latest block of zones: the position plus 1 */
    int64_t held_since_ns;
};

static void hold(struct retention_thread *retention, const struct block *block, const uint8_t *payload)
{
    struct raw_block copy = {*block, .payload = memcpy(memory_resize(NULL, block->payload_bytes + 1, 1),
                                                       payload, block->payload_bytes)};
    if (block->type == BLOCK_ZONES) {
        copy.until_ns = NO_SUCCESSOR;
        array_extend(&retention->latest_of_track, block->track + 1);
        uint32_t *latest = &retention->latest_of_track.items[block->track];
        struct raw_block *before = *latest ? &retention->held.items[*latest - 1].is : NULL;
        if (before)
            before->until_ns = MAX(retention->now_ns, before->header.last_ns);
        *latest = (uint32_t)retention->held.count + 1;
    }
    array_push(&retention->held, (struct held_block){copy, retention->now_ns});
    retention->held_bytes += sizeof(struct held_block) + block->payload_bytes;
    summing_take(&retention->summing, &retention->buffers, &copy);
    if (block->type == BLOCK_ENTRIES) /* which that has just decoded */
        found_turns_take(&retention->turns, block->series, &retention->buffers.entries);
}

static void release_old_blocks(struct retention_thread *retention)
{
    const struct capture_track *tracks = retention->file.dictionary.capture->tracks.items;
    int64_t oldest_ns = retention->now_ns - MAX(retention->policy.save_ns, DEFAULT_SAVE_NS) - QUIET_FLUSH_NS;
    size_t kept = 0;
    array_each (block, &retention->held) {
        const struct block *header = &block->is.header;
        bool is_latest = block->is.until_ns == NO_SUCCESSOR,
             stays = (is_latest && !tracks[header->track].is.has_ended) ||
                     (block->arrival_ns >= oldest_ns && retention->held_bytes <= MAX_HELD_BYTES);
        if (is_latest)
            retention->latest_of_track.items[header->track] = stays ? (uint32_t)kept + 1 : 0;
        if (stays) {
            retention->held.items[kept++] = *block;
            continue;
        }
        retention->held_since_ns = MAX(retention->held_since_ns, MIN(header->last_ns + 1, retention->now_ns));
        retention->held_bytes -= sizeof *block + header->payload_bytes;
        free(block->is.payload);
    }
    retention->old_blocks = retention->held.count = kept;
}

static void take_events(struct retention_thread *retention, const struct block *block, const uint8_t *payload)
{
    block_unpack(&retention->buffers.contents, payload, block->payload_bytes);
    records_get_events(&retention->buffers.contents, &retention->buffers.events);
    array_each (event, &retention->buffers.events) {
        thinned_writer_event(retention->file.thinned, event);
        if (event->kind == EVENT_MARK || event->kind == EVENT_FRAME_OPEN)
            array_push(&retention->marks, *event);
        else
            keep_policy_take(&retention->policy, event);
    }
}

static void add_turns(struct retention_thread *retention, bool is_end)
{
    struct thinned_file *file = &retention->file;
    size_t first = retention->marks.count;
    array_each (mark, &retention->marks)
        retention->turns.is_beside_marks |= mark->kind == EVENT_MARK && mark->value <= MARK_CALL;
    retention->turns.is_beside_marks |= retention->summing.frame_zones.count;
    found_turns_round(&retention->turns, retention->now_ns, is_end, &retention->policy, file->thinned,
                      &file->dictionary, &retention->marks);
    for (size_t at = first; at < retention->marks.count; at++)
        if (retention->marks.items[at].kind == EVENT_MARK)
            thinned_writer_event(file->thinned, &retention->marks.items[at]);
}

static void judge_round(struct retention_thread *retention, bool is_end)
{
    struct keep_policy *policy = &retention->policy;
    add_turns(retention, is_end);
    /* A call's end may share a round with the news that it was taking long. */
    array_each (mark, &retention->marks)
        if (mark->kind == EVENT_FRAME_OPEN)
            keep_policy_take(policy, mark);
    array_each (mark, &retention->marks)
        if (mark->kind == EVENT_MARK)
            keep_policy_take(policy, mark);
    array_each (zone, &retention->summing.frame_zones) {
        if (zone->kind == EVENT_MARK)
            thinned_writer_event(retention->file.thinned, zone);
        keep_policy_take(policy, zone);
    }
    keep_policy_end_round(policy, retention->now_ns, is_end);
    array_each (hang, &policy->hangs)
        thinned_writer_event(retention->file.thinned, hang);
    retention->marks.count = retention->summing.frame_zones.count = policy->hangs.count = 0;
}

/* Sets `fresh` to the time that is newly wanted, as far as it is still held. */
static void grant_ranges(struct retention_thread *retention)
{
    struct thinned_file *file = &retention->file;
    interval_array wanted = {0};
    array_each (range, &retention->policy.ranges) {
        array_push(&wanted, (struct interval){MAX(range->time.start_ns, retention->held_since_ns),
                                              MIN(range->time.end_ns, retention->now_ns + 1)});
        if (retention->options.max_bytes)
            keep_ranges_add(&file->ranges, *range);
    }
    retention->policy.ranges.count = retention->fresh.count = 0;
    if (file->ranges.count > 8 * MAX_RANGES)
        keep_ranges_rank(&file->ranges, MAX_RANGES);
    intervals_merge(&wanted);
    intervals_subtract(&wanted, &file->kept, &retention->fresh);
    array_free(&wanted);
}

/* Returns whether there was any. The stretches are announced after their detail, wherever the file is cut. */
static bool pass_detail(struct retention_thread *retention)
{
    struct thinned_file *file = &retention->file;
    bool has_passed = retention->fresh.count;
    for (size_t at = 0; retention->fresh.count && at < retention->old_blocks; at++)
        thin_block(&retention->buffers, &retention->held.items[at].is, &retention->fresh, &file->kept,
                   file->thinned);
    array_each (stretch, &retention->fresh)
        array_push(&file->kept, *stretch);
    if (retention->fresh.count)
        intervals_merge(&file->kept);
    for (size_t at = retention->old_blocks; at < retention->held.count; at++)
        has_passed |= thin_block(&retention->buffers, &retention->held.items[at].is, &file->kept,
                                 &(interval_array){0}, file->thinned);
    if (has_passed)
        series_writer_flush(&file->thinned->series);
    if (retention->fresh.count)
        writer_flush_events(file->thinned->writer);
    thinned_file_announce(file->thinned, &retention->fresh, retention->now_ns);
    if (!retention->options.max_bytes && file->kept.count > 2 * RECENT_STRETCHES) {
        size_t old = MIN(file->kept.count - RECENT_STRETCHES,
                         intervals_first_after(&file->kept, retention->held_since_ns - DEFAULT_SAVE_NS));
        memmove(file->kept.items, file->kept.items + old,
                (file->kept.count -= old) * sizeof *file->kept.items);
    }
    return has_passed;
}

/* With more rounds waiting, one compaction will do for several. */
static int run_round(struct retention_thread *retention, const struct block *watermark, bool is_behind)
{
    struct thinned_file *file = &retention->file;
    bool is_end = watermark->type == BLOCK_END;
    retention->now_ns = MAX(retention->now_ns, watermark->last_ns);
    array_each (mark, &retention->marks) /* those of a watched function may be ahead */
        retention->now_ns = MAX(retention->now_ns, mark->time_ns + mark->duration_ns);
    judge_round(retention, is_end);
    grant_ranges(retention);
    bool has_detail = pass_detail(retention);
    summing_write(&retention->summing, retention->now_ns, is_end, file->thinned);
    release_old_blocks(retention);
    if (!has_detail && !is_end && retention->flushed_ns &&
        retention->now_ns - retention->flushed_ns < QUIET_FLUSH_NS)
        return 0;
    retention->flushed_ns = retention->now_ns;
    int64_t complete_ns =
        is_end || retention->options.keeps_all ? watermark->last_ns : retention->policy.settled_ns;
    int rc = thinned_writer_flush(file->thinned, complete_ns, is_end);
    if (rc >= 0 && file->thinned->overflow.count > (is_behind && !is_end ? MAX_OVERFLOW_BYTES : 0))
        rc = thinned_file_compact(file, retention->now_ns, complete_ns, is_end);
    if (rc >= 0 && retention->options.max_bytes)
        rc = output_file_check_kept(retention->options.fd, retention->options.path);
    retention->file_bytes = file->thinned->bytes;
    return rc;
}

static int take_block(struct retention_thread *retention, const struct block *block, const uint8_t *payload,
                      bool is_last)
{
    if (block->type == BLOCK_WATERMARK || block->type == BLOCK_END)
        return run_round(retention, block, !is_last);
    if (block_is_detail(block))
        hold(retention, block, payload);
    else if (block->type == BLOCK_MARKS || block->type == BLOCK_GAPS)
        take_events(retention, block, payload);
    else
        thinned_writer_define(retention->file.thinned, &retention->file.dictionary, block, payload);
    return 0;
}

static void *keep(void *context)
{
    struct retention_thread *retention = context;
    byte_array blocks = {0};
    int rc = 0;
    for (struct event dropped; rc >= 0 && block_queue_take(&retention->queue, &blocks, &dropped);) {
        if (dropped.value)
            thinned_writer_event(retention->file.thinned, &dropped);
        struct block block;
        for (size_t at = 0; rc >= 0 && at < blocks.count && block_decode_header(blocks.items + at, &block);
             at += BLOCK_HEADER_BYTES + block.payload_bytes)
            rc = take_block(retention, &block, blocks.items + at + BLOCK_HEADER_BYTES,
                            at + BLOCK_HEADER_BYTES == blocks.count);
    }
    retention->failure = rc < 0 ? string_copy(error_message()) : NULL;
    block_queue_close(&retention->queue, -rc);
    array_free(&blocks);
    return NULL;
}

static void add_property(byte_array *records, const char *key, char *value)
{
    bytes_put_run(records, key, strlen(key));
    bytes_put_run(records, value, strlen(value));
    free(value);
}

static int start_file(struct retention_thread *retention)
{
    const struct retention_options *options = &retention->options;
    struct thinned_file *file = &retention->file;
    add_property(&file->identity, PROPERTY_THINNED, string_format("%d-%" PRId64, getpid(), monotonic_ns()));
    if (!options->keeps_all)
        add_property(&file->identity, PROPERTY_KEEP_SLOW,
                     options->slow_ns ? string_format("%" PRId64, options->slow_ns) : string_copy("auto"));
    if (options->max_bytes)
        add_property(&file->identity, PROPERTY_MAX_SIZE, string_format("%" PRIu64, options->max_bytes));
    file->thinned = thinned_writer_open(&file->dictionary, &file->identity, options->fd, options->path,
                                        options->max_bytes ? options->max_bytes : UINT64_MAX);
    if (options->keeps_all)
        array_push(&file->kept, (struct interval){0, INT64_MAX});
    thinned_file_announce(file->thinned, &file->kept, 0);
    if (options->max_bytes && !(file->real_path = realpath(options->path, NULL)))
        return fail(-errno, "cannot find %s: %s", options->path, strerror(errno));
    return thinned_writer_flush(file->thinned, 0, false);
}

static void retention_thread_free(struct retention_thread *retention)
{
    array_each (block, &retention->held)
        free(block->is.payload);
    array_free(&retention->held);
    array_free(&retention->latest_of_track);
    array_free(&retention->marks);
    array_free(&retention->fresh);
    array_free(&retention->queue.blocks);
    keep_policy_free(&retention->policy);
    summing_free(&retention->summing);
    loop_finder_free(&retention->turns.finder);
    block_buffers_free(&retention->buffers);
    thinned_file_free(&retention->file);
    free(retention->failure);
    free(retention);
}

int retention_thread_open(struct retention_thread **out, struct writer **writer,
                          const struct retention_options *options, int64_t step_ns)
{
    struct retention_thread *retention = memory_zeroed(1, sizeof *retention);
    struct capture *known = capture_new(options->path);
    *retention = (struct retention_thread){
        *options,
        {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, MAX(MAX_WAITING_BYTES, options->max_bytes / 8),
         .is_lossless = options->is_lossless},
        .file.dictionary.capture = known,
        .policy = {known, options->slow_ns, .save_ns = options->save_ns ? options->save_ns : DEFAULT_SAVE_NS},
        .summing.known = known};
    loop_finder_start(&retention->turns.finder, known);
    *writer = writer_open(-1, options->path, step_ns);
    writer_divert(*writer, block_queue_put, &retention->queue, false);
    retention->file.others_site =
        writer_site(*writer, (struct site){.name = writer_text(*writer, LABEL_OTHERS)});
    for (uint32_t number = 0; number < MAX_STORED_LOOPS; number++)
        retention->turns.stored[number].name = writer_text(*writer, loop_key_of(number).text);
    int rc = start_file(retention);
    if (rc >= 0 && (errno = thread_start(&retention->thread, keep, retention)))
        rc = fail(-errno, "cannot start a thread: %s", strerror(errno));
    if (rc < 0) {
        writer_free(*writer);
        retention_thread_free(retention);
    }
    *out = rc < 0 ? NULL : retention;
    return rc;
}

uint64_t retention_thread_file_bytes(const struct retention_thread *retention)
{
    return retention->file_bytes;
}

int retention_thread_close(struct retention_thread *retention, uint64_t *file_bytes)
{
    block_queue_close(&retention->queue, 0);
    pthread_join(retention->thread, NULL);
    *file_bytes = retention->file.thinned->bytes;
    int rc = retention->failure ? fail(-retention->queue.error, "%s", retention->failure) : 0;
    retention_thread_free(retention);
    return rc;
}
