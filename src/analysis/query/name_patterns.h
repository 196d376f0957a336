/* The patterns by which options pick names. */
#ifndef JUDDER_ANALYSIS_QUERY_NAME_PATTERNS_H
#define JUDDER_ANALYSIS_QUERY_NAME_PATTERNS_H

#include "base/options.h"

/* Whether any pattern is the name, or matches it as in a shell. */
bool names_match(const string_array *patterns, const char *name);

#endif
