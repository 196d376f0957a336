/* Turns the calls of a watched function into marks. */
#ifndef JUDDER_RECORD_WATCHED_H
#define JUDDER_RECORD_WATCHED_H

#include "base/map.h"
#include "judder-kit.h"
#include "record/sampled.h"
#include "watch/watch.h"

/* Zeroed but for the first five fields, it is ready. */
struct watched {
    const struct judder_record_options *options;
    struct watch *watch;
    struct writer *writer;
    struct sampled *sampled;
    int64_t origin_ns;
    struct map unseen_tracks; /* by thread id, for threads too brief for the sampler */
    bool was_called;
};

/* NULL if there is none. */
static inline const char *watched_function(const struct judder_record_options *options)
{
    return options->frame_on ? options->frame_on : options->frame_call;
}

/* Writes all that had been reported when it was called, but for what lies after `end_ns`. */
void watched_round(struct watched *watched, int64_t end_ns);
void watched_free(struct watched *watched);

#endif
