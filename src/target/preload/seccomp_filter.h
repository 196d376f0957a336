/* Tells what a seccomp filter would do with a system call, without making it. */
#ifndef JUDDER_TARGET_PRELOAD_SECCOMP_FILTER_H
#define JUDDER_TARGET_PRELOAD_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/* Fills in the architecture and the place of the call. */
bool seccomp_filter_allows(const struct sock_fprog *filter, struct seccomp_data call);

#endif
