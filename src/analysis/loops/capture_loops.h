/* The loops of a capture, which may be growing: found in its waits, or stored where those were left out. */
#ifndef JUDDER_ANALYSIS_LOOPS_CAPTURE_LOOPS_H
#define JUDDER_ANALYSIS_LOOPS_CAPTURE_LOOPS_H

#include "analysis/loops/loop_finder.h"

/* Zeroed, it is ready. */
struct capture_loops {
    loop_facts_array all; /* the main one first */
    uint32_t edition;     /* counts the times that it has started over */

    bool are_stored, is_final;
    struct loop_finder finder;
    size_t blocks[2]; /* of samples and of waits, that have been read */
    int64_t started_at_ns;
};

void capture_loops_update(struct capture_loops *loops, struct capture *capture);

/* Adds the loop's frames, as marks, from `*position` on. It moves that on, which holds within an edition. */
void capture_loops_add_frames(const struct capture_loops *loops, const struct capture *capture,
                              const struct loop_facts *loop, size_t *position, event_array *frames);

/* The oldest turn that has not ended for a while, on a chosen track or with NULL on any. It may have no
 * track. */
struct turn capture_loops_open_turn(const struct capture_loops *loops, const struct loop_facts *loop,
                                    const bool *chosen);
void capture_loops_free(struct capture_loops *loops);

#endif
