#include "analysis/query/name_patterns.h"

#include <fnmatch.h>

static const char *after_scope(const char *name)
{
    name += strcspn(name, ":<(");
    return strncmp(name, "::", 2) ? NULL : name + 2;
}

bool names_match(const string_array *patterns, const char *name)
{
    /* As when recording, the outer scopes of a function may be left out. */
    for (; name; name = after_scope(name))
        array_each (pattern, patterns)
            if (!strcmp(*pattern, name) || !fnmatch(*pattern, name, 0))
                return true;
    return false;
}
