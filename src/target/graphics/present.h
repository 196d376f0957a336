/* Marks a frame when the outermost present call of a thread returns. */
#ifndef JUDDER_TARGET_GRAPHICS_PRESENT_H
#define JUDDER_TARGET_GRAPHICS_PRESENT_H

#include <stdbool.h>
#include <stdint.h>

/* Returns whether this call is the outermost, which present_end() must be told. Both keep errno.
 * `window` is any handle that tells one window from another, or 0. */
bool present_begin(void);
void present_end(bool is_outermost, uint64_t window);

#endif
