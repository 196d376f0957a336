/* Deals with traced threads that have stopped, and sends them on. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STOPS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STOPS_H

#include <stdbool.h>

/* Never blocks. Returns whether more may be waiting. */
bool stops_take(void);

#endif
