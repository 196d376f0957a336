/* One file of a thinned capture. It has the ids of the full recording, and only the definitions that it uses.
 */
#ifndef JUDDER_CAPTURE_FILTER_THINNED_WRITER_H
#define JUDDER_CAPTURE_FILTER_THINNED_WRITER_H

#include "capture/filter/copier.h"

/* What the full recording has defined so far. */
struct dictionary {
    struct capture *capture; /* which is given no data */
    u32_array string_of_text;
    byte_array properties; /* as records */
};

struct thinned_writer {
    const struct dictionary *dictionary;
    int fd;
    uint64_t bytes, most_bytes;
    byte_array overflow; /* the blocks from the first one on that found no room */
    struct writer *writer;
    struct series_writer series;
    struct copier copier;
};

/* Starts with the properties in `identity`, which are the same in every file of a recording. */
struct thinned_writer *thinned_writer_open(const struct dictionary *dictionary, const byte_array *identity,
                                           int fd, const char *path, uint64_t most_bytes);
void thinned_writer_free(struct thinned_writer *thinned);

/* Adds a block of definitions to the dictionary, and passes on what it changes of those in use. */
void thinned_writer_define(struct thinned_writer *thinned, struct dictionary *dictionary,
                           const struct block *block, const uint8_t *payload);

/* Adds one that the full recording lacks. */
void thinned_writer_property(struct thinned_writer *thinned, struct dictionary *dictionary, const char *key,
                             const char *value);
void thinned_writer_event(struct thinned_writer *thinned, const struct event *event);

/* Writes all that is pending, and a watermark or the end. */
int thinned_writer_flush(struct thinned_writer *thinned, int64_t time_ns, bool is_end);

#endif
