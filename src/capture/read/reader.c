#include "capture/read/reader.h"

#include "base/error.h"
#include "capture/read/damage.h"
#include "capture/read/definitions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns how many bytes were there. */
static ssize_t read_at(const struct capture *capture, uint64_t offset, void *into, size_t length)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(capture->fd, into, length, (off_t)offset));
    return got < 0 ? fail(-errno, "cannot read %s: %s", capture->path, strerror(errno)) : got;
}

/* A header and the small blocks after it come in one read. */
struct read_ahead {
    uint64_t offset;
    size_t length;
    uint8_t bytes[512];
};

static ssize_t read_through(const struct capture *capture, struct read_ahead *ahead, uint64_t offset,
                            void *into, size_t length)
{
    if (!length || length > sizeof ahead->bytes)
        return read_at(capture, offset, into, length);
    if (offset < ahead->offset || offset + length > ahead->offset + ahead->length) {
        ssize_t got = read_at(capture, offset, ahead->bytes, sizeof ahead->bytes);
        if (got < 0)
            return got;
        ahead->offset = offset;
        ahead->length = (size_t)got;
        length = MIN(length, ahead->length);
    }
    memcpy(into, ahead->bytes + (offset - ahead->offset), length);
    return (ssize_t)length;
}

static ssize_t read_payload(const struct capture *capture, struct read_ahead *ahead,
                            const struct block *block, byte_array *into)
{
    array_reserve(into, block->payload_bytes);
    ssize_t got = read_through(capture, ahead, block->offset, into->items, block->payload_bytes);
    into->count = (size_t)MAX(got, 0);
    return got;
}

static bool payload_is_intact(const struct block *block, const byte_array *payload)
{
    return payload->count == block->payload_bytes &&
           block_check(payload->items, payload->count) == block->payload_check;
}

/* Several threads may load one block, each through its own copy of the capture. */
static bool fail_to_load(struct capture *capture, const struct block *block)
{
    if (!__atomic_exchange_n(&((struct block *)block)->has_failed_to_load, true, __ATOMIC_RELAXED))
        capture->damaged_blocks++;
    return false;
}

bool capture_load_payload(struct capture *capture, const struct block *block, struct block_contents *into)
{
    read_payload(capture, &(struct read_ahead){0}, block, &into->payload);
    return payload_is_intact(block, &into->payload) || fail_to_load(capture, block);
}

bool capture_unpack(struct capture *capture, const struct block *block, struct block_contents *contents)
{
    return block_unpack(contents, contents->payload.items, contents->payload.count) ||
           fail_to_load(capture, block);
}

bool capture_load(struct capture *capture, const struct block *block, struct block_contents *into)
{
    return capture_load_payload(capture, block, into) && capture_unpack(capture, block, into);
}

/* Moves on to the next place where a header may start. */
static int skip_damage(struct capture *capture)
{
    capture->is_searching = true;
    uint8_t window[4096];
    ssize_t got = read_at(capture, capture->next_offset + 1, window, sizeof window);
    if (got < 4)
        return (int)MIN(got, 0);
    const uint8_t *sync = memmem(window, (size_t)got, BLOCK_SYNC, 4);
    capture->next_offset += 1 + (uint64_t)(sync ? sync - window : got - 3);
    return 1;
}

/* A sound header in its place proves that no byte of the payload before it is missing. */
static bool can_skim(const struct capture *capture, struct read_ahead *ahead, const struct block *block)
{
    uint8_t header[BLOCK_HEADER_BYTES];
    return capture->skims && block->type == BLOCK_ZONES &&
           read_through(capture, ahead, block->offset + block->payload_bytes, header, sizeof header) ==
               sizeof header &&
           block_decode_header(header, &(struct block){0});
}

