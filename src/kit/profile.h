/* A finished profile of the own process: the sampler's findings, summed by stack of function names. */
#ifndef JUDDER_KIT_PROFILE_H
#define JUDDER_KIT_PROFILE_H

#include "base/map.h"
#include "judder-kit.h"
#include "sampling/findings.h"

struct stack_sum {
    uint64_t samples;
    int64_t ns;
};

/* Zeroed but for the first three fields, it is ready. */
struct profile_builder {
    int64_t start_ns;
    unsigned hz;
    pid_t left_out_tid;
    uint32_t left_out_thread;
    uint64_t missed;
    ARRAY(struct stack) stacks;             /* stack n is at position n - 1 */
    ARRAY(struct stack_sum) sums;           /* by stack, doubled, plus 1 for waits */
    ARRAY(struct named_location) locations; /* by id */
    ARRAY(struct source_function) functions;
};

void profile_builder_add(struct profile_builder *builder, const struct findings *findings);

/* Frees the builder. Call it while the sampler, which owns the names, still exists. */
struct judder_profile *profile_builder_finish(struct profile_builder *builder, int64_t end_ns);

#endif
