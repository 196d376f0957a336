/* One reason why a frame took longer than typical ones. */
#ifndef JUDDER_ANALYSIS_CAUSE_H
#define JUDDER_ANALYSIS_CAUSE_H

#include "base/memory.h"

enum cause_kind {
    CAUSE_UNKNOWN,
    CAUSE_KINDS
};

enum cause_manner {
    MANNER_UNKNOWN,
    MANNER_NEW, /* typical frames do not run it */
    MANNER_MORE_OFTEN,
    MANNER_SLOWER,
    MANNER_BOTH,
};

struct culprit {
    uint32_t path; /* a root: nothing can be named */
    uint32_t track;
    enum cause_manner manner;
    int64_t excess_ns;
    /* With all that it holds, in the slow frame and on average in the typical ones. */
    int64_t total_ns, typical_ns;
    uint64_t count;
    double typical_count;
};
typedef ARRAY(struct culprit) culprit_array;

struct cause {
    enum cause_kind kind;
    struct culprit culprit;
    struct culprit behind; /* what the thread waited for; its track is 0 if nothing is known */
    bool is_behind_inferred;
};
typedef ARRAY(struct cause) cause_array;

#endif
