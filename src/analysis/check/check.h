/* Holds a capture to budgets and baselines. */
#ifndef JUDDER_CHECK_CHECK_H
#define JUDDER_CHECK_CHECK_H

#include "check/budget.h"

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

struct check_option {
    struct option_help help;
    int (*set)(struct check *check, const char *value);
};

extern const struct check_option check_options[];
extern const size_t check_option_count;

struct check check_with_defaults(void);
int check_set(struct check *check, const char *option, const char *value);

/* Replaces the findings. The selection's query applies to the baselines too. */
int check_run(struct check *check, const struct selection *selection);
void check_free(struct check *check);

#endif
