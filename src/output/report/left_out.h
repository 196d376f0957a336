/* Tells, below every report on a thinned capture, where that has detail and what the figures cover. */
#ifndef JUDDER_OUTPUT_REPORT_LEFT_OUT_H
#define JUDDER_OUTPUT_REPORT_LEFT_OUT_H

#include "analysis/query/coverage.h"
#include "output/report/report.h"

/* What the capture has of the report's selection, or of the old side's. It is taken before the report narrows
 * that. */
struct left_out {
    const struct capture *capture; /* NULL if nothing was left out of it */
    struct coverage coverage;
};

struct left_out left_out_of(struct selection *selection);
void left_out_write_json(struct report *report, const char *key, const struct left_out *left_out);

/* Below text, and else as warnings. */
void left_out_tell(struct report *report, const struct left_out *left_out);

#endif
