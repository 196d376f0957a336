/* Without perf events nothing announces an exec or a mapping. This looks for their signs in /proc. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_PROCESS_IMAGE_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_PROCESS_IMAGE_H

#include "record/sources/sampler/thread_table.h"
#include "wire/timer_ring.h"

/* Sets `image.is_replaced`, and returns it. */
bool process_image_is_replaced(struct seen_process *process);

/* What was known when a stack was copied. */
struct image_signs {
    int64_t time_ns;
    uint64_t unloads;
    uint64_t ip; /* or 0 */
};

/* Makes the address space fit for that stack. Returns false after an exec. */
bool process_image_refresh(const struct seen_thread *thread, struct image_signs signs);

/* The same for a sample from the timers' ring, which may be older than what /proc shows. Returns the part of
 * the space that was there at its time, which is valid until the next call. Returns NULL after an exec. */
struct address_space *process_image_space_for(const struct seen_thread *thread, struct image_signs signs,
                                              struct stack_copy stack, const struct timer_header *header);

#endif
