/* Finds the threads and processes that begin and end, and their names, by looking at those that have moved.
 */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLL_LISTING_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_POLL_LISTING_H

#include "record/sources/sampler/polling/timer_source.h"

struct poll_listing {
    struct poller *poller;
    struct timer_source *timers;
    pid_t root;
    struct process_account opening; /* of a launched program */
    uint64_t own_image_signature;
    pid_array unready; /* processes to try again */
    int64_t listed_ns;
};

void poll_listing_start(struct poll_listing *listing, struct poller *poller, struct timer_source *timers,
                        pid_t root);

/* With `is_thorough` it finds every thread that exists, whatever that costs. */
void poll_listing_run(struct poll_listing *listing, bool is_thorough);

/* For timer_source_round(), with the listing as its context. It adds the thread if need be. */
struct seen_thread *poll_listing_find(void *context, const struct timer_sample *sample);

/* For a thread that has gone, or at the end of the recording. */
void poll_listing_end_thread(struct poll_listing *listing, struct seen_thread *thread, int64_t time_ns);
void poll_listing_free(struct poll_listing *listing);

#endif
