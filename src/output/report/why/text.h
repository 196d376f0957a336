/* The answer of `judder why` in words. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_TEXT_H
#define JUDDER_OUTPUT_REPORT_WHY_TEXT_H

#include "analysis/why/why.h"
#include "output/report/report.h"

void why_write_text(struct report *report, const struct why *why);

#endif
