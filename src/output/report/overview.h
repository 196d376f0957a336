/* Where the time went, for a capture in which no frames were found. */
#ifndef JUDDER_OUTPUT_REPORT_OVERVIEW_H
#define JUDDER_OUTPUT_REPORT_OVERVIEW_H

#include "output/report/report.h"

/* In text only. */
void report_overview(struct report *report);

#endif