/* Returns 0 when the rest of the file is less than a block. */
static int take_next(struct capture *capture, struct read_ahead *ahead)
{
    uint8_t header[BLOCK_HEADER_BYTES];
    ssize_t got = read_through(capture, ahead, capture->next_offset, header, sizeof header);
    if (got < BLOCK_HEADER_BYTES)
        return (int)MIN(got, 0);
    struct block block = {.offset = capture->next_offset + BLOCK_HEADER_BYTES};
    if (!block_decode_header(header, &block)) {
        capture->damaged_blocks += !capture->is_searching || capture->next_offset == capture->expected_offset;
        return skip_damage(capture);
    }

    bool is_skimmed = can_skim(capture, ahead, &block);
    if (!is_skimmed &&
        (got = read_payload(capture, ahead, &block, &capture->contents.payload)) < block.payload_bytes)
        return (int)MIN(got, 0);
    if (capture->is_searching && capture->next_offset != capture->expected_offset)
        damage_between_blocks(capture);
    if (!is_skimmed && !payload_is_intact(&block, &capture->contents.payload)) {
        damage_in_block(capture, &block);
        capture->expected_offset = block.offset + block.payload_bytes;
        return skip_damage(capture); /* bytes may be missing, so the next header may stand anywhere */
    }
    capture->is_searching = false;
    if (!capture_take_block(capture, &block, capture->contents.payload.items))
        damage_in_block(capture, &block);
    damage_follow(capture, &block);
    capture->next_offset = block.offset + block.payload_bytes;
    return 1;
}

void capture_forget_data(struct capture *capture)
{
    array_each (track, &capture->tracks)
        array_free(&track->zone_blocks);
    array_each (series, &capture->series) {
        series->blocks.count = 0;
        series->total = 0;
    }
    capture->marks.count = capture->calls.count = capture->frame_zones.count = capture->gaps.count = 0;
    capture->turns.count = capture->requests.count = 0;
    capture->note_blocks.count = capture->span_blocks.count = capture->totals.count = 0;
    capture->kept_until_ns = 0;
}

/* Compaction renames a new file over the old. Both begin with the same block, which no other recording has.
 */
