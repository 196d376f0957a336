/* The functions that stand in for the calls of hooks/calls.h. */
#ifndef JUDDER_HOOKS_WRAPPERS_H
#define JUDDER_HOOKS_WRAPPERS_H

#include "hooks/calls.h"

#define SDL3_SYMBOL_VERSION "SDL3_0.0.0"

/* The wrapper that programs are linked to. */
void *wrapper_exported(enum call call);

/* A wrapper that calls this very function, or the function itself where it must or need not be wrapped. */
void *wrapper_around(enum call call, void *function, const void *return_address);

#endif
