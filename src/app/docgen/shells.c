/* The commands as the completion of each shell wants them. The templates hold the rest. */
#include "app/docgen/docgen.h"
#include "app/docgen/values.h"

/* The templates know the kinds by these names. */
static const char *const kind_names[] = {
    [VALUE_TEXT] = "text",     [VALUE_WORD] = "word",       [VALUE_LIST] = "list",      [VALUE_FILE] = "file",
    [VALUE_FOLDER] = "folder", [VALUE_PROCESS] = "process", [VALUE_PROGRAM] = "program"};

/* For the inside of single quotes. The `special` characters get a backslash. */
static void put_quoted(const char *text, const char *special)
{
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void put_values(const char *before, struct values values, const char *after)
{
    printf("%s%s%s%s", before, kind_names[values.kind], values.words, after);
}

static void put_bash_option(const struct option_spec *option, const char *dashes, const char *name)
{
    printf("            [%s%s]='", dashes, name);
    if (option->value)
        put_values("", values_of_option(option), "");
    puts("'");
}

void bash_write(const command_array *commands)
{
    fputs("    local commands='", stdout);
    array_each (command, commands)
        printf(" %s", command->name);
    puts("'\n    case ${COMP_WORDS[1]} in");
    array_each (command, commands) {
        printf("    %s)\n", command->name);
        put_values("        operands='", values_of_operands(command), "'\n        options=(\n");
        array_each (option, &command->options) {
            put_bash_option(option, "--", option->name);
            if (option->letter)
                put_bash_option(option, "-", (char[]){option->letter, 0});
        }
        puts("        ) ;;");
    }
    puts("    esac");
}

static void put_zsh_option(const struct option_spec *option, const char *dashes, const char *name,
                           const char *joint)
{
    printf("        '*%s%s%s[", dashes, name, option->value ? joint : "");
    put_quoted(option->meaning, "[]\\");
    putchar(']');
    if (option->value) {
        putchar(':');
        put_quoted(option->value, ":\\");
        put_values(":_judder_offer ", values_of_option(option), "");
    }
    puts("'");
}

void zsh_write(const command_array *commands)
{
    puts("subcommands=(");
    array_each (command, commands) {
        printf("    '%s:", command->name);
        put_quoted(command->purpose, "\\");
        puts("'");
    }
    puts(")\ncase $words[2] in");
    array_each (command, commands) {
        printf("%s)\n", command->name);
        put_values("    operands='", values_of_operands(command), "'\n    specs=(\n");
        array_each (option, &command->options) {
            put_zsh_option(option, "--", option->name, "=");
            if (option->letter)
                put_zsh_option(option, "-", (char[]){option->letter, 0}, "+");
        }
        puts("    ) ;;");
    }
    puts("esac");
}

void fish_write(const command_array *commands)
{
    array_each (command, commands) {
        printf("\n__judder_command %s '", command->name);
        put_quoted(command->purpose, "\\");
        put_values("' ", values_of_operands(command), "\n");
        array_each (option, &command->options) {
            printf("__judder_option %s %s '%s' '", command->name, option->name, (char[]){option->letter, 0});
            put_quoted(option->meaning, "\\");
            putchar('\'');
            if (option->value)
                put_values(" ", values_of_option(option), "");
            putchar('\n');
        }
    }
}
