#include "record/retention/compaction.h"

#include "base/error.h"
#include "capture/codec/records.h"
#include "record/output_file.h"
#include "record/retention/detail_budget.h"
#include "record/retention/frame_times.h"
#include "record/retention/gap_merging.h"
#include "record/retention/retention_thread.h"
#include "record/retention/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shares of the cap. What is left free sets how often the file is copied. */
#define AIMED_SHARE 0.7
#define ACCEPTED_SHARE 0.85
#define EXACT_MARKS_SHARE 0.45
#define AVERAGED_MARKS_SHARE 0.12
#define NEWEST_MARKS_SHARE 0.1 /* these stay exact */
#define TOTALS_SHARE 0.15
#define BREAKS_SHARE 0.15

enum {
    TOTAL_ROW_BYTES = 40, /* with what it adds to the definitions */
    BREAK_BYTES = 20,     /* of a pause or of lost marks, with the marks beside it */
    ROOMY_TRIES = 2,      /* these try to keep something of every thread */
    MAX_TRIES = 9,
};

struct compaction {
    struct thinned_file *file;
    int64_t now_ns;
    struct block_buffers buffers;
    byte_array payload;
    int error;
    int tries;

    struct detail_budget budget;
    struct frame_times times;
    uint64_t mark_bytes;
    event_array gaps;
    tally_array tallies;
    total_row_array rows;
    int64_t summed_ns;
    i64_array last_zone_offsets, frame_ends_ns; /* by track */
    interval_array chosen;
};

void thinned_file_announce(struct thinned_writer *thinned, const interval_array *stretches, int64_t now_ns)
{
    array_each (stretch, stretches) {
        bool is_open = stretch->end_ns == INT64_MAX;
        thinned_writer_event(thinned,
                             &(struct event){EVENT_KEPT, 0, stretch->start_ns,
                                             (is_open ? now_ns : stretch->end_ns) - stretch->start_ns,
                                             .value = is_open});
    }
}

/* The overflow continues the file. */
static bool read_at(struct compaction *compaction, uint64_t offset, uint8_t *into, size_t length)
{
    const struct thinned_writer *old = compaction->file->thinned;
    if (offset >= old->bytes)
        return offset + length <= old->bytes + old->overflow.count &&
               memcpy(into, old->overflow.items + (offset - old->bytes), length);
    ssize_t got = TEMP_FAILURE_RETRY(pread(old->fd, into, length, (off_t)offset));
    compaction->error = got == (ssize_t)length ? compaction->error : got < 0 ? errno : EIO;
    return !compaction->error;
}

/* Start with a zeroed block. */
static bool read_next(struct compaction *compaction, struct raw_block *block)
{
    struct block *header = &block->header;
    uint8_t bytes[BLOCK_HEADER_BYTES];
    uint64_t offset = header->offset ? header->offset + header->payload_bytes : FILE_HEADER_BYTES;
    if (!read_at(compaction, offset, bytes, sizeof bytes))
        return false;
    header->offset = offset + sizeof bytes;
    bool is_sound = block_decode_header(bytes, header);
    array_reserve(&compaction->payload, is_sound ? header->payload_bytes + 1 : 1);
    block->payload = compaction->payload.items;
    is_sound = is_sound && read_at(compaction, header->offset, block->payload, header->payload_bytes) &&
               block_check(block->payload, header->payload_bytes) == header->payload_check;
    compaction->error = is_sound || compaction->error ? compaction->error : EIO;
    return is_sound;
}

static const event_array *events_of(struct compaction *compaction, const struct raw_block *block)
{
    block_unpack(&compaction->buffers.contents, block->payload, block->header.payload_bytes);
    records_get_events(&compaction->buffers.contents, &compaction->buffers.events);
    return &compaction->buffers.events;
}

static void survey_events(struct compaction *compaction, const struct raw_block *block)
{
    const event_array *events = events_of(compaction, block);
    compaction->mark_bytes += block->header.type == BLOCK_MARKS ? block->header.payload_bytes : 0;
    array_each (event, events) {
        if (block->header.type == BLOCK_GAPS) {
            array_push(&compaction->gaps, *event);
            continue;
        }
        frame_times_count(&compaction->times, event);
        array_extend(&compaction->frame_ends_ns, event->track + 1);
        if (event->kind == EVENT_MARK && event->value >= MARK_CALL && event->value != MARK_REQUEST)
            compaction->frame_ends_ns.items[event->track] = event->time_ns + event->duration_ns;
    }
}

static void survey_totals(struct compaction *compaction, const struct raw_block *block)
{
    block_unpack(&compaction->buffers.contents, block->payload, block->header.payload_bytes);
    totals_decode(compaction->buffers.contents.columns, &block->header, &compaction->rows);
    array_extend(&compaction->tallies, block->header.series + 1u);
    tally_merge(&compaction->tallies.items[block->header.series], &compaction->rows);
    compaction->summed_ns = MAX(compaction->summed_ns, block->header.last_ns);
}

