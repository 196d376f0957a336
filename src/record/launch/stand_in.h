/* Whoever started a recorder takes its exit for the program's, and as process 1 its exit would kill that. So
 * one that runs out of memory starts itself anew, and then only stands for the program until that ends. */
#ifndef JUDDER_RECORD_LAUNCH_STAND_IN_H
#define JUDDER_RECORD_LAUNCH_STAND_IN_H

#include <sys/types.h>

/* The first argument of the new start. The second is the program's pid. */
#define STAND_IN_ARGUMENT "--stand-in-for"

/* For the judder command only. Give it 0 once the program is reaped. */
void stand_in_prepare(pid_t program);

/* Returns when the program has ended, or fails if the pid is no child's. */
int stand_in_run(const char *pid);

#endif
