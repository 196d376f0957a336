/* Each of these writes the commands' table in one language. */
#ifndef JUDDER_MANUAL_MANUAL_H
#define JUDDER_MANUAL_MANUAL_H

#include "cli/commands.h"

void page_write(const command_array *commands);
void bash_write(const command_array *commands);
void zsh_write(const command_array *commands);
void fish_write(const command_array *commands);

#endif
