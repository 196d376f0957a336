/* What a shell offers as an option's value or a command's operand. */
#ifndef JUDDER_MANUAL_VALUES_H
#define JUDDER_MANUAL_VALUES_H

#include "cli/arguments.h"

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
    char words[4096]; /* each after a space; none needs quotes */
};

/* The option must take a value. */
struct values values_of_option(const struct option_help *option);
struct values values_of_operands(const struct command *command);

#endif
