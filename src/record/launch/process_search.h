/* Finds the running process that a user means. */
#ifndef JUDDER_RECORD_LAUNCH_PROCESS_SEARCH_H
#define JUDDER_RECORD_LAUNCH_PROCESS_SEARCH_H

#include "base/memory.h"

/* Of several with the name, one that started all the others is meant. Otherwise it fails, with a list. */
int process_search(const char *pid_or_name, pid_t *out);

#endif
