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

static int run_doctor(const struct command *command, int argc, char **argv)
{
    struct judder_query *query = judder_query_new();
    int rc = arguments_parse(command, argc, argv, set_format, query);
    if (rc > 0 && rc < argc)
        rc = fail(-EINVAL, "doctor takes no operand, but got '%s'", argv[rc]);
    if (rc > 0)
        judder_doctor(query, stdout);
    judder_query_free(query);
    return rc < 0 ? complain() : 0;
}

struct command command_doctor(void)
{
    struct command command = {.name = "doctor",
                              .operands = "",
                              .purpose = "tell what can be recorded here, and how to get more",
                              .run = run_doctor};
    array_push(&command.options,
               (struct command_option){{"format", "text|csv|json", "how to write the result"}, 0});
    return command;
}
