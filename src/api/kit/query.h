#ifndef JUDDER_API_KIT_QUERY_H
#define JUDDER_API_KIT_QUERY_H

#include "analysis/query/query.h"

struct setting {
    char *option, *value;
};

struct judder_query {
    struct query query;
    ARRAY(struct setting) settings; /* that made it */
};

/* A new query with the settings of both, either of which may be NULL. */
struct judder_query *query_join(const struct judder_query *first, const struct judder_query *second);

/* Whether adding the settings that `added` has of one option would leave `query` as it is. */
bool query_holds(const struct judder_query *query, const struct judder_query *added, const char *option);

static inline const struct query *query_or_defaults(const struct judder_query *query)
{
    static const struct query defaults;
    return query ? &query->query : &defaults;
}

#endif
