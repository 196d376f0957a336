/* Holds a capture to budgets and baselines. */
#ifndef JUDDER_ANALYSIS_CHECK_CHECK_H
#define JUDDER_ANALYSIS_CHECK_CHECK_H

#include "analysis/check/budget.h"

enum check_series {
    CHECK_DEFAULT,
    CHECK_ZONES,
    CHECK_SAMPLES,
};

struct check {
    budget_array budgets;
    string_array baselines;
    struct intern ignored;
    enum check_series series;
    double tolerance, drift;
    finding_array findings; /* of the latest run */
};

extern const struct option_spec check_options[];

struct check check_with_defaults(void);
int check_set(struct check *check, const char *name, const char *value);

/* Replaces the findings. `runs` has the selection to check, and then the same one of each baseline. */
int check_run(struct check *check, const struct selection *runs);
void check_free(struct check *check);

#endif
