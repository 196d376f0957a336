#include "output/report/site_names.h"

#include "base/text.h"

char *name_fit(const char *name, size_t columns)
{
    char *shorter = string_copy(name), *end = shorter;
    bool is_long = strlen(name) > columns;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        size_t operator_length = strncmp(at, "operator", strlen("operator"))
                                     ? 0
                                     : strlen("operator") + strspn(at + strlen("operator"), "<>=-");
        if (operator_length) {
            end = mempcpy(end, at, depth ? 0 : operator_length);
            at += operator_length - 1;
            continue;
        }
        /* A Rust name may start with the type that it belongs to. */
        bool opens = is_long && (*at == '(' || (*at == '<' && at > name));
        depth -= depth && (*at == ')' || (*at == '>' && at[-1] != '-'));
        if (!depth)
            *end++ = *at;
        depth += opens;
    }
    *end = 0;
    char *fitted = text_fit(shorter, columns);
    free(shorter);
    return fitted;
}

void name_put(FILE *to, const char *name, size_t columns)
{
    char *fitted = name_fit(name, columns);
    fputs(fitted, to);
    free(fitted);
}

char *site_spell(const struct capture *capture, struct site site)
{
    char *name = name_fit(capture_text(capture, site.name), NAME_COLUMNS);
    if (!site.line)
        return name;
    char *spelled = string_format("%s (%s:%u)", name, basename(capture_text(capture, site.file)), site.line);
    free(name);
    return spelled;
}
