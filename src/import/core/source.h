/* The bytes of a file or pipe, decompressed if they are gzip or zstd. */
#ifndef JUDDER_IMPORT_CORE_SOURCE_H
#define JUDDER_IMPORT_CORE_SOURCE_H

#include "base/memory.h"

#include <zlib.h>
#include <zstd.h>

/* Data may expand to this size, or by this factor if that is more. Real profiles expand up to 50 times. */
enum {
    EXPANSION_FLOOR_BYTES = 1 << 30,
    EXPANSION_FACTOR_LIMIT = 200,
};

/* Set the first four and zero the rest. */
struct source {
    int fd;
    int stop_fd; /* once it is readable, reading fails; -1 for none */
    /* If set, it is called between reads, at most 20 times a second and soon after any that brought data. */
    void (*on_tick)(void *context);
    void *context;

    uint64_t stored_bytes, plain_bytes; /* so far */
    bool is_cut;                        /* the compressed data ended before its end */

    enum {
        SOURCE_UNREAD,
        SOURCE_PLAIN,
        SOURCE_GZIP,
        SOURCE_ZSTD
    } kind;
    uint8_t *stored;
    size_t at, end;
    bool is_in_frame, may_hold_output, owes_tick;
    int64_t next_tick_ns;
    z_stream gzip;
    ZSTD_DCtx *zstd;
};

/* Waits for at least one byte. Returns 0 at the end, or a negative errno with the cause as the message. */
ssize_t source_read(struct source *source, uint8_t *into, size_t room);
void source_free(struct source *source);

#endif
