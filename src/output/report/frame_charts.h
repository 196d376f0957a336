/* Pictures of frame times for a terminal. `sorted` holds the selected frames' durations, at least one. */
#ifndef JUDDER_OUTPUT_REPORT_FRAME_CHARTS_H
#define JUDDER_OUTPUT_REPORT_FRAME_CHARTS_H

#include "output/report/report.h"

enum {
    CHART_COLUMNS = 64
};

/* A bar for each value, of which `top` is the largest. */
void chart_columns(struct report *report, const int64_t *values, size_t columns, int64_t top,
                   const char *top_label);

/* Frames from left to right. A column shows the worst of its frames, so that no spike is averaged away. */
void chart_strip(struct report *report, const i64_array *sorted);

/* How many frames took how long, in bins of equal ratio. */
void chart_histogram(struct report *report, const i64_array *sorted);

#endif
