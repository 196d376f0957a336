/* The catalog of columns, and the lists of them that users write. */
#ifndef JUDDER_ANALYSIS_STATS_COLUMNS_H
#define JUDDER_ANALYSIS_STATS_COLUMNS_H

#include "analysis/query/query.h"
#include "analysis/stats/distribution.h"
#include "judder-kit.h"

/* What a distribution is of. */
enum population {
    OF_CALLS,
    OF_FRAME_TOTALS,
    OF_FRAME_SELVES,
    OF_FRAME_COUNTS,
    POPULATIONS
};

/* Positions in the catalog. */
enum column_id {
    COLUMN_COUNT,
    COLUMN_HITS,
    COLUMN_TOTAL,
    COLUMN_SELF,
    COLUMN_UNFINISHED,
    COLUMN_LIVE,
    COLUMN_LIVE_COUNT,
    COLUMN_NET,
    COLUMN_DISTRIBUTIONS, /* each statistic of each population */

    COLUMN_OLD = COLUMN_DISTRIBUTIONS + POPULATIONS * STATISTICS,
    COLUMN_NEW,
    COLUMN_DELTA,
    COLUMN_PERCENT,
    COLUMN_NOISE_LEVEL,
    COLUMN_PART, /* stands for one column for each category */

    /* These are worked out when a row is written. */
    COLUMN_SIGNIFICANT,
    COLUMN_ONLY,
    COLUMN_SELF_PERCENT,
    COLUMN_TOTAL_PERCENT,
    COLUMN_CATEGORY,
    COLUMN_MODULE,
    COLUMN_FILE,
    COLUMN_LINE,
    COLUMN_KIND,
    COLUMN_ID,
    COLUMN_PARENT,
    COLUMN_GROUP,
    COLUMN_OVERALL,
    COLUMN_ACTIVE,
    COLUMN_IDS,
    COLUMN_OTHER = COLUMN_IDS /* not of the catalog */
};

#define UNIT_OF_SERIES "series"

extern const struct judder_column column_catalog[COLUMN_IDS];

static inline enum column_id column_of(enum population population, enum statistic statistic)
{
    return COLUMN_DISTRIBUTIONS + population * STATISTICS + statistic;
}

/* POPULATIONS for a column that describes no distribution. */
static inline enum population column_population(enum column_id id)
{
    return id >= COLUMN_DISTRIBUTIONS && id < COLUMN_OLD ? (id - COLUMN_DISTRIBUTIONS) / STATISTICS
                                                         : POPULATIONS;
}

static inline enum statistic column_statistic(enum column_id id)
{
    return (id - COLUMN_DISTRIBUTIONS) % STATISTICS;
}

/* A diff holds each column of its sides once for each of these, such as "self_old". */
extern const char *const column_diff_suffixes[COLUMN_NOISE_LEVEL - COLUMN_OLD];

/* COLUMN_OTHER for an unknown name. */
enum column_id column_find(const char *name);

/* Whether a word that a user wrote means this column: its name, its category or "all". */
bool column_is_meant(const struct judder_column *column, const char *word);

/* Adds the catalog's names to the latest error message, with those of distributions in short. */
void columns_list_in_error(void);

/* Sets `wanted` for each column of the catalog that the query shows, sorts by or compares. */
void columns_mark_wanted(const struct query *query, bool wanted[COLUMN_IDS]);

#endif
