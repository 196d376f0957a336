/* What reports say of their frames' origin, of deadlines, and of the program's other loops. */
#ifndef JUDDER_OUTPUT_REPORT_LOOPS_H
#define JUDDER_OUTPUT_REPORT_LOOPS_H

#include "analysis/loops/turn_parts.h"
#include "output/report/report.h"

/* These four write text. */
void report_frames_origin(struct report *report);

/* The period and the margin of a periodic loop, or the time in which a loop never rested. */
void report_pace(struct report *report);

/* How a frame that missed its deadline spent its time. */
void report_miss(struct report *report, const struct frame *frame);
void report_found_loops(struct report *report, const char *command);

/* All that, but for the origin and the misses, in JSON. */
void report_loops_json(struct report *report);

/* Ends a report whose figures rest on frames that judder chose, and that has not said what those are. */
void report_frames_note(struct report *report);

#endif
