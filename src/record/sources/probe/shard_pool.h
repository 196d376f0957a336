/* The threads that drain streams side by side. They start when first needed, and wake only for work. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_SHARD_POOL_H
#define JUDDER_RECORD_SOURCES_PROBE_SHARD_POOL_H

#include "capture/write/writer_shard.h"

struct shard_pool;
typedef void shard_job(void *context, size_t index, struct writer_shard *shard);

struct shard_pool *shard_pool_new(struct writer *writer);

/* Takes NULL. */
void shard_pool_free(struct shard_pool *pool);

/* Has about `threads` threads do the jobs from 0 to `count` - 1, and waits for them. If no thread can be
 * started, the caller does the jobs. */
void shard_pool_run(struct shard_pool *pool, size_t threads, shard_job *job, void *context, size_t count);

#endif
