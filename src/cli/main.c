#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"

static const struct command {
    const char *name, *purpose;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"record", "record a program", command_record},
    {"convert", "write a file in another format", command_convert},
    {"view", "explore a capture in the browser, or compare two", command_view},
    {"doctor", "tell what can be recorded here, and how to get more", command_doctor},
    {"columns", "tell what the columns of stats and diff mean", command_columns},
};

static void print_overview(FILE *to)
{
    fputs("judder tells why a frame was slow.\n\nUsage: judder COMMAND [OPTION]...\n\n", to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-8s %s\n", commands[i].name, commands[i].purpose);
    for (const struct report_kind *const *kind = report_kinds; *kind; kind++)
        fprintf(to, "  %-8s %s\n", (*kind)->name, (*kind)->purpose);
    fputs("\nTo start:\n  judder record -- ./game\n  judder why capture.judder\n\n`judder COMMAND --help` "
          "lists a command's options.\n",
          to);
}

static int run_command(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(argv[0], commands[i].name))
            return commands[i].run(argc, argv);
    const struct report_kind *kind;
    if (report_find(argv[0], &kind) >= 0)
        return command_read(kind, argc, argv);
    error_set("there is no command '%s'; `judder --help` lists them", argv[0]);
    return complain();
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_BAD_USE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("judder " JUDDER_VERSION);
        return 0;
    }
    if (strcmp(argv[1], "help") != 0 && strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0)
        return run_command(argc - 1, argv + 1);
    if (argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    print_overview(stdout);
    return 0;
}
