/* Stretches of time whose detail is wanted, and how much. */
#ifndef JUDDER_RECORD_RETENTION_KEEP_RANGES_H
#define JUDDER_RECORD_RETENTION_KEEP_RANGES_H

#include "base/intervals.h"

enum keep_reason {
    KEEP_SLOW,    /* worth: the frame's duration */
    KEEP_NEAR,    /* the frames around that one, with its worth */
    KEEP_SAVED,   /* worth: when it was asked for */
    KEEP_TYPICAL, /* worth: such that those above any value are evenly spread */
};

struct keep_range {
    struct interval time;
    enum keep_reason kind;
    int64_t worth;
    int64_t subject_ns; /* tells one frame or request from another */
};

typedef ARRAY(struct keep_range) keep_range_array;

/* Joins it to a recent one with the same subject, if they meet. */
void keep_ranges_add(keep_range_array *ranges, struct keep_range range);

/* Sorts them by kind, the worthiest first, and forgets all but that many of each kind. */
void keep_ranges_rank(keep_range_array *ranges, size_t most);

#endif
