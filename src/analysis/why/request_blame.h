/* While a request waits, its loop idles or serves others, so the thread's time says little of it. */
#ifndef JUDDER_ANALYSIS_WHY_REQUEST_BLAME_H
#define JUDDER_ANALYSIS_WHY_REQUEST_BLAME_H

#include "analysis/why/why.h"

/* Corrects the settled causes of the spikes that are requests which span turns. */
void blame_requests(struct why *why, const struct selection *selection);

#endif
