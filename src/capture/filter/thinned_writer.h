/* One file of a thinned capture. It has the ids of the full recording, and only the definitions that it uses.
 */
#ifndef JUDDER_NIGHT_OUTLET_H
#define JUDDER_NIGHT_OUTLET_H

#include "capture/reader.h"
#include "capture/series_writer.h"

/* What the full recording has defined so far. */
struct dictionary {
    struct capture *capture; /* which is given no data */
    u32_array string_of_text;
    byte_array properties; /* as records */
};

enum definition {
    OF_STRING,
    OF_SITE,
    OF_TRACK,
    OF_LOCATION,
    OF_STACK,
    DEFINITIONS
};

struct outlet {
    const struct dictionary *dictionary;
    int fd;
    uint64_t bytes, most_bytes;
    byte_array overflow; /* the blocks from the first one on that found no room */
    struct writer *writer;
    struct series_writer series;
    byte_array is_used[DEFINITIONS]; /* by id */
};

/* Starts with the properties in `identity`, which are the same in every file of a recording. */
struct outlet *outlet_open(const struct dictionary *dictionary, const byte_array *identity, int fd,
                           const char *path, uint64_t most_bytes);
void outlet_free(struct outlet *outlet);

/* Adds a block of definitions to the dictionary, and passes on what it changes of those in use. */
void outlet_define(struct outlet *outlet, struct dictionary *dictionary, const struct block *block,
                   const uint8_t *payload);

void outlet_start_using(struct outlet *outlet, enum definition kind, uint32_t id);

/* Call it before anything that refers to the id is written. */
static inline void outlet_use(struct outlet *outlet, enum definition kind, uint32_t id)
{
    if (id >= outlet->is_used[kind].count || !outlet->is_used[kind].items[id])
        outlet_start_using(outlet, kind, id);
}

void outlet_use_entry(struct outlet *outlet, const struct entry *entry);
void outlet_event(struct outlet *outlet, const struct event *event);

/* Writes all that is pending, and a watermark or the end. */
int outlet_flush(struct outlet *outlet, int64_t time_ns, bool is_end);

/* Fills the columns from a payload in memory. */
bool contents_unpack(struct block_contents *contents, const struct block *block, const uint8_t *payload);

/* Replaces `events` with those of an unpacked block. Their texts stay in its column. */
void contents_events(const struct block_contents *contents, event_array *events);

#endif
