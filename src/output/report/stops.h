/* Tells in a report that the program was stopped, since that time is in no frame. */
#ifndef JUDDER_OUTPUT_REPORT_STOPS_H
#define JUDDER_OUTPUT_REPORT_STOPS_H

#include "output/report/report.h"

void report_stops(struct report *report);

#endif
