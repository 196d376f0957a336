/* Tells each frame's work on the processor, its work on the GPU and its waits for either apart. */
#ifndef JUDDER_ANALYSIS_FRAMES_GPU_TIMES_H
#define JUDDER_ANALYSIS_FRAMES_GPU_TIMES_H

#include "analysis/query/selection.h"

enum frame_part {
    PART_CPU,          /* its thread ran, outside the calls that wait for the GPU or the display */
    PART_GPU,          /* of the work that it submitted, whenever that was done */
    PART_GPU_WAIT,     /* it was in such calls while the GPU worked for its process */
    PART_DISPLAY_WAIT, /* and while it did not, unless the thread was preempted */
    FRAME_PARTS
};

struct frame_parts {
    int64_t ns[FRAME_PARTS]; /* all but the first are below 0 unless all its work on the GPU is known */
};

/* One for each frame, of which the selected ones are filled in. NULL where GPU time was not measured. */
struct frame_parts *gpu_times_of(const struct selection *selection);

#endif
