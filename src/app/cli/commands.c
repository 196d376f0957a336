#include "app/cli/commands.h"

command_array commands_list(void)
{
    static struct command (*const makers[])(void) = {command_record, command_convert, command_symbolize,
                                                     command_view,   command_doctor,  command_columns};
    command_array commands = {0};
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        array_push(&commands, makers[i]());
    for (const struct report_kind *const *kind = report_kinds; *kind; kind++)
        array_push(&commands, command_read(*kind));
    return commands;
}

void commands_free(command_array *commands)
{
    array_each (command, commands)
        array_free(&command->options);
    array_free(commands);
}
