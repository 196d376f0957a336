/* Finds the goroutine that served a request, since that tells what it waited for, and its threads do not. */
#ifndef JUDDER_ANALYSIS_WHY_REQUEST_FIBERS_H
#define JUDDER_ANALYSIS_WHY_REQUEST_FIBERS_H

#include "analysis/why/why.h"

/* Before the spikes are explained: moves `seen` of each to a fiber that left a socket as the request began,
 * and was then parked for most of it. */
void find_request_fibers(struct why *why, const struct selection *selection);

#endif
