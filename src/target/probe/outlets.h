/* A stream without a track, for an agent that reports on other threads. It stays with the recording that it
 * was opened in, and serves one thread at a time. */
#ifndef JUDDER_TARGET_PROBE_OUTLETS_H
#define JUDDER_TARGET_PROBE_OUTLETS_H

#include "target/probe/stream.h"

/* NULL while nobody records. */
struct stream *judder_outlet_open(void);
int judder_outlet_is_read(struct stream *outlet);
uint32_t judder_outlet_name(struct stream *outlet, const char *text, uint32_t file, uint32_t line);
void judder_outlet_write(struct stream *outlet, uint32_t wire_operation, const void *body, size_t body_bytes);
void judder_outlet_close(struct stream *outlet);

#endif
