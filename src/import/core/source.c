#include "import/core/source.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zstd_errors.h>

enum {
    STORED_BYTES = 64 * 1024,
    MAGIC_BYTES = 4,
    TICK_MS = 50,
    LARGEST_WINDOW_LOG = 30, /* `zstd --long` */
};

static void tick_if_due(struct source *source)
{
    if (!source->owes_tick || monotonic_ns() < source->next_tick_ns)
        return;
    source->on_tick(source->context);
    source->owes_tick = false;
    source->next_tick_ns = monotonic_ns() + TICK_MS * MILLISECOND_NS;
}

static ssize_t read_stored(struct source *source, uint8_t *into, size_t room)
{
    struct pollfd waits[] = {{source->fd, POLLIN, 0}, {source->stop_fd, POLLIN, 0}};
    do
        tick_if_due(source);
    while (!TEMP_FAILURE_RETRY(poll(waits, COUNT_OF(waits), source->owes_tick ? TICK_MS : -1)));
    if (waits[1].revents)
        return fail(-ECANCELED, "reading was stopped");
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, into, room));
    if (got < 0)
        return fail(-EIO, "%s", strerror(errno));
    source->stored_bytes += (size_t)got;
    source->owes_tick = source->on_tick;
    return got;
}

static ssize_t tell_kind(struct source *source)
{
    const uint8_t *magic = source->stored = memory_zeroed(STORED_BYTES, 1);
    for (ssize_t got = 1; got && source->end < MAGIC_BYTES; source->end += (size_t)got)
        if ((got = read_stored(source, source->stored + source->end, STORED_BYTES - source->end)) < 0)
            return got;
    bool is_skippable_frame = magic[0] >> 4 == 5 && !memcmp(magic + 1, "\x2a\x4d\x18", 3);
    if (!memcmp(magic, "\x1f\x8b\x08", 3)) {
        source->kind = SOURCE_GZIP;
        if (inflateInit2(&source->gzip, MAX_WBITS + 16) != Z_OK)
            memory_run_out();
    } else if (!memcmp(magic, "\x28\xb5\x2f\xfd", 4) || is_skippable_frame) {
        source->kind = SOURCE_ZSTD;
        source->zstd = memory_require(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(source->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    } else {
        source->kind = SOURCE_PLAIN;
    }
    return 0;
}

/* These three turn stored bytes into plain ones, and return how many. */
static ssize_t copy(struct source *source, uint8_t *into, size_t room)
{
    size_t length = MIN(room, source->end - source->at);
    memcpy(into, source->stored + source->at, length);
    source->at += length;
    return (ssize_t)length;
}

static ssize_t expand_gzip(struct source *source, uint8_t *into, size_t room)
{
    /* gzip itself ignores zeros after a member, which is how tapes and some archivers pad. */
    while (!source->is_in_frame && source->at < source->end && !source->stored[source->at])
        source->at++;
    if (!source->is_in_frame && source->at == source->end)
        return 0;
    z_stream *stream = &source->gzip;
    stream->next_in = source->stored + source->at;
    stream->avail_in = (uInt)(source->end - source->at);
    stream->next_out = into;
    stream->avail_out = (uInt)room;
    int rc = inflate(stream, Z_SYNC_FLUSH);
    if (rc == Z_MEM_ERROR)
        memory_run_out();
    if (rc != Z_OK && rc != Z_STREAM_END && rc != Z_BUF_ERROR)
        return fail(-EINVAL, "its gzip data is damaged: %s", stream->msg ? stream->msg : zError(rc));
    source->at = source->end - stream->avail_in;
    source->is_in_frame = rc != Z_STREAM_END;
    if (rc == Z_STREAM_END)
        inflateReset(stream);
    return (ssize_t)(room - stream->avail_out);
}

static ssize_t expand_zstd(struct source *source, uint8_t *into, size_t room)
{
    if (!source->is_in_frame && source->at == source->end)
        return 0;
    ZSTD_inBuffer from = {source->stored, source->end, source->at};
    ZSTD_outBuffer to = {into, room, 0};
    size_t rc = ZSTD_decompressStream(source->zstd, &to, &from);
    if (ZSTD_getErrorCode(rc) == ZSTD_error_memory_allocation)
        memory_run_out();
    if (ZSTD_isError(rc))
        return fail(-EINVAL, "its zstd data is damaged: %s", ZSTD_getErrorName(rc));
    source->at = from.pos;
    source->is_in_frame = rc;
    return (ssize_t)to.pos;
}

static ssize_t read_plain(struct source *source, uint8_t *into, size_t room)
{
    for (;;) {
        if (source->at == source->end && !source->may_hold_output) {
            if (source->kind == SOURCE_PLAIN)
                return read_stored(source, into, room);
            ssize_t got = read_stored(source, source->stored, STORED_BYTES);
            source->is_cut = !got && source->is_in_frame;
            if (got <= 0)
                return got;
            source->at = 0;
            source->end = (size_t)got;
        }
        ssize_t made = (source->kind == SOURCE_PLAIN  ? copy
                        : source->kind == SOURCE_GZIP ? expand_gzip
                                                      : expand_zstd)(source, into, room);
        source->may_hold_output = made > 0;
        if (made)
            return made;
    }
}

ssize_t source_read(struct source *source, uint8_t *into, size_t room)
{
    ssize_t got = source->kind == SOURCE_UNREAD ? tell_kind(source) : 0;
    if (got < 0 || (got = read_plain(source, into, MIN(room, (size_t)1 << 20))) < 0)
        return got;
    source->plain_bytes += (size_t)got;
    if (source->plain_bytes > MAX(source->stored_bytes * EXPANSION_FACTOR_LIMIT, EXPANSION_FLOOR_BYTES))
        return fail(-EFBIG, "it expands past the limit of 1 GiB and %d times its size; decompress it first",
                    EXPANSION_FACTOR_LIMIT);
    return got;
}

void source_free(struct source *source)
{
    if (source->kind == SOURCE_GZIP)
        inflateEnd(&source->gzip);
    ZSTD_freeDCtx(source->zstd);
    free(source->stored);
}
