/* The answer of `judder why` in words. */
#ifndef JUDDER_REPORT_WHY_TEXT_H
#define JUDDER_REPORT_WHY_TEXT_H

#include "analysis/why.h"
#include "report/report.h"

void why_write_text(struct report *report, const struct why *why);

#endif
