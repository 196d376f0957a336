/* The only code that can reach the network. */
#ifndef JUDDER_NATIVE_MODULES_DEBUGINFOD_H
#define JUDDER_NATIVE_MODULES_DEBUGINFOD_H

#include <stddef.h>

/* Returns a descriptor and sets `*path` for the caller to free, or returns a negative errno. May block. */
int debuginfod_fetch(const void *build_id, size_t build_id_bytes, char **path);

#endif
