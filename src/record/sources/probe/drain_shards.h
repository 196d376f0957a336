/* Reads all streams, and shares the busy ones out among threads when there is enough to do. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_DRAIN_SHARDS_H
#define JUDDER_RECORD_SOURCES_PROBE_DRAIN_SHARDS_H

#include "record/sources/probe/drain_streams.h"

/* Reads up to the decoder's limit, which ends the first of `slices` equal parts of the backlog. Returns how
 * many words it took. */
uint64_t shards_read_streams(struct drain *drain, uint64_t slices);

/* Spares the writer's flush the work on blocks that are partly full. */
void shards_finish_blocks(struct drain *drain);

#endif
