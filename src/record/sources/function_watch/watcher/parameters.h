/* What debug information says of a function's parameters. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_PARAMETERS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_PARAMETERS_H

#include "native/names/module_reader.h"

/* The most that they would take if all were passed on the stack. Fails for a variadic function. */
bool parameters_bytes(struct module_reader *reader, uint64_t entry, size_t *bytes);

#endif
