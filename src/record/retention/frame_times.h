/* Makes room when the marks alone would outgrow the file: runs of old, short frames give up their own times
 * for their mean. Every frame keeps its number, and the longest ones keep their times. */
#ifndef JUDDER_RECORD_RETENTION_FRAME_TIMES_H
#define JUDDER_RECORD_RETENTION_FRAME_TIMES_H

#include "base/intervals.h"
#include "capture/filter/thinned_writer.h"

enum {
    LENGTH_CLASSES = 64 * 16
};

/* Zeroed, it is ready. */
struct frame_times {
    uint64_t of_length[LENGTH_CLASSES], count;
    ARRAY(struct timed_loop) loops;
    struct intern loop_keys;

    const interval_array *exact; /* where no frame may be averaged */
    size_t least_exact_class;
    uint32_t longest_run;
    struct thinned_writer *thinned;
};

/* The first pass, over all marks. */
void frame_times_count(struct frame_times *times, const struct event *mark);

/* Starts a second pass, which writes those that it is given in about that many bytes. */
void frame_times_start(struct frame_times *times, double bytes, const interval_array *exact,
                       struct thinned_writer *thinned);
void frame_times_write(struct frame_times *times, const struct event *mark);
void frame_times_flush(struct frame_times *times);
void frame_times_free(struct frame_times *times);

#endif
