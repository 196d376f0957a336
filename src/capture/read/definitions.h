/* What the reader keeps of each sound block. */
#ifndef JUDDER_CAPTURE_READ_DEFINITIONS_H
#define JUDDER_CAPTURE_READ_DEFINITIONS_H

#include "capture/read/reader.h"

/* Ids are handed out in order, so a large jump follows lost blocks or is a lie that would cost memory. */
enum {
    LARGEST_ID_JUMP = 1 << 18
};

/* Makes room for a track that may not have been defined. */
bool capture_know_track(struct capture *capture, uint32_t id);

/* Unpacks the payload into `capture->contents` where it needs it. Returns false if it is malformed. */
bool capture_take_block(struct capture *capture, const struct block *block, const uint8_t *payload);

#endif
