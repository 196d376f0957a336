/* The statistical tools behind a comparison, on plain numbers. */
#ifndef JUDDER_ANALYSIS_CHECK_INFERENCE_H
#define JUDDER_ANALYSIS_CHECK_INFERENCE_H

#include "analysis/check/batches.h"

enum {
    MAX_STRETCHES = 10,
    MAX_PREDICTORS = 8,
};

void sort_doubles(double *values, size_t count);

/* Sorts the values. It is 0 without any. */
double median_of(double *values, size_t count);

/* A standard deviation that outliers do not move. Overwrites the values. */
double spread_of(double *values, size_t count);

struct uncertainty {
    double error;   /* the standard error */
    double degrees; /* of freedom */
};

/* For a series whose neighbours are alike. It looks at the values, and at the means of a few long stretches.
 */
struct uncertainty error_of_mean(const double *values, size_t count);

/* The t of Student's distribution that is exceeded with this probability, for 3 or more degrees of freedom.
 */
double critical_t(double probability, double degrees);

struct regression {
    size_t count, predictor_count;
    double outcomes[MAX_BATCHES];
    double predictors[MAX_PREDICTORS][MAX_BATCHES];
};

struct intercept {
    double value;
    struct uncertainty within; /* from the scatter in time */
    double extrapolation;      /* from how far the predictors are from 0 */
};

/* What the outcome would be with all predictors at 0. It resists outliers, and where the data do not say
 * otherwise it takes the outcome to follow the predictors' mean. */
struct intercept regression_intercept(const struct regression *data);

#endif
