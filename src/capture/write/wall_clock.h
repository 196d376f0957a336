/* Ties a capture's time to the wall clock, and again whenever that is set, the machine has slept or the time
 * zone's offset changes. */
#ifndef JUDDER_CAPTURE_WRITE_WALL_CLOCK_H
#define JUDDER_CAPTURE_WRITE_WALL_CLOCK_H

#include "capture/write/writer.h"

/* Zeroed, it is ready. */
struct wall_clock {
    char *ties;
    int64_t origin_unix_ns;
    long offset_s;
};

/* `origin_ns` is where the capture's time begins on CLOCK_MONOTONIC. */
void wall_clock_note(struct wall_clock *clock, struct writer *writer, int64_t origin_ns);
void wall_clock_free(struct wall_clock *clock);

#endif
