#include "app/cli/commands.h"
#include "base/error.h"
#include "record/launch/stand_in.h"

static void print_overview(const command_array *commands, FILE *to)
{
    fputs("judder tells why a frame was slow.\n\nUsage: judder COMMAND [OPTION]...\n\n", to);
    array_each (command, commands)
        fprintf(to, "  %-10s %s\n", command->name, command->purpose);
    fputs("\nTo start:\n  judder record -- ./game\n  judder why capture.judder\n\n`judder COMMAND --help` "
          "lists a command's options.\n",
          to);
}

static int run_command(const command_array *commands, int argc, char **argv)
{
    array_each (command, commands)
        if (!strcmp(argv[0], command->name))
            return command->run(command, argc, argv);
    error_set("there is no command '%s'; `judder --help` lists them", argv[0]);
    return complain();
}

static int run(const command_array *commands, int argc, char **argv)
{
    if (argc < 2) {
        print_overview(commands, stderr);
        return STATUS_BAD_USE;
    }
    if (argc == 3 && !strcmp(argv[1], STAND_IN_ARGUMENT))
        return stand_in_run(argv[2]) < 0 ? complain() : STATUS_BAD_USE;
    if (!strcmp(argv[1], "--version")) {
        puts("judder " JUDDER_VERSION);
        return 0;
    }
    if (strcmp(argv[1], "help") != 0 && strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0)
        return run_command(commands, argc - 1, argv + 1);
    if (argc > 2)
        return run_command(commands, 2, (char *[]){argv[2], "--help", NULL});
    print_overview(commands, stdout);
    return 0;
}

int main(int argc, char **argv)
{
    command_array commands = commands_list();
    int status = run(&commands, argc, argv);
    commands_free(&commands);
    return status;
}
