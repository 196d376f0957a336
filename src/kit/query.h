#ifndef JUDDER_KIT_QUERY_H
#define JUDDER_KIT_QUERY_H

#include "analysis/query.h"

struct judder_query {
    struct query query;
};

static inline const struct query *query_or_defaults(const struct judder_query *query)
{
    static const struct query defaults;
    return query ? &query->query : &defaults;
}

#endif
