/* Remembers the real functions behind the wrappers that lookups hand out.
 *
 * One name can have several at once: sdl2-compat's SDL_RenderPresent calls SDL 3's, which it got from
 * dlsym(). */
#ifndef JUDDER_TARGET_GRAPHICS_SLOTS_H
#define JUDDER_TARGET_GRAPHICS_SLOTS_H

#include "target/graphics/calls.h"

enum {
    SLOTS_PER_CALL = 8
};

/* Returns the slot that holds the function from now on, or -1 when all are in use. */
int slot_claim(enum call call, void *function);
void *slot_function(enum call call, int slot);

#endif
