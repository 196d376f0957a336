/* Says in one sentence what a culprit did. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_SENTENCES_H
#define JUDDER_OUTPUT_REPORT_WHY_SENTENCES_H

#include "analysis/why/why.h"

void put_cause_sentence(FILE *to, const struct why *why, const struct cause *cause);
void put_link_sentence(FILE *to, const struct why *why, const struct cause *cause, size_t position);

/* " ran more slowly: 5 ms, not 1 ms" */
void put_zone_manner(FILE *to, const struct finding *zone);

#endif
