/* Stands between a recording and its file, on a thread of its own. It passes on every frame's time and the
 * totals of everything, holds the detail for some seconds, and passes on that of the times that deserve it.
 */
#ifndef JUDDER_NIGHT_KEEPER_H
#define JUDDER_NIGHT_KEEPER_H

#include "capture/writer.h"

enum {
    LEAST_MAX_BYTES = 64 << 10
};

struct keeper_options {
    int fd; /* of an empty file; with a cap it must be readable, and comes to stand for each compacted one */
    const char *path;
    bool keeps_all;     /* until the cap is reached */
    int64_t slow_ns;    /* 0: whatever stands out */
    int64_t save_ns;    /* 0: the default */
    uint64_t max_bytes; /* 0: no cap */
    bool is_lossless;
};

struct keeper;

/* Fails unless a compacted file could take that one's place. */
int keeper_check_file(int fd, const char *path);

/* Returns the recording's writer, which the caller finishes and frees before it closes the keeper. */
int keeper_open(struct keeper **out, struct writer **writer, const struct keeper_options *options,
                int64_t step_ns);

uint64_t keeper_file_bytes(const struct keeper *keeper);

/* Waits until all is written, and gives the file's size. */
int keeper_close(struct keeper *keeper, uint64_t *file_bytes);

#endif
