/* What the reader keeps of each sound block. */
#ifndef JUDDER_CAPTURE_DEFINITIONS_H
#define JUDDER_CAPTURE_DEFINITIONS_H

#include "capture/reader.h"

/* The payload is in `capture->contents`. Returns false if it is malformed. */
bool capture_take_block(struct capture *capture, const struct block *block);

#endif
