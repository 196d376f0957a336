/* Reads a command's options from a table, which also gives its help. */
#ifndef JUDDER_CLI_ARGUMENTS_H
#define JUDDER_CLI_ARGUMENTS_H

#include "analysis/query.h"

struct command_option {
    struct option_help help;
    char letter; /* of its short form, or 0 */
};

struct command_syntax {
    const char *operands, *purpose;
    const struct command_option *options;
    size_t option_count;
    bool operand_ends_options; /* what follows belongs to another program */
    int (*set)(void *context, size_t option, const char *value);
};

/* Returns the position of the first operand, 0 after printing the help, or a negative errno. */
int arguments_parse(const struct command_syntax *syntax, int argc, char **argv, void *context);

/* Prints the latest failure and returns the exit status for it. */
int complain(void);

#endif
