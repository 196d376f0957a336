/* A frame that had not ended when the capture did. */
#ifndef JUDDER_ANALYSIS_FRAMES_HANG_H
#define JUDDER_ANALYSIS_FRAMES_HANG_H

#include "analysis/query/selection.h"

struct hang {
    struct frame frame; /* its track is 0 if there is none */
    size_t number;      /* that it would get */
    bool is_stuck;      /* else it may be no more than the program's shutdown */
    bool goes_on;       /* as far as is known */
};

/* Finds one in the selection that has lasted for a second, four typical frames and longer than `least_ns`. */
struct hang hang_find(const struct selection *selection, int64_t least_ns);

/* How much of it has its stacks in the file. */
int64_t hang_known_ns(struct capture *capture, const struct frame *frame);

#endif
