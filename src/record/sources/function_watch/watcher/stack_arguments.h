/* To see a call return, judder calls the function from a frame of its own, with a copy of the arguments that
 * lie on the stack. That is safe only if their size is bounded, and the function does not care who called. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STACK_ARGUMENTS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STACK_ARGUMENTS_H

#include "native/names/module_reader.h"

/* Gives at most LARGE_ARGUMENT_BYTES, or else returns the obstacle. */
const char *stack_arguments_bound(struct module_reader *reader, uint64_t entry, size_t *bytes);

#endif
