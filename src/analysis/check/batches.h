/* Reduces a run to a few numbers for each zone or function: its time a frame, in batches of consecutive
 * frames. */
#ifndef JUDDER_ANALYSIS_CHECK_BATCHES_H
#define JUDDER_ANALYSIS_CHECK_BATCHES_H

#include "analysis/check/shared_tree.h"
#include "analysis/query/selection.h"

enum {
    MAX_BATCHES = 64
};

enum measure {
    MEASURE_BEST, /* of a batch's fastest frames, since disturbances only ever add time */
    MEASURE_MEAN, /* sees what happens in few frames */
    MEASURES
};

struct batched {
    float ns[MEASURES][MAX_BATCHES];
    float blocked_ns; /* a frame, over the whole run */
};

/* The root's self time is that outside zones, or in the system's code alone. */
enum row_kind {
    ROW_TOTAL, /* these two are by name */
    ROW_SELF,
    ROW_NODE_TOTAL, /* these two are by node, and only for large ones */
    ROW_NODE_SELF,
    ROW_FRAMES,
    ROW_WALL, /* the frames with their time away */
    ROW_WORK, /* all zones or samples, without their waits */
};

struct row {
    enum row_kind kind;
    uint32_t id;
};

struct batched_run {
    size_t batch_count, frame_count;
    bool of_samples, has_waits;
    double sample_ns;           /* how much one sample adds to the run's time a frame */
    ARRAY(double) node_self_ns; /* a frame, for every node */
    ARRAY(struct batched) rows;
    struct map row_numbers;
};

/* Set `batch_count` and `of_samples` first. */
void batched_run_make(struct batched_run *run, struct shared_tree *tree, const struct selection *selection);
void batched_run_free(struct batched_run *run);

/* All zero for what the run lacks. */
const struct batched *batched_row(const struct batched_run *run, struct row row);
double batched_ns(const struct batched_run *run, struct row row, enum measure measure);

#endif
