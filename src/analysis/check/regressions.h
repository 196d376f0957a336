/* Compares a run with its baselines, and says what regressed. */
#ifndef JUDDER_ANALYSIS_CHECK_REGRESSIONS_H
#define JUDDER_ANALYSIS_CHECK_REGRESSIONS_H

#include "analysis/check/check.h"

#define BASELINE_RULE "baseline"

/* The first selection is the run, and the others are its baselines. */
void regressions_find(const struct check *check, const struct selection *selections, size_t count,
                      finding_array *findings);

#endif
