/* Finds the module that holds an address: by glibc's _dl_find_object(), which takes no lock, or before 2.35
 * by a search. That needs only the lock of the list of modules, which is not held while constructors run. */
#ifndef JUDDER_TARGET_PRELOAD_FIND_OBJECT_H
#define JUDDER_TARGET_PRELOAD_FIND_OBJECT_H

#include <link.h>

/* NULL outside every module. */
struct link_map *link_map_at(uintptr_t address);

#endif
