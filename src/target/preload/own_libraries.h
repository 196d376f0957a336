/* Tells the libraries that the recorder has preloaded from the program's. Nothing here takes a lock, so no
 * module may be unloaded meanwhile. */
#ifndef JUDDER_TARGET_PRELOAD_OWN_LIBRARIES_H
#define JUDDER_TARGET_PRELOAD_OWN_LIBRARIES_H

#include "target/preload/scope.h"

bool is_own_library(const struct link_map *module);
bool is_own_code(const void *address);

/* Both take the first in the order of loading, from the hooks on. The version may be NULL. */
struct definition own_definition(const char *name, const char *version);
struct definition hidden_definition(const char *name, const char *version);

#endif