static void survey(struct compaction *compaction)
{
    for (struct raw_block block = {0}; read_next(compaction, &block);) {
        const struct block *header = &block.header;
        if (header->type == BLOCK_MARKS || header->type == BLOCK_GAPS)
            survey_events(compaction, &block);
        if (header->type == BLOCK_TOTALS)
            survey_totals(compaction, &block);
        if (block_is_detail(header))
            detail_budget_weigh(&compaction->budget, &compaction->buffers, &block);
        if (header->type == BLOCK_ZONES) {
            array_extend(&compaction->last_zone_offsets, header->track + 1);
            compaction->last_zone_offsets.items[header->track] = (int64_t)header->offset;
        }
    }
}

/* Returns about how many bytes they take. Small series leave their share to the others. */
static double write_totals(struct compaction *compaction, double bytes, struct thinned_writer *thinned)
{
    size_t room = (size_t)(bytes / TOTAL_ROW_BYTES), most = MIN(room, TALLY_BLOCK_ROWS), rows;
    for (;; most = most * 7 / 8) {
        rows = 0;
        array_each (tally, &compaction->tallies)
            rows += MIN(tally->rows.count, most);
        if (rows <= room)
            break;
    }
    array_each (tally, &compaction->tallies) {
        tally_fold(tally, most, compaction->file->others_site);
        tally_write(&tally->rows, (uint16_t)(tally - compaction->tallies.items), 0, compaction->summed_ns,
                    thinned);
    }
    return (double)rows * TOTAL_ROW_BYTES;
}

/* The marks in the first `averaged_bytes` of them may lose their times. */
static void copy_blocks(struct compaction *compaction, double averaged_bytes, struct thinned_writer *thinned)
{
    const struct capture_track *tracks = thinned->dictionary->capture->tracks.items;
    for (struct raw_block block = {0}; !thinned->overflow.count && read_next(compaction, &block);) {
        const struct block *header = &block.header;
        bool is_latest = header->type == BLOCK_ZONES && compaction->tries < ROOMY_TRIES &&
                         !tracks[header->track].is.has_ended &&
                         compaction->last_zone_offsets.items[header->track] == (int64_t)header->offset;
        block.until_ns = is_latest ? NO_SUCCESSOR : header->last_ns;
        if (block_is_detail(header))
            thin_block(&compaction->buffers, &block, &compaction->chosen, &(interval_array){0}, thinned);
        if (header->type != BLOCK_MARKS)
            continue;
        const event_array *marks = events_of(compaction, &block);
        array_each (mark, marks) {
            if (averaged_bytes <= 0) {
                thinned_writer_event(thinned, mark);
                continue;
            }
            frame_times_write(&compaction->times, mark);
            if ((averaged_bytes -= (double)header->payload_bytes / (double)marks->count) <= 0)
                frame_times_flush(&compaction->times);
        }
    }
    frame_times_flush(&compaction->times);
}

/* The sizes of the parts are only estimates, so each try reckons with a smaller cap than the one before. */
static void fill(struct compaction *compaction, double cap, struct thinned_writer *thinned)
{
    const interval_array *kept = &compaction->file->kept;
    double mark_bytes = (double)compaction->mark_bytes;
    bool averages = mark_bytes > cap * EXACT_MARKS_SHARE;
    double room = cap * AIMED_SHARE - write_totals(compaction, cap * TOTALS_SHARE, thinned) -
                  (averages ? cap * (AVERAGED_MARKS_SHARE + NEWEST_MARKS_SHARE) : mark_bytes);
    detail_budget_spend(&compaction->budget, room, &compaction->chosen);
    /* The shortest stretch may touch a wait or zone of thousands of threads. */
    compaction->chosen.count = compaction->tries + 1 < MAX_TRIES ? compaction->chosen.count : 0;
    if (kept->count && array_last(kept)->end_ns == INT64_MAX)
        array_push(&compaction->chosen, (struct interval){compaction->now_ns, INT64_MAX});
    intervals_merge(&compaction->chosen);

    interval_array exact = {0};
    array_each (stretch, &compaction->chosen)
        array_push(&exact, *stretch);
    gaps_write_merged(&compaction->gaps, &compaction->chosen, (size_t)(cap * BREAKS_SHARE / BREAK_BYTES),
                      compaction->tries >= ROOMY_TRIES, &exact, thinned);
    intervals_merge(&exact);
    frame_times_start(&compaction->times, cap * AVERAGED_MARKS_SHARE, &exact, thinned);
    copy_blocks(compaction, averages ? mark_bytes - cap * NEWEST_MARKS_SHARE : 0, thinned);
    thinned_file_announce(thinned, &compaction->chosen, compaction->now_ns);
    array_free(&exact);
}

