/* Finds out what the seccomp filters of this process do to a system call, without dying of it. */
#ifndef JUDDER_OS_SECCOMP_H
#define JUDDER_OS_SECCOMP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Kernels before 5.9 tell only the mode, which is 2 with any number of filters. */
uint32_t seccomp_filter_count(pid_t pid, pid_t tid);

/* Where there is a filter, runs `calls` in a forked child, and returns whether it returned false or was
 * killed. It must be safe after fork. */
bool seccomp_forbids(bool (*calls)(unsigned argument), unsigned argument);

#endif
