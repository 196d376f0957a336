/* Finds a function's `ret` instructions. Unlike the place that a call returns to, they are the same for every
 * caller, and neither longjmp nor an exception passes through them. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_EXITS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_EXITS_H

#include "native/names/module_reader.h"

typedef ARRAY(uint64_t) address_array;

/* Adds to `exits`. Returns false if a call may also end elsewhere, as after a tail call. */
bool exits_find(struct module_reader *reader, uint64_t entry, address_array *exits);

#endif
