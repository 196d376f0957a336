/* A limit on one number of a capture, written [NAME:] [STATISTIC] [QUANTITY] <= LIMIT. */
#ifndef JUDDER_ANALYSIS_CHECK_BUDGET_H
#define JUDDER_ANALYSIS_CHECK_BUDGET_H

#include "analysis/check/finding.h"
#include "analysis/query/selection.h"

enum budget_statistic {
    STATISTIC_PERCENTILE,
    STATISTIC_MEAN,
    STATISTIC_TOTAL,
};

enum budget_quantity {
    QUANTITY_TIME,
    QUANTITY_SELF,
    QUANTITY_CALL,
    QUANTITY_CALLS,
    QUANTITY_ALLOCS,
    QUANTITY_BYTES,
    QUANTITY_FRAMES,
};

enum {
    RANK_OF_MAXIMUM = 1000000
};

struct budget {
    char *text;
    char *name; /* of a zone or function; empty for whole frames */
    enum budget_quantity quantity;
    enum budget_statistic statistic;
    uint32_t rank; /* of the percentile, in millionths */
    bool is_lower_bound, excludes_limit;
    enum finding_unit unit;
    double limit;
};

typedef ARRAY(struct budget) budget_array;

/* Each of these adds all or nothing. */
int budgets_add(budget_array *budgets, const char *text);
int budgets_add_file(budget_array *budgets, const char *path);

/* Frees those from position `first` on. */
void budgets_drop(budget_array *budgets, size_t first);

/* Reads one like "7.5%". */
int parse_percentage(const char *text, double *out_fraction);

/* Adds one finding. Fails, with a list, for a name that the capture lacks. */
int budget_judge(const struct budget *budget, const struct selection *selection, finding_array *findings);

#endif
