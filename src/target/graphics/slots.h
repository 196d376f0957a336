/* Remembers the real functions behind the wrappers that lookups hand out.
 *
 * One name can have several at once: sdl2-compat's SDL_RenderPresent calls SDL 3's, which it got from
 * dlsym(). */
#ifndef JUDDER_TARGET_GRAPHICS_SLOTS_H
#define JUDDER_TARGET_GRAPHICS_SLOTS_H

#include <stdint.h>

struct slot {
    void *_Atomic function;
    _Atomic uintptr_t module_start; /* 0 while the slot is being filled, and for generated code */
};

/* Returns which of one call's slots holds the function from now on, or -1 when all are in use. */
int slot_claim(struct slot *slots, int count, void *function);

#endif
