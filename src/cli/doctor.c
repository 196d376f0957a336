#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "judder-kit.h"

#include <errno.h>

static int set_format(void *query, size_t option, const char *value)
{
    (void)option;
    return judder_query_set(query, "format", value);
}

int command_doctor(int argc, char **argv)
{
    static const struct command_option format = {{"format", "text|csv|json", "how to write the result"}, 0};
    static const struct command_syntax syntax = {
        "", "tell what can be recorded here, and how to get more", &format, 1, false, set_format};
    struct judder_query *query = judder_query_new();
    int rc = arguments_parse(&syntax, argc, argv, query);
    if (rc > 0 && rc < argc)
        rc = fail(-EINVAL, "doctor takes no operand, but got '%s'", argv[rc]);
    if (rc > 0)
        judder_doctor(query, stdout);
    judder_query_free(query);
    return rc < 0 ? complain() : 0;
}