/* It gets the mode that the user may have given the capture. */
static int open_next(struct draft *next, const char *real_path, int old_fd)
{
    struct stat old;
    if (draft_open(next, real_path, PRIVATE_MODE))
        return fail(-errno, "--max-size compacts %s through a file beside it, which cannot be written: %s",
                    real_path, strerror(errno));
    if (!fstat(old_fd, &old))
        fchmod(next->fd, old.st_mode & ALLPERMS);
    return 0;
}

int retention_thread_check_file(int fd, const char *path)
{
    struct stat file;
    char *real_path = fstat(fd, &file) || !S_ISREG(file.st_mode) ? NULL : realpath(path, NULL);
    if (!real_path)
        return fail(-EINVAL, "--max-size rewrites the capture, so %s must be a file", path);
    struct draft next;
    int rc = open_next(&next, real_path, fd);
    draft_close(&next);
    free(real_path);
    return rc;
}

/* If the capture was moved away, its name may be another file's by now. */
static int replace_with(struct draft *next, int old_fd, const char *path)
{
    int rc = output_file_check_kept(old_fd, path);
    if (rc >= 0 && !is_file_at(old_fd, next->target) && !access(next->target, F_OK))
        rc = fail(-EEXIST, "the capture was moved, and %s is another file now", path);
    if (rc >= 0 && (draft_publish(next) || dup3(next->fd, old_fd, O_CLOEXEC) < 0))
        rc = fail(-errno, "cannot replace %s: %s", path, strerror(errno));
    return rc < 0 ? rc : 1;
}

/* Returns 1 once the new file has taken the old one's place, and 0 if it came out too large. */
static int try_with(struct compaction *compaction, double *cap, int64_t complete_ns, bool is_end)
{
    struct thinned_file *file = compaction->file;
    struct thinned_writer *old = file->thinned;
    const char *path = file->dictionary.capture->path;
    struct draft next;
    int rc = open_next(&next, file->real_path, old->fd);
    if (rc >= 0) {
        struct thinned_writer *thinned =
            thinned_writer_open(&file->dictionary, &file->identity, next.fd, path, old->most_bytes);
        fill(compaction, *cap, thinned);
        rc = thinned_writer_flush(thinned, complete_ns, is_end);
        double share = (double)(thinned->bytes + thinned->overflow.count) / (double)thinned->most_bytes;
        *cap *= MIN(MAX(AIMED_SHARE / share, 0.5), 0.85);
        if (rc >= 0 && compaction->error)
            rc = fail(-compaction->error, "cannot read %s back: %s", path, strerror(compaction->error));
        if (rc >= 0 && share <= (is_end ? 1 : ACCEPTED_SHARE))
            rc = replace_with(&next, old->fd, path);
        thinned->fd = old->fd;
        file->thinned = rc > 0 ? thinned : old;
        thinned_writer_free(rc > 0 ? old : thinned);
    }
    draft_close(&next);
    return rc;
}

int thinned_file_compact(struct thinned_file *file, int64_t now_ns, int64_t complete_ns, bool is_end)
{
    struct compaction *compaction = memory_zeroed(1, sizeof *compaction);
    compaction->file = file;
    compaction->now_ns = now_ns;
    keep_ranges_rank(&file->ranges, SIZE_MAX);
    detail_budget_start(&compaction->budget, &file->kept, &file->ranges, now_ns);
    survey(compaction);
    gaps_drop_void(&compaction->gaps, &compaction->frame_ends_ns);
    double cap = (double)file->thinned->most_bytes;
    int rc = 0;
    for (; !rc && compaction->tries < MAX_TRIES; compaction->tries++)
        rc = try_with(compaction, &cap, complete_ns, is_end);
    if (rc > 0)
        array_swap(&file->kept, &compaction->chosen);
    size_t kept = 0;
    array_each (range, &file->ranges)
        if (intervals_overlap(&file->kept, range->time.start_ns, range->time.end_ns))
            file->ranges.items[kept++] = *range;
    file->ranges.count = kept;

    block_buffers_free(&compaction->buffers);
    detail_budget_free(&compaction->budget);
    frame_times_free(&compaction->times);
    array_each (tally, &compaction->tallies)
        tally_free(tally);
    array_free(&compaction->tallies);
    array_free(&compaction->rows);
    array_free(&compaction->payload);
    array_free(&compaction->gaps);
    array_free(&compaction->last_zone_offsets);
    array_free(&compaction->frame_ends_ns);
    array_free(&compaction->chosen);
    free(compaction);
    return rc ? MIN(rc, 0)
              : fail(-EFBIG, "what must stay of %s, such as its threads and open spans, fills its --max-size",
                     file->dictionary.capture->path);
}

void thinned_file_free(struct thinned_file *file)
{
    thinned_writer_free(file->thinned);
    capture_close(file->dictionary.capture);
    array_free(&file->dictionary.string_of_text);
    array_free(&file->dictionary.properties);
    array_free(&file->identity);
    array_free(&file->kept);
    array_free(&file->ranges);
    free(file->real_path);
}
