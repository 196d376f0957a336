/* The records of every block but those of zones. A record is a length and then numbers, of which missing last
 * ones read as 0 and unknown last ones are skipped. A malformed record breaks the cursor. */
#ifndef JUDDER_CAPTURE_RECORDS_H
#define JUDDER_CAPTURE_RECORDS_H

#include "capture/block.h"
#include "capture/model.h"

void record_put_string(byte_array *to, uint32_t id, const void *bytes, size_t length);
struct cursor record_get_string(struct cursor *from, uint32_t *id);

void record_put_site(byte_array *to, uint32_t id, const struct site *site);
uint32_t record_get_site(struct cursor *from, struct site *site);

void record_put_track(byte_array *to, uint32_t id, const struct track *track);
uint32_t record_get_track(struct cursor *from, struct track *track);

/* Times are stored as differences: `previous_ns` starts at 0 in each block. The text points into the cursor.
 */
void record_put_event(byte_array *to, const struct event *event, int64_t *previous_ns);
void record_get_event(struct cursor *from, struct event *event, int64_t *previous_ns);

enum block_type block_type_of_event(enum event_kind kind);

#endif
