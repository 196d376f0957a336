/* Takes hold of a running process and of the descendants that it has already. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ATTACH_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ATTACH_H

#include <stdbool.h>
#include <sys/types.h>

/* Fails, with a message for the user, if the function can be watched in none of them. */
int attach_to_family(pid_t pid);

/* The recorder and the watcher are descendants too, for one who attaches to their own shell. */
bool is_recorder_or_watcher(pid_t pid);

#endif