static bool move_to_next_edition(struct capture *capture)
{
    struct stat own, named;
    if (capture->has_ended || !capture_property(capture, PROPERTY_MAX_SIZE) || fstat(capture->fd, &own) ||
        stat(capture->path, &named) || !S_ISREG(named.st_mode) || named.st_ino == own.st_ino)
        return false;
    uint8_t old_head[FILE_HEADER_BYTES + BLOCK_HEADER_BYTES], head[sizeof old_head];
    int fd = open(capture->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return false;
    bool has_moved = pread(fd, head, sizeof head, 0) == sizeof head &&
                     pread(capture->fd, old_head, sizeof head, 0) == sizeof head &&
                     !memcmp(head, old_head, sizeof head) && dup3(fd, capture->fd, O_CLOEXEC) >= 0;
    close(fd);
    if (!has_moved)
        return false;
    capture_forget_data(capture);
    array_each (series, &capture->series)
        series->count = 0;
    map_free(&capture->open_span_index);
    capture->open_spans.count = capture->open_damage = capture->totals_weight = capture->watermark_ns = 0;
    capture->is_searching = false;
    capture->next_offset = FILE_HEADER_BYTES;
    capture->edition++;
    capture->revision++;
    return true;
}

int capture_update(struct capture *capture, int block_limit)
{
    if (block_limit > 0 && move_to_next_edition(capture))
        block_limit = INT_MAX;
    int taken = 0, rc = 0, fed = capture->feed ? capture->feed->status(capture->feed) : 1;
    struct read_ahead ahead = {0};
    while (taken < block_limit && (rc = take_next(capture, &ahead)) > 0)
        taken++;
    if (fed <= 0 && !rc && block_limit > 0 && (!fed || !taken)) {
        capture->feed->close(capture->feed);
        capture->feed = NULL;
        capture->has_ended = true;
        rc = fed;
    }
    struct stat file;
    if (!fstat(capture->fd, &file))
        capture->file_bytes = (uint64_t)file.st_size;
    return rc < 0 ? rc : taken;
}

int capture_check_header(const char *path, const uint8_t *header, size_t length)
{
    if (!length)
        return fail(-ENODATA, "%s is empty", path);
    if (memcmp(header, CAPTURE_SIGNATURE, MIN(length, SIGNATURE_BYTES)) != 0)
        return fail(-EINVAL, "%s is not a judder capture; make one with `judder record`", path);
    if (length < FILE_HEADER_BYTES)
        return fail(-ENODATA, "%s is cut short: it ends inside its header", path);
    uint32_t version;
    memcpy(&version, header + SIGNATURE_BYTES, sizeof version);
    version = le32toh(version);
    if (version != CAPTURE_VERSION)
        return fail(-ENOTSUP,
                    "%s has format version %u, and this judder reads only version %d: it is damaged or needs "
                    "a newer judder",
                    path, version, CAPTURE_VERSION);
    return 0;
}

struct capture *capture_new(const char *name)
{
    struct capture *capture = memory_zeroed(1, sizeof *capture);
    capture->path = string_copy(name);
    capture->fd = -1;
    capture->next_offset = FILE_HEADER_BYTES;
    capture->unknown_text = intern_string(&capture->texts, "(name lost)");
    array_extend(&capture->tracks, 1);
    return capture;
}

static int open_fd(struct capture **out, int fd, const char *name, bool skims)
{
    struct capture *capture = capture_new(name);
    capture->skims = skims;
    capture->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    uint8_t header[FILE_HEADER_BYTES];
    ssize_t got = capture->fd < 0 ? fail(-EMFILE, "cannot open %s: %s", name, strerror(errno))
                                  : read_at(capture, 0, header, sizeof header);
    int rc = got < 0 ? (int)got : capture_check_header(name, header, (size_t)got);
    if (rc < 0 || (rc = capture_update(capture, INT_MAX)) < 0) {
        capture_close(capture);
        return rc;
    }
    *out = capture;
    return 0;
}

int capture_open_fd(struct capture **out, int fd, const char *name)
{
    return open_fd(out, fd, name, false);
}

int capture_skim_fd(struct capture **out, int fd, const char *name)
{
    return open_fd(out, fd, name, true);
}

int capture_open(struct capture **out, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(errno == ENOENT ? -ENOENT : -EIO, "cannot open %s: %s", path, strerror(errno));
    int rc = capture_open_fd(out, fd, path);
    close(fd);
    return rc;
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    if (capture->feed)
        capture->feed->close(capture->feed);
    if (capture->fd >= 0)
        close(capture->fd);
    array_each (track, &capture->tracks)
        array_free(&track->zone_blocks);
    array_free(&capture->tracks);
    array_free(&capture->sites);
    array_free(&capture->code_facts);
    map_free(&capture->code_facts_index);
    array_each (series, &capture->series)
        array_free(&series->blocks);
    array_free(&capture->series);
    array_free(&capture->stacks);
    array_free(&capture->locations);
    array_free(&capture->located_functions);
    array_free(&capture->calls);
    array_free(&capture->turns);
    array_free(&capture->requests);
    array_free(&capture->frame_zones);
    array_free(&capture->totals);
    array_free(&capture->marks);
    array_free(&capture->gaps);
    array_free(&capture->open_spans);
    array_free(&capture->note_blocks);
    array_free(&capture->span_blocks);
    array_free(&capture->text_of_string);
    intern_free(&capture->texts);
    map_free(&capture->properties);
    map_free(&capture->open_span_index);
    block_contents_free(&capture->contents);
    free(capture->path);
    free(capture);
}

bool capture_is_of_jvm(const struct capture *capture)
{
    return capture_property(capture, PROPERTY_COLLECTIONS);
}

bool capture_track_is_gpu(const struct capture *capture, uint32_t track)
{
    const struct track *is = &capture->tracks.items[track].is;
    return is->kind == TRACK_SPANS &&
           !strncmp(capture_text(capture, is->name), GPU_TRACK_PREFIX, strlen(GPU_TRACK_PREFIX)) &&
           capture_property(capture, PROPERTY_GPU_TIME);
}

bool capture_has_only_added_zones(const struct capture *capture)
{
    const char *collections = capture_property(capture, PROPERTY_COLLECTIONS);
    array_each (track, &capture->tracks) {
        bool is_added = (collections && !strcmp(capture_text(capture, track->is.name), collections)) ||
                        capture_track_is_gpu(capture, (uint32_t)(track - capture->tracks.items));
        if (track->zone_blocks.count ||
            ((track->is.kind == TRACK_SPANS || track->is.kind == TRACK_ASYNC) && !is_added))
            return false;
    }
    return collections || capture_property(capture, PROPERTY_GPU_TIME);
}

bool capture_has_zones(const struct capture *capture)
{
    array_each (track, &capture->tracks)
        if (track->zone_blocks.count)
            return true;
    array_each (block, &capture->totals)
        if (!block->series)
            return true;
    return capture->span_blocks.count || capture->open_spans.count;
}
