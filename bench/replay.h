/* What the two halves of the replay agree on. */
#ifndef JUDDER_BENCH_REPLAY_H
#define JUDDER_BENCH_REPLAY_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    REPLAY_PROCESSORS = 64,
    REPLAY_PAGE_BYTES = 4096,
    REPLAY_RING_BYTES = 512 << 10, /* kernel.perf_event_mlock_kb allows this for each processor */
};

struct replay_path {
    char text[256];
};

static inline struct replay_path replay_ring_path(int cpu)
{
    struct replay_path path;
    snprintf(path.text, sizeof path.text, "%s/ring-%d", getenv("REPLAY_FOLDER"), cpu);
    return path;
}

#endif
