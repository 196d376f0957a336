/* Puts the times of files on the clock of samples. */
#ifndef JUDDER_NATIVE_MODULES_FILE_TIME_H
#define JUDDER_NATIVE_MODULES_FILE_TIME_H

#include "base/units.h"

#include <time.h>

/* The kernel stamps files with the time of its last tick, so a stamp may be this much early. */
#define FILE_TIME_GRAIN_NS (10 * MILLISECOND_NS)

/* INT64_MIN for a stamp that says nothing: one in the future, or from long ago. */
static inline int64_t file_time_ns(struct timespec stamp)
{
    const time_t long_ago = 1 << 30;
    struct timespec now;
    int64_t now_ns = monotonic_ns();
    clock_gettime(CLOCK_REALTIME, &now);
    if (stamp.tv_sec > now.tv_sec || stamp.tv_sec < now.tv_sec - long_ago)
        return INT64_MIN;
    int64_t age_ns = (now.tv_sec - stamp.tv_sec) * SECOND_NS + now.tv_nsec - stamp.tv_nsec;
    return age_ns < 0 ? INT64_MIN : now_ns - age_ns;
}

#endif
