/* A capture that one source writes and the consumer reads at once, of which only the definitions last. */
#ifndef JUDDER_API_SELF_PROFILE_FEED_H
#define JUDDER_API_SELF_PROFILE_FEED_H

#include "capture/read/reader.h"
#include "record/pipeline.h"

struct feed {
    int fd;
    struct pipeline pipeline; /* without a writer: closed */
    struct capture *capture;
};

/* The caller adds the sources to its pipeline. */
int feed_open(struct feed *feed);

/* Replaces the data in `capture` with all that was written since. */
int feed_turn_over(struct feed *feed, int64_t watermark_ns);
void feed_close(struct feed *feed);

#endif
