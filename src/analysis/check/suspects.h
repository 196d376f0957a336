/* Judges each zone or function of a run against the baselines. */
#ifndef JUDDER_ANALYSIS_CHECK_SUSPECTS_H
#define JUDDER_ANALYSIS_CHECK_SUSPECTS_H

#include "analysis/check/finding.h"
#include "analysis/check/growth.h"

struct suspect {
    struct row row;
    enum verdict verdict;
    enum measure measure; /* that gave the verdict */
    struct growth growth;
    bool has_references, is_wait;
};

typedef ARRAY(struct suspect) suspect_array;

struct judgement {
    struct suspect whole; /* the frames or all the work, whichever is worse */
    suspect_array
        suspects;  /* those that did not pass, the worst first, less those that only hold a worse one */
    size_t judged; /* names */
};

void suspects_find(struct judgement *judgement, const struct run_set *runs, double tolerance);

#endif
