/* A capture that one source writes and the consumer reads at once, of which only the definitions last. */
#ifndef JUDDER_PROFILE_FEED_H
#define JUDDER_PROFILE_FEED_H

#include "capture/reader.h"
#include "capture/writer.h"

struct feed {
    int fd;
    struct writer *writer; /* NULL: closed */
    struct capture *capture;
};

int feed_open(struct feed *feed);

/* Replaces the data in `capture` with all that was written since. */
int feed_turn_over(struct feed *feed, int64_t watermark_ns);
void feed_close(struct feed *feed);

#endif
