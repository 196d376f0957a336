/* Tells the wait that only fills the time to the next beat, after a frame has missed one. */
#ifndef JUDDER_ANALYSIS_WHY_PACING_H
#define JUDDER_ANALYSIS_WHY_PACING_H

#include "analysis/why/comparison.h"

/* Takes that wait out of `causes`, and returns its excess or 0. */
int64_t take_pacing(cause_array *causes, const struct comparison *comparison);

struct beats {
    uint32_t missed; /* if the frame waited for a later one where typical frames wait for theirs */
    bool is_sure;    /* that wait was no sleep of a fixed length, which may end on a beat by chance */
};

struct beats count_missed_beats(const struct comparison *comparison, int64_t pacing_ns);

#endif
