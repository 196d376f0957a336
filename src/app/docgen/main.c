/* A step of the build: copies a template, with the commands' table in place of its line @COMMANDS@. */
#include "manual/manual.h"

#include <err.h>

static const struct language {
    const char *name;
    void (*write)(const command_array *commands);
} languages[] = {{"man", page_write}, {"bash", bash_write}, {"zsh", zsh_write}, {"fish", fish_write}};

int main(int argc, char **argv)
{
    const struct language *language = NULL;
    for (size_t i = 0; argc == 4 && i < COUNT_OF(languages); i++)
        if (!strcmp(argv[1], languages[i].name))
            language = &languages[i];
    if (!language)
        errx(STATUS_BAD_USE, "give man, bash, zsh or fish, a template and a file to write");
    if (!freopen(argv[2], "r", stdin))
        err(EXIT_FAILURE, "%s", argv[2]);
    if (!freopen(argv[3], "w", stdout))
        err(EXIT_FAILURE, "%s", argv[3]);
    command_array commands = commands_list();
    for (char line[256]; fgets(line, sizeof line, stdin);)
        if (strcmp(line, "@COMMANDS@\n") != 0)
            fputs(line, stdout);
        else
            language->write(&commands);
    commands_free(&commands);
    if (fclose(stdout))
        err(EXIT_FAILURE, "%s", argv[3]);
    return 0;
}
