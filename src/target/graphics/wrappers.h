/* The functions that stand in for the calls of target/graphics/calls.h. */
#ifndef JUDDER_TARGET_GRAPHICS_WRAPPERS_H
#define JUDDER_TARGET_GRAPHICS_WRAPPERS_H

#include "target/graphics/calls.h"

#define SDL3_SYMBOL_VERSION "SDL3_0.0.0"

/* The wrapper that programs are linked to. */
void *wrapper_exported(enum call call);

/* A wrapper that calls this very function, or the function itself where it must or need not be wrapped. */
void *wrapper_around(enum call call, void *function, const void *return_address);

#endif
