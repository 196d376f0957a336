/* Compares a function name as a user types it with symbols and demangled names. */
#ifndef JUDDER_NATIVE_NAMES_NAME_QUERY_H
#define JUDDER_NATIVE_NAMES_NAME_QUERY_H

#include <stdbool.h>
#include <stddef.h>

enum name_match {
    MATCH_NONE,
    MATCH_PARTIAL, /* the query leaves out some leading scopes */
    MATCH_WHOLE,
};

struct name_query {
    const char *text;
    char *name;       /* without spaces and parameters */
    char *parameters; /* "(int)const", or NULL */
    char *word;       /* appears in every symbol that can match, so the rest need no demangling */
    bool is_anchored; /* it began with "::" */
};

/* Keeps `text` by reference. */
struct name_query name_query_parse(const char *text);
void name_query_free(struct name_query *query);

enum name_match name_query_match_symbol(const struct name_query *query, const char *symbol);

/* For a display name, which has no parameters to compare. */
enum name_match name_query_match_name(const struct name_query *query, const char *name);

/* How unlike the query a display name is, in half typing mistakes. SIZE_MAX: no likeness at all. */
size_t name_query_distance(const struct name_query *query, const char *name);

#endif
