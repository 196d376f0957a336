/* A request for data, and the routes that answer. */
#ifndef JUDDER_APP_SERVER_REQUEST_H
#define JUDDER_APP_SERVER_REQUEST_H

#include "analysis/query/query.h"
#include "app/server/parameters.h"

#include <stdio.h>

struct request {
    struct viewing *viewing;
    struct query_workers *workers;
    const struct route *route;
    parameter_array parameters; /* valid UTF-8 */
    int socket;

    /* What request_parse() makes of them. */
    struct query query;
    bool is_query_borrowed; /* its memory has been taken over */
    size_t width;

    FILE *reply;
};

struct route {
    const char *method, *name;
    int (*answer)(struct request *request);
    unsigned option_groups;  /* but for the settings among them */
    const char *options;     /* further ones of a query, between spaces */
    const char *own_options; /* those that a query lacks */
};

/* Each ends with a row of zeros. */
extern const struct route quick_routes[], report_routes[], table_routes[];

int request_parse(struct request *request);
void request_free(struct request *request);

/* The last that was given, or NULL. */
const char *request_value(const struct request *request, const char *name);

/* Leaves `out` alone if the parameter was not given. */
int request_number(const struct request *request, const char *name, uint64_t least, uint64_t most,
                   uint64_t *out);

/* The parameters but for those between the spaces of `ignored`, as one text for the caller to free. */
char *request_key(const struct request *request, const char *prefix, const char *ignored);
bool request_is_abandoned(const struct request *request);

#endif
