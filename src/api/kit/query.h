#ifndef JUDDER_KIT_QUERY_H
#define JUDDER_KIT_QUERY_H

#include "analysis/query.h"

struct setting {
    char *option, *value;
};

struct judder_query {
    struct query query;
    ARRAY(struct setting) settings; /* that made it */
};

/* A new query with the settings of both, either of which may be NULL. */
struct judder_query *query_join(const struct judder_query *first, const struct judder_query *second);

static inline const struct query *query_or_defaults(const struct judder_query *query)
{
    static const struct query defaults;
    return query ? &query->query : &defaults;
}

#endif
