#include "night/keeper.h"

#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "night/compaction.h"
#include "night/inbox.h"
#include "night/judge.h"
#include "night/summing.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define DEFAULT_SAVE_NS (10 * SECOND_NS)
#define QUIET_FLUSH_NS (250 * MILLISECOND_NS) /* of frame times alone; each flush costs two headers */

enum {
    MOST_HELD_BYTES = 32 << 20,
    MOST_WAITING_BYTES = 32 << 20, /* or more for a large file, whose compaction takes longer */
    MOST_OVERFLOW_BYTES = 4 << 20,
    MOST_WISHES = 1 << 14,      /* of each kind */
    RECENT_STRETCHES = 1 << 12, /* without a cap, only late data asks for older ones */
};

struct held_block {
    struct sifted_block is;
    int64_t arrival_ns;
};

struct keeper {
    struct keeper_options options;
    struct inbox inbox;
    pthread_t thread;
    _Atomic uint64_t file_bytes;
    char *failure;

    struct thinned_file file;
    struct judge judge;
    struct summing summing;
    struct sifter sifter;
    event_array marks; /* of this round */
    interval_array fresh;
    int64_t now_ns, flushed_ns;

    ARRAY(struct held_block) held; /* in the order of their arrival */
    size_t old_blocks, held_bytes;
    u32_array latest_of_track; /* its latest block of zones: the position plus 1 */
    int64_t held_since_ns;
};

static void hold(struct keeper *keeper, const struct block *block, const uint8_t *payload)
{
    struct sifted_block copy = {*block, .payload = memcpy(memory_resize(NULL, block->payload_bytes + 1, 1),
                                                          payload, block->payload_bytes)};
    if (block->type == BLOCK_ZONES) {
        copy.until_ns = NO_SUCCESSOR;
        array_extend(&keeper->latest_of_track, block->track + 1);
        uint32_t *latest = &keeper->latest_of_track.items[block->track];
        struct sifted_block *before = *latest ? &keeper->held.items[*latest - 1].is : NULL;
        if (before)
            before->until_ns = MAX(keeper->now_ns, before->header.last_ns);
        *latest = (uint32_t)keeper->held.count + 1;
    }
    array_push(&keeper->held, (struct held_block){copy, keeper->now_ns});
    keeper->held_bytes += sizeof(struct held_block) + block->payload_bytes;
    summing_take(&keeper->summing, &keeper->sifter, &copy);
}

static void release_old_blocks(struct keeper *keeper)
{
    const struct capture_track *tracks = keeper->file.dictionary.capture->tracks.items;
    int64_t oldest_ns = keeper->now_ns - MAX(keeper->judge.save_ns, DEFAULT_SAVE_NS) - QUIET_FLUSH_NS;
    size_t kept = 0;
    array_each (block, &keeper->held) {
        const struct block *header = &block->is.header;
        bool is_latest = block->is.until_ns == NO_SUCCESSOR,
             stays = (is_latest && !tracks[header->track].is.has_ended) ||
                     (block->arrival_ns >= oldest_ns && keeper->held_bytes <= MOST_HELD_BYTES);
        if (is_latest)
            keeper->latest_of_track.items[header->track] = stays ? (uint32_t)kept + 1 : 0;
        if (stays) {
            keeper->held.items[kept++] = *block;
            continue;
        }
        keeper->held_since_ns = MAX(keeper->held_since_ns, MIN(header->last_ns + 1, keeper->now_ns));
        keeper->held_bytes -= sizeof *block + header->payload_bytes;
        free(block->is.payload);
    }
    keeper->old_blocks = keeper->held.count = kept;
}

static void take_events(struct keeper *keeper, const struct block *block, const uint8_t *payload)
{
    contents_unpack(&keeper->sifter.contents, block, payload);
    contents_events(&keeper->sifter.contents, &keeper->sifter.events);
    array_each (event, &keeper->sifter.events) {
        outlet_event(keeper->file.outlet, event);
        if (event->kind == EVENT_MARK || event->kind == EVENT_FRAME_OPEN)
            array_push(&keeper->marks, *event);
        else
            judge_take(&keeper->judge, event);
    }
}

static void judge_round(struct keeper *keeper, bool is_end)
{
    struct judge *judge = &keeper->judge;
    /* A call's end may share a round with the news that it was taking long. */
    array_each (mark, &keeper->marks)
        if (mark->kind == EVENT_FRAME_OPEN)
            judge_take(judge, mark);
    array_each (mark, &keeper->marks)
        if (mark->kind == EVENT_MARK)
            judge_take(judge, mark);
    array_each (zone, &keeper->summing.frame_zones) {
        if (zone->kind == EVENT_MARK)
            outlet_event(keeper->file.outlet, zone);
        judge_take(judge, zone);
    }
    judge_end_round(judge, keeper->now_ns, is_end);
    array_each (hang, &judge->hangs)
        outlet_event(keeper->file.outlet, hang);
    keeper->marks.count = keeper->summing.frame_zones.count = judge->hangs.count = 0;
}

