/* Tells the children that a process had before it launched the program from those that come with that. */
#ifndef JUDDER_RECORD_LAUNCH_CHILDREN_H
#define JUDDER_RECORD_LAUNCH_CHILDREN_H

#include "base/memory.h"

#include <sys/resource.h>
#include <sys/types.h>

/* Adds this process's children, whether running or exited. */
void children_list(pid_array *children);

/* Like wait3(status, WNOHANG, usage), as if `strangers` were no children. */
pid_t children_reap(const pid_array *strangers, int *status, struct rusage *usage);

/* Whether a child in our process group, other than the strangers, has a handler for the signal. */
bool children_handle(const pid_array *strangers, int signal);

#endif
