/* What this machine lets this user do, and how to get more. judder never changes a setting itself. */
#ifndef JUDDER_RECORD_DOCTOR_PERMISSIONS_H
#define JUDDER_RECORD_DOCTOR_PERMISSIONS_H

#include "record/sources/sampler/sampler.h"

/* What to do about perf events that fail with this errno. */
const char *perf_remedy(int perf_errno);
const char *ptrace_remedy(void);

/* One line on what is reduced and how to get it back, for the caller to free. NULL if nothing is. */
char *describe_reduction(const struct sampler_options *asked, const struct sampler_reach *reach);

#endif
