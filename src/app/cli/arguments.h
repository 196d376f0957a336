/* Reads a command's options from a table, which also gives its help, its manual and its completions. */
#ifndef JUDDER_CLI_ARGUMENTS_H
#define JUDDER_CLI_ARGUMENTS_H

#include "analysis/query.h"

/* A shell completes a value by its placeholder: see manual/values.c. */
struct command_option {
    struct option_help help;
    char letter; /* of its short form, or 0 */
};
typedef ARRAY(struct command_option) option_array;

struct command {
    const char *name, *operands, *purpose;
    bool operand_ends_options; /* what follows belongs to another program */
    option_array options;
    /* Takes the command's name as argv[0], and returns the exit status. */
    int (*run)(const struct command *command, int argc, char **argv);
};

/* `option` is a position in the command's options. */
typedef int option_setter(void *context, size_t option, const char *value);

/* Returns the position of the first operand, 0 after printing the help, or a negative errno. */
int arguments_parse(const struct command *command, int argc, char **argv, option_setter *set, void *context);

/* Prints the latest failure and returns the exit status for it. */
int complain(void);

#endif
