/* How much longer something takes than in the baselines, and how sure that is. */
#ifndef JUDDER_ANALYSIS_CHECK_GROWTH_H
#define JUDDER_ANALYSIS_CHECK_GROWTH_H

#include "analysis/check/inference.h"

struct run_set {
    struct shared_tree tree;
    struct batched_run current;
    ARRAY(struct batched_run) baselines;
    double drift;
    double least_ns;       /* a frame; less than this does not matter */
    u32_array large_nodes; /* ascending; the root is the first */
};

/* Other parts of the program, which show how fast the machine was. */
struct references {
    struct row rows[MAX_PREDICTORS];
    size_t count;
};

/* All are times a frame. */
struct growth {
    double old_ns, new_ns;
    double ns;        /* the difference, but for what the machine explains */
    double error_ns;  /* its standard error */
    double drift_ns;  /* a further one where there are no references */
    double uneven_ns; /* by how much the references disagree about the machine */
    double degrees;   /* of freedom */
};

/* Call it once the runs are made. */
void run_set_prepare(struct run_set *runs);
void run_set_free(struct run_set *runs);

double baseline_ns(const struct run_set *runs, struct row row, enum measure measure);

/* The share of its time in which it was blocked. */
double waiting_share(const struct run_set *runs, struct row row);

/* Whether every batch of every run has a time by this measure. */
bool is_steady(const struct run_set *runs, struct row row, enum measure measure);

/* For a row by name. */
struct references references_for(const struct run_set *runs, struct row row, enum measure measure);

/* MEASURE_BEST needs a steady row. */
struct growth growth_of(const struct run_set *runs, struct row row, enum measure measure,
                        const struct references *references);

#endif
