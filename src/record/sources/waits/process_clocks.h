/* Finds the machine's processes that have used CPU time, from their clocks, which any user may read. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_PROCESS_CLOCKS_H
#define JUDDER_RECORD_SOURCES_WAITS_PROCESS_CLOCKS_H

#include "base/ordered_map.h"
#include "base/units.h"

#include <dirent.h>
#include <time.h>

/* Less CPU time than this explains no wait that is worth explaining. */
#define NOTABLE_RUN_NS (200 * MICROSECOND_NS)

struct process_clock {
    pid_t pid;
    clockid_t id;
    int64_t cpu_ns, read_ns;
    int64_t ran_ns, since_ns; /* what it has used since then; the caller zeroes `ran_ns` to take it */
    int64_t moved_ns;
    bool is_favoured;
    size_t next_thread; /* for the caller */
};

typedef ARRAY(struct process_clock *) process_clock_array;

/* Zeroed, it is ready. */
struct process_clocks {
    struct ordered_map all; /* by pid */
    DIR *listing;
    int64_t listed_ns;
    pid_t newest;
    int64_t pass_ns, last_pass_ns; /* when this pass through the listing began, and the last whole one */
    pid_array favoured;
    process_clock_array moved; /* in the last reading, the busiest first */
};

/* Takes a bounded time. Among thousands of processes it reads the newest, those that moved of late, and the
 * others in turns. */
void process_clocks_read(struct process_clocks *clocks);
void process_clocks_read_one(struct process_clocks *clocks, pid_t pid);
void process_clocks_free(struct process_clocks *clocks);

#endif
