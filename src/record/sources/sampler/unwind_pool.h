/* The sampler's second stage: threads that unwind batches of copied stacks. It starts with one thread, and
 * grows while batches have to queue. Batches come out in the order in which they went in. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_UNWIND_POOL_H
#define JUDDER_RECORD_SOURCES_SAMPLER_UNWIND_POOL_H

#include "record/sources/sampler/observations.h"

struct unwind_pool;

struct unwind_pool *unwind_pool_start(const struct debug_options *options);

/* Takes the batch and leaves an empty one, without waiting for any work. One thread at a time may put. */
void unwind_pool_put(struct unwind_pool *pool, struct observations *batch);

/* Whether so much is waiting that no more stacks should be copied. */
bool unwind_pool_is_full(const struct unwind_pool *pool);

/* Gives the oldest batch, for the caller to free, if that is done. It waits for one that was put by the
 * monotonic time `overdue_ns`. */
bool unwind_pool_take(struct unwind_pool *pool, struct observations *batch, int64_t overdue_ns);
void unwind_pool_free(struct unwind_pool *pool);

#endif
