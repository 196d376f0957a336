/* Maps memory after the program has started, when that may have locked its own or forbidden system calls.
 * Any thread or signal handler may call these. They leave errno alone. */
#ifndef JUDDER_TARGET_PROBE_PAGES_H
#define JUDDER_TARGET_PROBE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

enum late_call {
    LATE_MMAP = 1 << 0,
    LATE_MREMAP = 1 << 1,
    LATE_MUNMAP = 1 << 2,
    LATE_MUNLOCK = 1 << 3,
    LATE_FUTEX = 1 << 4, /* which wakes a resting recorder */
};

/* These take a set of enum late_call. */
void judder_pages_forbid(unsigned calls);
bool judder_pages_may(unsigned calls);

/* Takes a shared mapping off the program's allowance of locked memory. Returns false if it is still on it. */
bool judder_pages_unlock(void *start, size_t bytes);

/* Private zeroes that do not count as locked memory, or NULL. */
void *judder_pages_map(size_t bytes);
void judder_pages_unmap(void *start, size_t bytes);

/* Returns `*place`, which the first caller fills with such zeroes. */
void *judder_pages_map_once(void *_Atomic *place, size_t bytes);

#endif
