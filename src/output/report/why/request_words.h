/* The words for the time that a request waited outside its loop's turns. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_REQUEST_WORDS_H
#define JUDDER_OUTPUT_REPORT_WHY_REQUEST_WORDS_H

#include "analysis/why/why.h"

void put_request_title(FILE *to, const struct why *why, const struct cause *cause);
void put_request_sentence(FILE *to, const struct why *why, const struct cause *cause);
const char *remedy_for_request(const struct cause *cause);

#endif
