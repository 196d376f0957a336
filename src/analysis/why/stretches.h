/* What one thread of a slow frame mostly did for a while. */
#ifndef JUDDER_ANALYSIS_WHY_STRETCHES_H
#define JUDDER_ANALYSIS_WHY_STRETCHES_H

#include "analysis/why/comparison.h"
#include "analysis/why/slice_sums.h"

struct stretch {
    struct culprit culprit;      /* its excess is all its time */
    const struct slice *longest; /* NULL if nothing was recorded */
    struct interval window;      /* of its wait, or from the first of many to the last */
    bool is_one_wait;
    double usual_ns;       /* that typical frames have of its function, on any thread */
    int64_t last_seen_ns;  /* in that function, also after the time that was examined */
    int64_t last_ready_ns; /* until when it was preempted in it, within that time */
};

/* The slices of one track. Zeroed, it stands before the first. */
struct track_slices {
    const struct slice *first, *end;
};

bool track_slices_next(const struct frame_profile *profile, struct track_slices *run);
double track_slices_time(struct track_slices run, struct interval window);
double slice_time_within(const struct slice *slice, struct interval window);

/* Whether other threads wait there in typical frames too. */
bool slice_is_idle(const struct comparison *comparison, const struct slice *slice);

struct stretch stretch_of(const struct slice_sums *sums, const struct culprit *culprit,
                          struct interval window);

enum examination {
    EXAMINE_ALL,
    EXAMINE_BUSY, /* all but idle time */
    EXAMINE_RUNNING,
};

struct stretch thread_examine(const struct comparison *comparison, uint32_t track, struct interval window,
                              enum examination examination);

#endif
