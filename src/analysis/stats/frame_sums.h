/* A worker's sums frame by frame: those of nodes during a job, and after it those of rows. */
#ifndef JUDDER_ANALYSIS_STATS_FRAME_SUMS_H
#define JUDDER_ANALYSIS_STATS_FRAME_SUMS_H

#include "analysis/stats/roll_up.h"

/* What a node got in one frame, or part of it. */
struct __attribute__((packed, aligned(4))) frame_record {
    sum_pair pair;
    uint32_t node;
};

/* Records of one frame that follow each other, up to the next run. */
struct frame_run {
    uint32_t frame, first_record;
    uint32_t earlier; /* the number of the frame's run before, or 0 */
};

struct frame_records {
    ARRAY(struct frame_record) all;
    ARRAY(struct frame_run) runs;
    u32_array last_runs; /* by frame: a number, or 0 */
};

/* Zeroed, it is empty. Frames are positions in the selection. */
struct frame_sums {
    struct frame_records records[PAIR_KINDS];
    ARRAY(struct recent_frames) recent;            /* by slot */
    distribution_array distributions[POPULATIONS]; /* by slot */
};

void frame_records_start_run(struct frame_records *records, uint32_t frame);

static inline void frame_records_add(struct frame_records *records, uint32_t frame, uint32_t node,
                                     sum_pair pair)
{
    if (!records->runs.count || array_last(&records->runs)->frame != frame)
        frame_records_start_run(records, frame);
    array_push(&records->all, (struct frame_record){pair, node});
}

/* Rolls up the frames of a job. Their cells go to the tallies, but their distributions stay for now. */
void frame_sums_finish_job(struct worker *worker);

/* Moves the distributions to the tallies. That must precede a new copy of the tree. */
void frame_sums_hand_in(struct worker *worker);
void frame_sums_free(struct frame_sums *sums);

#endif
