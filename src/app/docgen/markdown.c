/* The commands, their options and the columns as Markdown, for the manual's reference. */
#include "analysis/stats/columns.h"
#include "app/docgen/docgen.h"
#include "app/docgen/values.h"

#include <ctype.h>

enum {
    MIN_SHARING_COMMANDS = 3
};

/* A shared option is listed under the first of these that has one of its groups. */
static const struct topic {
    const char *title;
    unsigned groups;
} topics[] = {
    {"Input", OPTIONS_INPUT},
    {"Frames", OPTIONS_SETTING},
    {"Output", OPTIONS_FORMAT | OPTIONS_LIMIT},
    {"Selection", OPTIONS_SHARED | OPTIONS_FILTER},
    {"Statistics", OPTIONS_STATS},
};

/* NULL for an option that is listed under each command that takes it. */
static const struct topic *topic_of(const command_array *commands, const struct option_spec *option)
{
    size_t count = 0;
    array_each (command, commands)
        array_each (other, &command->options)
            count += other->groups == option->groups && !strcmp(other->name, option->name);
    for (size_t i = 0; count >= MIN_SHARING_COMMANDS && i < COUNT_OF(topics); i++)
        if (topics[i].groups & option->groups)
            return &topics[i];
    return NULL;
}

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '-' || character == '_';
}

/* Even in code, a bar would end a table's cell. */
static void put_code(const char *text, size_t length)
{
    putchar('`');
    for (size_t i = 0; i < length; i++)
        printf("%s%c", text[i] == '|' ? "\\" : "", text[i]);
    putchar('`');
}

/* Options, and whatever is between backticks, become code. */
static void put_text(const char *text)
{
    for (const char *at = text, *end; *at; at = end) {
        end = at + 1;
        if (*at == '`' && strchr(end, '`')) {
            end = strchr(end, '`') + 1;
            put_code(at + 1, (size_t)(end - at - 2));
        } else if (*at == '-' && (at == text || at[-1] == ' ') && is_in_word(*end)) {
            while (is_in_word(*end))
                end++;
            put_code(at, (size_t)(end - at));
        } else {
            printf("%s%c", strchr("\\`*_[]<>|&~$", *at) ? "\\" : "", *at);
        }
    }
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
            return true;
    return false;
}

/* Unless the option's row spells them all already. */
static void put_choices(const struct option_spec *option)
{
    struct values values = values_of_option(option);
    if (values.has_columns) {
        fputs("<br>See the [columns](#columns).", stdout);
        return;
    }
    ARRAY(const char *) words = {0};
    bool are_spelled = true;
    for (char *rest, *word = strtok_r(values.words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        array_push(&words, word);
        are_spelled &= has_word(option->value, word) || has_word(option->meaning, word);
    }
    for (size_t i = 0; !are_spelled && i < words.count; i++)
        printf("%s`%s`", i ? ", " : "<br>Choices: ", words.items[i]);
    array_free(&words);
}

/* `position` counts the table's rows from 0. */
static void put_option(size_t position, const struct option_spec *option)
{
    fputs(position ? "| " : "\n| Option | Value | Meaning |\n| --- | --- | --- |\n| ", stdout);
    if (option->letter)
        printf("`-%c`, ", option->letter);
    printf("`--%s` | ", option->name);
    if (option->value)
        put_code(option->value, strlen(option->value));
    fputs(" | ", stdout);
    put_text(option->meaning);
    if (option->value)
        put_choices(option);
    puts(" |");
}

static void put_link(const struct topic *topic)
{
    printf("[%s](#", topic->title);
    for (const char *at = topic->title; *at; at++)
        putchar(*at == ' ' ? '-' : tolower((unsigned char)*at));
    putchar(')');
}

static void put_command(const command_array *commands, const struct command *command)
{
    printf("\n## judder %s\n\n%c", command->name, toupper((unsigned char)*command->purpose));
    put_text(command->purpose + 1);
    printf(".\n\n```\njudder %s [OPTION]...%s%s\n```\n", command->name, *command->operands ? " " : "",
           command->operands);
    size_t rows = 0, lines = 0;
    array_each (option, &command->options)
        if (!topic_of(commands, option))
            put_option(rows++, option);
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++) {
        size_t count = 0;
        array_each (option, &command->options) {
            if (topic_of(commands, option) != topic)
                continue;
            if (!count) {
                fputs(lines++ ? "- " : "\nShared options:\n\n- ", stdout);
                put_link(topic);
            }
            printf("%s `--%s`", count++ ? "," : ":", option->name);
        }
        fputs(count ? "\n" : "", stdout);
    }
}

void markdown_write_commands(const command_array *commands)
{
    puts("| Command | Use it to |\n| --- | --- |");
    array_each (command, commands) {
        printf("| [`%s`](#judder-%s) | ", command->name, command->name);
        put_text(command->purpose);
        puts(" |");
    }
    array_each (command, commands)
        put_command(commands, command);
}

void markdown_write_shared(const command_array *commands)
{
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++) {
        printf("\n### %s\n", topic->title);
        size_t rows = 0;
        for (const struct option_spec *option = query_options; option->name; option++)
            if (topic_of(commands, option) == topic)
                put_option(rows++, option);
    }
}

void markdown_write_columns(const command_array *commands)
{
    (void)commands;
    puts("| Column | Unit | Category | Meaning |\n| --- | --- | --- | --- |");
    for (const struct judder_column *column = column_catalog; column < column_catalog + COLUMN_IDS;
         column++) {
        printf("| `%s` | %s | `%s` | ", column->name, column->unit, column->category);
        put_text(column->meaning);
        puts(" |");
    }
}
