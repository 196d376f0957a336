/* The places in this process that have a jump. Only the thread that holds the loader's lock changes them. */
#ifndef JUDDER_TARGET_JUMPS_SITES_H
#define JUDDER_TARGET_JUMPS_SITES_H

#include "wire/watcher.h"

#include <link.h>

struct site {
    _Atomic uint8_t state;
    uint16_t argument_bytes;
    uintptr_t entry, stub;
    uintptr_t resume; /* the displaced instructions, in the stub */
};

extern struct site sites[SITE_COUNT];
extern const struct r_debug *sites_loader_state;

/* Leaves the site free if the stub's address has been taken, and refused if the code cannot be written. */
void sites_write_jump(const struct watcher_step *step, int stub_fd);
void sites_set_state(const struct watcher_step *step);

#endif
