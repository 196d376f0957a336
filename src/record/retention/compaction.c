#include "night/compaction.h"

#include "base/error.h"
#include "night/choice.h"
#include "night/frame_times.h"
#include "night/gap_merging.h"
#include "night/keeper.h"
#include "night/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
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
    MOST_TRIES = 9,
};

struct compaction {
    struct thinned_file *file;
    int64_t now_ns;
    struct sifter sifter;
    byte_array payload;
    int error;
    int tries;

    struct choice choice;
    struct frame_times times;
    uint64_t mark_bytes;
    event_array gaps;
    tally_array tallies;
    total_row_array rows;
    int64_t summed_ns;
    i64_array last_zone_offsets, frame_ends_ns; /* by track */
    interval_array chosen;
};

void thinned_file_announce(struct outlet *outlet, const interval_array *stretches, int64_t now_ns)
{
    array_each (stretch, stretches) {
        bool is_open = stretch->end_ns == INT64_MAX;
        outlet_event(outlet, &(struct event){EVENT_KEPT, 0, stretch->start_ns,
                                             (is_open ? now_ns : stretch->end_ns) - stretch->start_ns,
                                             .value = is_open});
    }
}

/* The overflow continues the file. */
static bool read_at(struct compaction *compaction, uint64_t offset, uint8_t *into, size_t length)
{
    const struct outlet *old = compaction->file->outlet;
    if (offset >= old->bytes)
        return offset + length <= old->bytes + old->overflow.count &&
               memcpy(into, old->overflow.items + (offset - old->bytes), length);
    ssize_t got = TEMP_FAILURE_RETRY(pread(old->fd, into, length, (off_t)offset));
    compaction->error = got == (ssize_t)length ? compaction->error : got < 0 ? errno : EIO;
    return !compaction->error;
}

/* Start with a zeroed block. */
static bool read_next(struct compaction *compaction, struct sifted_block *block)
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

static const event_array *events_of(struct compaction *compaction, const struct sifted_block *block)
{
    contents_unpack(&compaction->sifter.contents, &block->header, block->payload);
    contents_events(&compaction->sifter.contents, &compaction->sifter.events);
    return &compaction->sifter.events;
}

static void survey_events(struct compaction *compaction, const struct sifted_block *block)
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
        if (event->kind == EVENT_MARK && event->value >= MARK_CALL)
            compaction->frame_ends_ns.items[event->track] = event->time_ns + event->duration_ns;
    }
}

static void survey_totals(struct compaction *compaction, const struct sifted_block *block)
{
    contents_unpack(&compaction->sifter.contents, &block->header, block->payload);
    totals_decode(compaction->sifter.contents.columns, &block->header, &compaction->rows);
    array_extend(&compaction->tallies, block->header.series + 1u);
    tally_merge(&compaction->tallies.items[block->header.series], &compaction->rows);
    compaction->summed_ns = MAX(compaction->summed_ns, block->header.last_ns);
}

static void survey(struct compaction *compaction)
{
    for (struct sifted_block block = {0}; read_next(compaction, &block);) {
        const struct block *header = &block.header;
        if (header->type == BLOCK_MARKS || header->type == BLOCK_GAPS)
            survey_events(compaction, &block);
        if (header->type == BLOCK_TOTALS)
            survey_totals(compaction, &block);
        if (block_is_detail(header))
            choice_weigh(&compaction->choice, &compaction->sifter, &block);
        if (header->type == BLOCK_ZONES) {
            array_extend(&compaction->last_zone_offsets, header->track + 1);
            compaction->last_zone_offsets.items[header->track] = (int64_t)header->offset;
        }
    }
}

/* Returns about how many bytes they take. Small series leave their share to the others. */
static double write_totals(struct compaction *compaction, double bytes, struct outlet *outlet)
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
        tally_write(tally, (uint16_t)(tally - compaction->tallies.items), 0, compaction->summed_ns, outlet);
    }
    return (double)rows * TOTAL_ROW_BYTES;
}

