/* Tells the children that a process had before it launched the program from those that come with that. */
#ifndef JUDDER_RECORD_CHILDREN_H
#define JUDDER_RECORD_CHILDREN_H

#include "base/memory.h"

#include <sys/types.h>

/* Adds this process's children, whether running or exited. */
void children_list(pid_array *children);

/* Like waitpid(-1, status, WNOHANG), as if `strangers` were no children. */
pid_t children_reap(const pid_array *strangers, int *status);

#endif
