/* The live blocks that sampling chose, so that the frees of all others cost no event. Any thread may use it.
 */
#ifndef JUDDER_TARGET_PROBE_CHOSEN_BLOCKS_H
#define JUDDER_TARGET_PROBE_CHOSEN_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>

void judder_chosen_blocks_add(uint32_t type, const void *block);

/* Returns whether it was there. With more than some 50,000 blocks, it says so of some others too. */
bool judder_chosen_blocks_remove(uint32_t type, const void *block);

#endif
