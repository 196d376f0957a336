/* The commands as roff, for the manual page. */
#include "app/docgen/docgen.h"

#include <ctype.h>

/* Plain dashes and quotes would be set as typography, which a shell does not take. */
static void put_text(const char *text)
{
    static const char special[] = "-'`\\~^\"";
    static const char *const spelled[] = {"\\-", "\\(aq", "\\(ga", "\\e", "\\(ti", "\\(ha", "\\(dq"};
    for (; *text; text++)
        if (strchr(special, *text))
            fputs(spelled[strchr(special, *text) - special], stdout);
        else
            putchar(*text);
}

static void put_in_font(char font, const char *before, const char *text)
{
    printf("\\f%c", font);
    put_text(before);
    put_text(text);
    fputs("\\fR", stdout);
}

static void put_option(const struct option_spec *option)
{
    puts(".TP");
    if (option->letter) {
        put_in_font('B', "-", (char[]){option->letter, 0});
        fputs(", ", stdout);
    }
    put_in_font('B', "--", option->name);
    if (option->value)
        put_in_font('I', " ", option->value);
    fputs("\n\\&", stdout);
    put_text(option->meaning);
    putchar('\n');
}

/* Its first appearance, if more than one command has it. */
static const struct option_spec *shared(const command_array *commands, const struct option_spec *option)
{
    const struct option_spec *first = NULL;
    array_each (command, commands)
        array_each (other, &command->options) {
            if (strcmp(other->name, option->name) != 0 || strcmp(other->meaning, option->meaning) != 0)
                continue;
            if (first)
                return first;
            first = other;
        }
    return NULL;
}

static void put_command(const command_array *commands, const struct command *command)
{
    fputs(".SS \"judder ", stdout);
    put_text(command->name);
    fputs(" [OPTION]... ", stdout);
    put_text(command->operands);
    printf("\"\n%c", toupper((unsigned char)*command->purpose));
    put_text(command->purpose + 1);
    puts(".");
    array_each (option, &command->options)
        if (!shared(commands, option))
            put_option(option);
    size_t count = 0;
    array_each (option, &command->options)
        if (shared(commands, option)) {
            fputs(count++ ? ",\n" : ".PP\nShared options:\n", stdout);
            put_in_font('B', "--", option->name);
        }
    fputs(count ? ".\n" : "", stdout);
}

void page_write(const command_array *commands)
{
    puts(".SH COMMANDS");
    array_each (command, commands)
        put_command(commands, command);
    puts(".SH SHARED OPTIONS");
    array_each (command, commands)
        array_each (option, &command->options)
            if (shared(commands, option) == option)
                put_option(option);
}