/* Sets `fresh` to the time that is newly wished for, as far as it is still held. */
static void grant_wishes(struct keeper *keeper)
{
    struct thinned_file *file = &keeper->file;
    interval_array wished = {0};
    array_each (wish, &keeper->judge.wishes) {
        array_push(&wished, (struct interval){MAX(wish->time.start_ns, keeper->held_since_ns),
                                              MIN(wish->time.end_ns, keeper->now_ns + 1)});
        if (keeper->options.max_bytes)
            wishes_add(&file->wishes, *wish);
    }
    keeper->judge.wishes.count = keeper->fresh.count = 0;
    if (file->wishes.count > 8 * MOST_WISHES)
        wishes_rank(&file->wishes, MOST_WISHES);
    intervals_merge(&wished);
    intervals_subtract(&wished, &file->kept, &keeper->fresh);
    array_free(&wished);
}

/* Returns whether there was any. The stretches are announced after their detail, wherever the file is cut. */
static bool pass_detail(struct keeper *keeper)
{
    struct thinned_file *file = &keeper->file;
    bool has_passed = keeper->fresh.count;
    for (size_t at = 0; keeper->fresh.count && at < keeper->old_blocks; at++)
        sift(&keeper->sifter, &keeper->held.items[at].is, &keeper->fresh, &file->kept, file->outlet);
    array_each (stretch, &keeper->fresh)
        array_push(&file->kept, *stretch);
    if (keeper->fresh.count)
        intervals_merge(&file->kept);
    for (size_t at = keeper->old_blocks; at < keeper->held.count; at++)
        has_passed |= sift(&keeper->sifter, &keeper->held.items[at].is, &file->kept, &(interval_array){0},
                           file->outlet);
    if (has_passed)
        series_writer_flush(&file->outlet->series);
    thinned_file_announce(file->outlet, &keeper->fresh, keeper->now_ns);
    if (!keeper->options.max_bytes && file->kept.count > 2 * RECENT_STRETCHES) {
        size_t old = MIN(file->kept.count - RECENT_STRETCHES,
                         intervals_first_after(&file->kept, keeper->held_since_ns - DEFAULT_SAVE_NS));
        memmove(file->kept.items, file->kept.items + old,
                (file->kept.count -= old) * sizeof *file->kept.items);
    }
    return has_passed;
}

/* With more rounds waiting, one compaction will do for several. */
static int run_round(struct keeper *keeper, const struct block *watermark, bool is_behind)
{
    struct thinned_file *file = &keeper->file;
    bool is_end = watermark->type == BLOCK_END;
    keeper->now_ns = MAX(keeper->now_ns, watermark->last_ns);
    array_each (mark, &keeper->marks) /* those of a watched function may be ahead */
        keeper->now_ns = MAX(keeper->now_ns, mark->time_ns + mark->duration_ns);
    judge_round(keeper, is_end);
    grant_wishes(keeper);
    bool has_detail = pass_detail(keeper);
    summing_write(&keeper->summing, keeper->now_ns, is_end, file->outlet);
    release_old_blocks(keeper);
    if (!has_detail && !is_end && keeper->flushed_ns && keeper->now_ns - keeper->flushed_ns < QUIET_FLUSH_NS)
        return 0;
    keeper->flushed_ns = keeper->now_ns;
    int64_t complete_ns = is_end || keeper->options.keeps_all ? watermark->last_ns : keeper->judge.settled_ns;
    int rc = outlet_flush(file->outlet, complete_ns, is_end);
    if (rc >= 0 && file->outlet->overflow.count > (is_behind && !is_end ? MOST_OVERFLOW_BYTES : 0))
        rc = thinned_file_compact(file, keeper->now_ns, complete_ns, is_end);
    keeper->file_bytes = file->outlet->bytes;
    return rc;
}

static int take_block(struct keeper *keeper, const struct block *block, const uint8_t *payload, bool is_last)
{
    if (block->type == BLOCK_WATERMARK || block->type == BLOCK_END)
        return run_round(keeper, block, !is_last);
    if (block_is_detail(block))
        hold(keeper, block, payload);
    else if (block->type == BLOCK_MARKS || block->type == BLOCK_GAPS)
        take_events(keeper, block, payload);
    else
        outlet_define(keeper->file.outlet, &keeper->file.dictionary, block, payload);
    return 0;
}

