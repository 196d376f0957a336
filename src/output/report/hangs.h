/* What `why` and `frames` say of trouble beyond their frames: a hang, and the loops of other threads. */
#ifndef JUDDER_OUTPUT_REPORT_HANGS_H
#define JUDDER_OUTPUT_REPORT_HANGS_H

#include "analysis/frames/hang.h"
#include "output/report/report.h"

/* One line of text. */
void report_hang(struct report *report, const struct hang *hang);

/* A paragraph of text that ends in an empty line, a list in JSON, or a warning beside CSV. */
void report_other_loops(struct report *report, const char *command);

#endif
