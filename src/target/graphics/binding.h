/* Finds the function that a caller would have been linked to, had the hooks not come first. */
#ifndef JUDDER_TARGET_GRAPHICS_BINDING_H
#define JUDDER_TARGET_GRAPHICS_BINDING_H

#include "target/graphics/calls.h"

/* Returns NULL when no library provides the call. Keeps errno. */
void *binding_of(enum call call, const void *return_address);

#endif
