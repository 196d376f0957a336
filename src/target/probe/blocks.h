/* Turns allocations and frees into events. These leave errno alone. */
#ifndef JUDDER_TARGET_PROBE_BLOCKS_H
#define JUDDER_TARGET_PROBE_BLOCKS_H

#include "target/probe/stream.h"
#include "target/probe/table.h"

void judder_blocks_allocate(const char *type, const void *block, size_t bytes, const struct caller *caller);
void judder_blocks_free(const char *type, const void *block);
void judder_blocks_free_all(const char *type);
void *judder_blocks_reallocate(void *(*real_realloc)(void *, size_t), void *block, size_t bytes,
                               const struct caller *caller);

/* Returns the slot of the stream that holds the caller's stack, or 0. Only the preloaded copy of the probe
 * has this function, since a walk is safe only for one that hears of every unloaded library. */
__attribute__((weak, visibility("hidden"))) uint32_t judder_send_stack(struct stream *stream,
                                                                       const struct caller *caller);

#endif
