/* Turns the places, stacks and names that programs report into the sampler's locations and stacks. */
#ifndef JUDDER_RECORD_STACKS_REPORTED_STACKS_H
#define JUDDER_RECORD_STACKS_REPORTED_STACKS_H

#include "record/process_tracks.h"
#include "record/sources/probe/arena_names.h"

/* Zeroed but for the first two fields, it is ready. */
struct reported_stacks {
    const struct arena_names *names;
    struct sampler *sampler;
    struct map modules, stacks, types, locks;
    bool has_news; /* which the capture must get from the sampler before they are used */
};

struct module_location reported_location(struct reported_stacks *reported, const struct process *process,
                                         uint32_t place);

/* `places` may lie in shared memory. */
uint32_t reported_stack(struct reported_stacks *reported, const struct process *process, const void *places,
                        size_t count);

/* These two give labels. */
uint32_t reported_type(struct reported_stacks *reported, uint32_t name);
uint32_t reported_lock(struct reported_stacks *reported, const struct process *process, uint32_t place,
                       const struct wire_lock *lock);

void reported_stacks_free(struct reported_stacks *reported);

#endif
