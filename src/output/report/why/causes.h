/* Puts the causes of one spike into lines. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_CAUSES_H
#define JUDDER_OUTPUT_REPORT_WHY_CAUSES_H

#include "analysis/why/why.h"
#include "output/report/report.h"

/* `first` is one of the spike's causes, or NULL for its largest. */
void write_causes(struct report *report, const struct why *why, const struct spike *spike,
                  const struct cause *first, size_t limit);

#endif
