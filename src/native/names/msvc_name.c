#include "native/names/msvc_name.h"

#include "base/memory.h"

#include <ctype.h>

enum {
    MAX_PARTS = 16
};

/* "?step@World@game@@QEAAXM@Z" lists the name and its scopes, innermost first. "?0" stands for a
 * constructor's name, and "?1" for a destructor's. */
char *msvc_display_name(const char *symbol)
{
    const char *at = symbol + 1, *parts[MAX_PARTS];
    bool is_constructor = !strncmp(at, "?0", 2), is_destructor = !strncmp(at, "?1", 2);
    at += is_constructor || is_destructor ? 2 : 0;
    size_t count = 0;
    for (; *at != '@'; at += strcspn(at, "@") + 1) {
        if (count == MAX_PARTS || (!isalpha((unsigned char)*at) && *at != '_') || !strchr(at, '@'))
            return string_copy(symbol);
        parts[count++] = at;
    }
    if (!count)
        return string_copy(symbol);
    char *name;
    size_t length;
    FILE *out = memory_stream(&name, &length);
    for (size_t i = count; i--;)
        fprintf(out, "%.*s%s", (int)strcspn(parts[i], "@"), parts[i], i ? "::" : "");
    if (is_constructor || is_destructor)
        fprintf(out, "::%s%.*s", is_destructor ? "~" : "", (int)strcspn(*parts, "@"), *parts);
    fclose(out);
    return name;
}