static void *keep(void *context)
{
    struct keeper *keeper = context;
    byte_array blocks = {0};
    int rc = 0;
    for (struct event dropped; rc >= 0 && inbox_take(&keeper->inbox, &blocks, &dropped);) {
        if (dropped.value)
            outlet_event(keeper->file.outlet, &dropped);
        struct block block;
        for (size_t at = 0; rc >= 0 && at < blocks.count && block_decode_header(blocks.items + at, &block);
             at += BLOCK_HEADER_BYTES + block.payload_bytes)
            rc = take_block(keeper, &block, blocks.items + at + BLOCK_HEADER_BYTES,
                            at + BLOCK_HEADER_BYTES == blocks.count);
    }
    keeper->failure = rc < 0 ? string_copy(error_message()) : NULL;
    inbox_close(&keeper->inbox, -rc);
    array_free(&blocks);
    return NULL;
}

static void add_property(byte_array *records, const char *key, char *value)
{
    bytes_put_run(records, key, strlen(key));
    bytes_put_run(records, value, strlen(value));
    free(value);
}

static int start_file(struct keeper *keeper)
{
    const struct keeper_options *options = &keeper->options;
    struct thinned_file *file = &keeper->file;
    add_property(&file->identity, PROPERTY_THINNED, string_format("%d-%" PRId64, getpid(), monotonic_ns()));
    if (!options->keeps_all)
        add_property(&file->identity, PROPERTY_KEEP_SLOW,
                     options->slow_ns ? string_format("%" PRId64, options->slow_ns) : string_copy("auto"));
    if (options->max_bytes)
        add_property(&file->identity, PROPERTY_MAX_SIZE, string_format("%" PRIu64, options->max_bytes));
    file->outlet = outlet_open(&file->dictionary, &file->identity, options->fd, options->path,
                               options->max_bytes ? options->max_bytes : UINT64_MAX);
    if (options->keeps_all)
        array_push(&file->kept, (struct interval){0, INT64_MAX});
    thinned_file_announce(file->outlet, &file->kept, 0);
    if (options->max_bytes && !(file->real_path = realpath(options->path, NULL)))
        return fail(-errno, "cannot find %s: %s", options->path, strerror(errno));
    return outlet_flush(file->outlet, 0, false);
}

static void keeper_free(struct keeper *keeper)
{
    array_each (block, &keeper->held)
        free(block->is.payload);
    array_free(&keeper->held);
    array_free(&keeper->latest_of_track);
    array_free(&keeper->marks);
    array_free(&keeper->fresh);
    array_free(&keeper->inbox.blocks);
    judge_free(&keeper->judge);
    summing_free(&keeper->summing);
    sifter_free(&keeper->sifter);
    thinned_file_free(&keeper->file);
    free(keeper->failure);
    free(keeper);
}

int keeper_open(struct keeper **out, struct writer **writer, const struct keeper_options *options,
                int64_t step_ns)
{
    struct keeper *keeper = memory_zeroed(1, sizeof *keeper);
    struct capture *known = capture_new(options->path);
    *keeper = (struct keeper){
        *options,
        {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, MAX(MOST_WAITING_BYTES, options->max_bytes / 8),
         .is_lossless = options->is_lossless},
        .file.dictionary.capture = known,
        .judge = {known, options->slow_ns, .save_ns = options->save_ns ? options->save_ns : DEFAULT_SAVE_NS},
        .summing.known = known};
    *writer = writer_open(-1, options->path, step_ns);
    writer_divert(*writer, inbox_put, &keeper->inbox, false);
    keeper->file.others_site =
        writer_site(*writer, (struct site){.name = writer_text(*writer, LABEL_OTHERS)});
    int rc = start_file(keeper);
    if (rc >= 0 && (errno = thread_start(&keeper->thread, keep, keeper)))
        rc = fail(-errno, "cannot start a thread: %s", strerror(errno));
    if (rc < 0) {
        writer_free(*writer);
        keeper_free(keeper);
    }
    *out = rc < 0 ? NULL : keeper;
    return rc;
}

uint64_t keeper_file_bytes(const struct keeper *keeper)
{
    return keeper->file_bytes;
}

int keeper_close(struct keeper *keeper, uint64_t *file_bytes)
{
    inbox_close(&keeper->inbox, 0);
    pthread_join(keeper->thread, NULL);
    *file_bytes = keeper->file.outlet->bytes;
    int rc = keeper->failure ? fail(-keeper->inbox.error, "%s", keeper->failure) : 0;
    keeper_free(keeper);
    return rc;
}
