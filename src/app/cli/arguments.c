#include "app/cli/arguments.h"

#include "app/cli/commands.h"
#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <getopt.h>

enum {
    FIRST_LONG_CODE = 256
};

int complain(void)
{
    char *message = text_escape(error_message());
    fprintf(stderr, "judder: %s\n", message);
    free(message);
    return STATUS_BAD_USE;
}

static void add_option(struct command *command, struct option_spec option, size_t offset)
{
    option.offset += offset;
    array_push(&command->options, option);
}

void command_add_options(struct command *command, const struct option_spec *table, size_t offset)
{
    for (const struct option_spec *option = table; option->name; option++)
        add_option(command, *option, offset);
}

void command_add_query_options(struct command *command, unsigned groups, unsigned except, size_t offset)
{
    for (const struct option_spec *option = query_options; option->name; option++)
        if (option->groups & groups && !(option->groups & except))
            add_option(command, *option, offset);
}

static void print_help(const struct command *command)
{
    printf("Usage: judder %s [OPTION]... %s\n\n%c%s.\n\n", command->name, command->operands,
           command->purpose[0] - 'a' + 'A', command->purpose + 1);
    array_each (option, &command->options) {
        int used = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
        used += printf("--%s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", MAX(32 - used, 2), "", option->meaning);
    }
}

static int refuse(const char *command, int code, const char *word)
{
    char letter[] = {'-', (char)optopt, 0};
    bool is_long = !strncmp(word, "--", 2);
    if (code == ':')
        return fail(-EINVAL, "%s needs a value; see `judder %s --help`", word, command);
    if (optopt >= FIRST_LONG_CODE)
        return fail(-EINVAL, "%.*s takes no value", (int)strcspn(word, "="), word);
    return fail(-EINVAL, "%s has no option %s; see `judder %s --help`", command,
                is_long && !optopt ? word : letter, command);
}

static const struct option_spec *option_of_code(const struct command *command, int code)
{
    const struct option_spec *option = command->options.items;
    if (code >= FIRST_LONG_CODE)
        return option + (code - FIRST_LONG_CODE);
    while (option->letter != code)
        option++;
    return option;
}

/* A script that shortened an option would break when a later release adds a similar one. */
static bool is_shortened(const char *name, char **argv)
{
    const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word, "=") != strlen("--") + strlen(name);
}

int arguments_parse(const struct command *command, int argc, char **argv, void *target,
                    parameter_array *given)
{
    struct option *longs = memory_zeroed(command->options.count + 2, sizeof *longs);
    char *letters = memory_zeroed(2 * command->options.count + sizeof "+:h", 1);
    char *end = stpcpy(letters, command->operand_ends_options ? "+:h" : ":h");
    for (size_t i = 0; i < command->options.count; i++) {
        const struct option_spec *option = &command->options.items[i];
        longs[i] = (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)i};
        if (option->letter)
            end += sprintf(end, "%c%s", option->letter, option->value ? ":" : "");
    }
    longs[command->options.count] = (struct option){"help", no_argument, NULL, 'h'};

    int rc = 0, code = 0;
    while (rc >= 0 && (code = getopt_long(argc, argv, letters, longs, NULL)) != -1 && code != 'h') {
        if (code == '?' || code == ':') {
            rc = refuse(argv[0], code, argv[optind - 1]);
            break;
        }
        const struct option_spec *option = option_of_code(command, code);
        if (code >= FIRST_LONG_CODE && is_shortened(option->name, argv))
            rc = fail(-EINVAL, "write --%s in full", option->name);
        else
            rc = option_set(option, target, optarg);
        if (given)
            array_push(given, (struct parameter){option->name, optarg ? optarg : ""});
    }
    free(letters);
    free(longs);
    if (code == 'h')
        print_help(command);
    return rc < 0 ? rc : code == 'h' ? 0 : optind;
}
