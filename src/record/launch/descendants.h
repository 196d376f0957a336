/* Lists the program's processes from /proc, and paces those who do so again and again. */
#ifndef JUDDER_RECORD_LAUNCH_DESCENDANTS_H
#define JUDDER_RECORD_LAUNCH_DESCENDANTS_H

#include "record/launch/launch.h"

/* Fills an empty list, parents first. `watcher` is a child to leave out, or 0. */
void descendants_list(const struct launch *launch, pid_t watcher, pid_array *pids);

/* The rest after a look. At first it is an eighth of the time so far, since most happens at the start. */
int64_t look_rest_ns(int64_t elapsed_ns, int64_t work_ns);

#endif
