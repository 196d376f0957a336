#include "cli/arguments.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"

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

static void print_help(const struct command *command)
{
    printf("Usage: judder %s [OPTION]... %s\n\n%c%s.\n\n", command->name, command->operands,
           command->purpose[0] - 'a' + 'A', command->purpose + 1);
    array_each (option, &command->options) {
        int used = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
        used += printf("--%s %s", option->help.name, option->help.value ? option->help.value : "");
        printf("%*s%s\n", MAX(32 - used, 2), "", option->help.meaning);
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

static size_t option_of_code(const struct command *command, int code)
{
    size_t option = 0;
    while (code < FIRST_LONG_CODE && command->options.items[option].letter != code)
        option++;
    return code < FIRST_LONG_CODE ? option : (size_t)(code - FIRST_LONG_CODE);
}

/* A script that shortened an option would break when a later release adds a similar one. */
static bool is_shortened(const char *name, char **argv)
{
    const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word, "=") != strlen("--") + strlen(name);
}

int arguments_parse(const struct command *command, int argc, char **argv, option_setter *set, void *context)
{
    struct option *longs = memory_zeroed(command->options.count + 2, sizeof *longs);
    char *letters = memory_zeroed(2 * command->options.count + sizeof "+:h", 1);
    char *end = stpcpy(letters, command->operand_ends_options ? "+:h" : ":h");
    for (size_t i = 0; i < command->options.count; i++) {
        const struct command_option *option = &command->options.items[i];
        longs[i] = (struct option){option->help.name, option->help.value ? required_argument : no_argument,
                                   NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            end += sprintf(end, "%c%s", option->letter, option->help.value ? ":" : "");
    }
    longs[command->options.count] = (struct option){"help", no_argument, NULL, 'h'};

    int rc = 0, code = 0;
    while (rc >= 0 && (code = getopt_long(argc, argv, letters, longs, NULL)) != -1 && code != 'h') {
        if (code == '?' || code == ':')
            rc = refuse(argv[0], code, argv[optind - 1]);
        else if (code >= FIRST_LONG_CODE && is_shortened(longs[code - FIRST_LONG_CODE].name, argv))
            rc = fail(-EINVAL, "write --%s in full", longs[code - FIRST_LONG_CODE].name);
        else
            rc = set(context, option_of_code(command, code), optarg);
    }
    free(letters);
    free(longs);
    if (code == 'h')
        print_help(command);
    return rc < 0 ? rc : code == 'h' ? 0 : optind;
}
