/* The sampler's last stage, on the writer's thread: gives each observed piece of time its stack. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_ATTRIBUTION_H
#define JUDDER_RECORD_SOURCES_SAMPLER_ATTRIBUTION_H

#include "base/ordered_map.h"
#include "record/sources/sampler/observations.h"
#include "record/sources/waits/objects.h"

/* Zeroed but for the first three fields, it is ready. */
struct attribution {
    struct stack_table *stacks;
    struct objects *objects;
    int64_t period_ns;
    struct ordered_map threads; /* by serial */
    int64_t uncounted_ns;       /* of stackless time, which counts as one sample for each period */
};

/* Adds the entries of an unwound batch, and the ends of its threads. */
void attribution_take(struct attribution *attribution, const struct observations *observations,
                      struct sample_batch *into);
void attribution_free(struct attribution *attribution);

#endif
