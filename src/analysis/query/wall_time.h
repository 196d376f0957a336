/* Tells a capture's times by the wall clock of the machine that recorded it. */
#ifndef JUDDER_ANALYSIS_QUERY_WALL_TIME_H
#define JUDDER_ANALYSIS_QUERY_WALL_TIME_H

#include "capture/read/reader.h"

/* Both are empty where the capture does not tell. */
struct wall_time {
    char of_day[16]; /* "14:02:07.312" */
    char full[48];   /* "2026-03-01T14:02:07.312+01:00" */
};

struct wall_time wall_time_at(const struct capture *capture, int64_t time_ns);

#endif