/* The marks in the first `averaged_bytes` of them may lose their times. */
static void copy_blocks(struct compaction *compaction, double averaged_bytes, struct outlet *outlet)
{
    const struct capture_track *tracks = outlet->dictionary->capture->tracks.items;
    for (struct sifted_block block = {0}; !outlet->overflow.count && read_next(compaction, &block);) {
        const struct block *header = &block.header;
        bool is_latest = header->type == BLOCK_ZONES && compaction->tries < ROOMY_TRIES &&
                         !tracks[header->track].is.has_ended &&
                         compaction->last_zone_offsets.items[header->track] == (int64_t)header->offset;
        block.until_ns = is_latest ? NO_SUCCESSOR : header->last_ns;
        if (block_is_detail(header))
            sift(&compaction->sifter, &block, &compaction->chosen, &(interval_array){0}, outlet);
        if (header->type != BLOCK_MARKS)
            continue;
        const event_array *marks = events_of(compaction, &block);
        array_each (mark, marks) {
            if (averaged_bytes <= 0) {
                outlet_event(outlet, mark);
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
static void fill(struct compaction *compaction, double cap, struct outlet *outlet)
{
    const interval_array *kept = &compaction->file->kept;
    double mark_bytes = (double)compaction->mark_bytes;
    bool averages = mark_bytes > cap * EXACT_MARKS_SHARE;
    double room = cap * AIMED_SHARE - write_totals(compaction, cap * TOTALS_SHARE, outlet) -
                  (averages ? cap * (AVERAGED_MARKS_SHARE + NEWEST_MARKS_SHARE) : mark_bytes);
    choice_make(&compaction->choice, room, &compaction->chosen);
    /* The shortest stretch may touch a wait or zone of thousands of threads. */
    compaction->chosen.count = compaction->tries + 1 < MOST_TRIES ? compaction->chosen.count : 0;
    if (kept->count && array_last(kept)->end_ns == INT64_MAX)
        array_push(&compaction->chosen, (struct interval){compaction->now_ns, INT64_MAX});
    intervals_merge(&compaction->chosen);

    interval_array exact = {0};
    array_each (stretch, &compaction->chosen)
        array_push(&exact, *stretch);
    gaps_write_merged(&compaction->gaps, &compaction->chosen, (size_t)(cap * BREAKS_SHARE / BREAK_BYTES),
                      compaction->tries >= ROOMY_TRIES, &exact, outlet);
    intervals_merge(&exact);
    frame_times_start(&compaction->times, cap * AVERAGED_MARKS_SHARE, &exact, outlet);
    copy_blocks(compaction, averages ? mark_bytes - cap * NEWEST_MARKS_SHARE : 0, outlet);
    thinned_file_announce(outlet, &compaction->chosen, compaction->now_ns);
    array_free(&exact);
}

static char *name_of_next(const char *real_path)
{
    const char *name = strrchr(real_path, '/') + 1;
    return string_format("%.*s.%.200s.compacting", (int)(name - real_path), real_path, name);
}

/* What a killed recorder left under that name goes first. */
static int create_next(const char *path, int old_fd)
{
    struct stat old;
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(-errno, "--max-size compacts the capture through %s, which cannot be written: %s", path,
                    strerror(errno));
    if (!fstat(old_fd, &old))
        fchmod(fd, old.st_mode & ALLPERMS);
    flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

int keeper_check_file(int fd, const char *path)
{
    struct stat file;
    char *real_path = fstat(fd, &file) || !S_ISREG(file.st_mode) ? NULL : realpath(path, NULL);
    if (!real_path)
        return fail(-EINVAL, "--max-size rewrites the capture, so %s must be a file", path);
    char *next = name_of_next(real_path);
    int next_fd = create_next(next, fd);
    if (next_fd >= 0) {
        unlink(next);
        close(next_fd);
    }
    free(next);
    free(real_path);
    return MIN(next_fd, 0);
}

/* Returns 1 once the new file has taken the old one's place, and 0 if it came out too large. */
static int try_with(struct compaction *compaction, double *cap, int64_t complete_ns, bool is_end)
{
    struct thinned_file *file = compaction->file;
    struct outlet *old = file->outlet;
    const char *path = file->dictionary.capture->path;
    char *next = name_of_next(file->real_path);
    int fd = create_next(next, old->fd), rc = fd;
    if (fd >= 0) {
        struct outlet *outlet = outlet_open(&file->dictionary, &file->identity, fd, path, old->most_bytes);
        fill(compaction, *cap, outlet);
        rc = outlet_flush(outlet, complete_ns, is_end);
        double share = (double)(outlet->bytes + outlet->overflow.count) / (double)outlet->most_bytes;
        *cap *= MIN(MAX(AIMED_SHARE / share, 0.5), 0.85);
        if (rc >= 0 && compaction->error)
            rc = fail(-compaction->error, "cannot read %s back: %s", path, strerror(compaction->error));
        if (rc >= 0 && share <= (is_end ? 1 : ACCEPTED_SHARE))
            rc = rename(next, file->real_path) || dup3(fd, old->fd, O_CLOEXEC) < 0
                     ? fail(-errno, "cannot replace %s: %s", path, strerror(errno))
                     : 1;
        outlet->fd = old->fd;
        file->outlet = rc > 0 ? outlet : old;
        outlet_free(rc > 0 ? old : outlet);
        close(fd);
    }
    if (rc <= 0)
        unlink(next);
    free(next);
    return rc;
}

int thinned_file_compact(struct thinned_file *file, int64_t now_ns, int64_t complete_ns, bool is_end)
{
    struct compaction *compaction = memory_zeroed(1, sizeof *compaction);
    compaction->file = file;
    compaction->now_ns = now_ns;
    wishes_rank(&file->wishes, SIZE_MAX);
    choice_start(&compaction->choice, &file->kept, &file->wishes, now_ns);
    survey(compaction);
    gaps_drop_void(&compaction->gaps, &compaction->frame_ends_ns);
    double cap = (double)file->outlet->most_bytes;
    int rc = 0;
    for (; !rc && compaction->tries < MOST_TRIES; compaction->tries++)
        rc = try_with(compaction, &cap, complete_ns, is_end);
    if (rc > 0)
        array_swap(&file->kept, &compaction->chosen);
    size_t kept = 0;
    array_each (wish, &file->wishes)
        if (intervals_overlap(&file->kept, wish->time.start_ns, wish->time.end_ns))
            file->wishes.items[kept++] = *wish;
    file->wishes.count = kept;

    sifter_free(&compaction->sifter);
    choice_free(&compaction->choice);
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
    outlet_free(file->outlet);
    capture_close(file->dictionary.capture);
    array_free(&file->dictionary.string_of_text);
    array_free(&file->dictionary.properties);
    array_free(&file->identity);
    array_free(&file->kept);
    array_free(&file->wishes);
    free(file->real_path);
}
