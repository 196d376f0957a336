/* Keeps the sockets of wire/socket.h in reach of the programs that this process puts into a sandbox.
 * All of this leaves errno alone. */
#ifndef JUDDER_TARGET_PRELOAD_WAY_OUT_H
#define JUDDER_TARGET_PRELOAD_WAY_OUT_H

#include "target/preload/seccomp_filter.h"
#include "wire/socket.h"

enum {
    WAY_OUT_SOCKETS = 3
};

struct way_out {
    struct socket_locator locators[WAY_OUT_SOCKETS];
    int lines[WAY_OUT_SOCKETS];
};

/* These two go around a call that makes a new network namespace. */
void way_out_begin(struct way_out *way);
void way_out_end(const struct way_out *way, bool is_inside);

/* Comes before a filter is installed. NULL stands for the strict mode. */
void way_out_judge_filter(const struct sock_fprog *filter);

#endif
