/* Names an address by its module and its place in that, which holds after the process or the library has
 * gone. */
#ifndef JUDDER_TARGET_PRELOAD_PLACES_H
#define JUDDER_TARGET_PRELOAD_PLACES_H

#include "target/probe/session.h"

/* The id of the place, or 0 outside every module. It is slow for a module's first address, and may change
 * errno. */
uint32_t place_of(const struct session *session, uintptr_t address);

#endif
