/* A step of the build: copies a template, with generated text in place of each line such as @COMMANDS@. */
#include "app/docgen/docgen.h"

#include <err.h>

static const struct part {
    const char *language, *line;
    void (*write)(const command_array *commands);
} parts[] = {
    {"man", "@COMMANDS@\n", page_write},
    {"bash", "@COMMANDS@\n", bash_write},
    {"zsh", "@COMMANDS@\n", zsh_write},
    {"fish", "@COMMANDS@\n", fish_write},
    {"markdown", "@COMMANDS@\n", markdown_write_commands},
    {"markdown", "@SHARED_OPTIONS@\n", markdown_write_shared},
    {"markdown", "@COLUMNS@\n", markdown_write_columns},
};

static const struct part *find_part(const char *language, const char *line)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!strcmp(language, parts[i].language) && !strcmp(line, parts[i].line))
            return &parts[i];
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4 || !find_part(argv[1], "@COMMANDS@\n"))
        errx(STATUS_BAD_USE, "give man, bash, zsh, fish or markdown, a template and a file to write");
    if (!freopen(argv[2], "r", stdin))
        err(EXIT_FAILURE, "%s", argv[2]);
    if (!freopen(argv[3], "w", stdout))
        err(EXIT_FAILURE, "%s", argv[3]);
    command_array commands = commands_list();
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        const struct part *part = find_part(argv[1], line);
        if (part)
            part->write(&commands);
        else
            fputs(line, stdout);
    }
    commands_free(&commands);
    if (fclose(stdout))
        err(EXIT_FAILURE, "%s", argv[3]);
    return 0;
}
