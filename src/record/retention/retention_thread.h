/* Stands between a recording and its file, on a thread of its own. It passes on every frame's time and the
 * totals of everything, holds the detail for some seconds, and passes on that of the times that deserve it.
 */
#ifndef JUDDER_RECORD_RETENTION_RETENTION_THREAD_H
#define JUDDER_RECORD_RETENTION_RETENTION_THREAD_H

#include "capture/write/writer.h"

enum {
    MIN_MAX_BYTES = 64 << 10
};

struct retention_options {
    int fd; /* of an empty file; with a cap it must be readable, and comes to stand for each compacted one */
    const char *path;
    bool keeps_all;     /* until the cap is reached */
    int64_t slow_ns;    /* 0: whatever stands out */
    int64_t save_ns;    /* 0: the default */
    uint64_t max_bytes; /* 0: no cap */
    bool is_lossless;
};

struct retention_thread;

/* Fails unless a compacted file could take that one's place. */
int retention_thread_check_file(int fd, const char *path);

/* Returns the recording's writer, which the caller finishes and frees before it closes the retention thread.
 */
int retention_thread_open(struct retention_thread **out, struct writer **writer,
                          const struct retention_options *options, int64_t step_ns);

uint64_t retention_thread_file_bytes(const struct retention_thread *retention);

/* Waits until all is written, and gives the file's size. */
int retention_thread_close(struct retention_thread *retention, uint64_t *file_bytes);

#endif
