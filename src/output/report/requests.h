/* Tells of the requests that a server's loop does not show, since they waited between its turns. */
#ifndef JUDDER_OUTPUT_REPORT_REQUESTS_H
#define JUDDER_OUTPUT_REPORT_REQUESTS_H

#include "output/report/report.h"

/* Writes lines in text, and the key "requests" in JSON. */
void report_requests(struct report *report);

#endif
