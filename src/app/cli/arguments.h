/* Reads a command's options from a table, which also gives its help, its manual and its completions. */
#ifndef JUDDER_APP_CLI_ARGUMENTS_H
#define JUDDER_APP_CLI_ARGUMENTS_H

#include "analysis/query/query.h"
#include "app/server/parameters.h"

struct command {
    const char *name, *operands, *purpose;
    bool operand_ends_options;         /* what follows belongs to another program */
    ARRAY(struct option_spec) options; /* their target is the one that `run` gives to arguments_parse() */
    /* Takes the command's name as argv[0], and returns the exit status. */
    int (*run)(const struct command *command, int argc, char **argv);
};

/* `offset` is where the table's own target lies in the command's. */
void command_add_options(struct command *command, const struct option_spec *table, size_t offset);

/* The same for the options of a query that are in one of `groups` and in none of `except`. */
void command_add_query_options(struct command *command, unsigned groups, unsigned except, size_t offset);

/* Sets the options in `target`, and lists them in `given` unless that is NULL. Returns the position of the
 * first operand, 0 after printing the help, or a negative errno. */
int arguments_parse(const struct command *command, int argc, char **argv, void *target,
                    parameter_array *given);

/* Prints the latest failure and returns the exit status for it. */
int complain(void);

#endif
