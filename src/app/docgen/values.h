/* What a shell offers and the manual lists as an option's value or a command's operand. */
#ifndef JUDDER_APP_DOCGEN_VALUES_H
#define JUDDER_APP_DOCGEN_VALUES_H

#include "app/cli/arguments.h"

enum value_kind {
    VALUE_TEXT, /* nothing to offer */
    VALUE_WORD,
    VALUE_LIST, /* words with commas between them */
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_PROCESS,
    VALUE_PROGRAM, /* with its arguments */
};

struct values {
    enum value_kind kind;
    bool has_columns; /* the words include the whole catalog */
    char words[4096]; /* each after a space; none needs quotes */
};

/* The option must take a value. */
struct values values_of_option(const struct option_spec *option);
struct values values_of_operands(const struct command *command);

#endif
