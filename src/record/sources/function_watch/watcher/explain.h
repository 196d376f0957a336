/* Tells the user about a function that is missing or inlined. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_EXPLAIN_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_EXPLAIN_H

#include <stdbool.h>
#include <sys/types.h>

/* Fails with the nearest names, or the functions that it was inlined into. It may take seconds. */
int explain_absence(void);

/* Starts whichever warning is due. Reading debug information takes too long for a process that stopped
 * threads wait for, so a child does that. */
void explain_check(bool is_overdue);

bool explain_is_busy(void);
void explain_note_exit(pid_t child);

#endif
