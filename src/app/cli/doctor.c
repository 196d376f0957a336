#include "api/kit/query.h"
#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "base/error.h"
#include "judder-kit.h"

#include <errno.h>

static int run_doctor(const struct command *command, int argc, char **argv)
{
    struct judder_query *query = judder_query_new();
    int rc = arguments_parse(command, argc, argv, &query->query, NULL);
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
    command_add_query_options(&command, OPTIONS_FORMAT, 0, 0);
    return command;
}
