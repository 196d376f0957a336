/* The records of every block but those of zones. A record is a length and then numbers, of which missing last
 * ones read as 0 and unknown last ones are skipped. A malformed record breaks the cursor. */
#ifndef JUDDER_CAPTURE_CODEC_RECORDS_H
#define JUDDER_CAPTURE_CODEC_RECORDS_H

#include "capture/codec/block.h"
#include "capture/model/model.h"

void record_put_string(byte_array *to, uint32_t id, const void *bytes, size_t length);
struct cursor record_get_string(struct cursor *from, uint32_t *id);

/* The facts to put may be NULL. */
void record_put_site(byte_array *to, uint32_t id, const struct site *site, const struct code_facts *facts);
uint32_t record_get_site(struct cursor *from, struct site *site, struct code_facts *facts);

void record_put_track(byte_array *to, uint32_t id, const struct track *track);
uint32_t record_get_track(struct cursor *from, struct track *track);

/* Times are stored as differences: `previous_ns` starts at 0 in each block. The text points into the cursor.
 */
void record_put_event(byte_array *to, const struct event *event, int64_t *previous_ns);
void record_get_event(struct cursor *from, struct event *event, int64_t *previous_ns);

/* Replaces `events` with those of an unpacked block. Their texts stay in its column. */
void records_get_events(const struct block_contents *contents, event_array *events);

enum block_type block_type_of_event(enum event_kind kind);

#endif
