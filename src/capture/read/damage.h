/* Counts damaged blocks, and notes as EVENT_DAMAGE when they may have held marks or gaps. Without that, the
 * marks on either side would bound one long frame. */
#ifndef JUDDER_CAPTURE_READ_DAMAGE_H
#define JUDDER_CAPTURE_READ_DAMAGE_H

#include "capture/read/reader.h"

/* The header is sound, so it says what is lost. */
void damage_in_block(struct capture *capture, const struct block *block);

/* Bytes that no header accounts for. They may have held anything between the watermarks around them. */
void damage_between_blocks(struct capture *capture);

/* Call after taking each block. */
void damage_follow(struct capture *capture, const struct block *block);

#endif
