/* Each of these writes a part of a template, in that template's language. */
#ifndef JUDDER_APP_DOCGEN_DOCGEN_H
#define JUDDER_APP_DOCGEN_DOCGEN_H

#include "app/cli/commands.h"

void page_write(const command_array *commands);
void bash_write(const command_array *commands);
void zsh_write(const command_array *commands);
void fish_write(const command_array *commands);

void markdown_write_commands(const command_array *commands);
void markdown_write_shared(const command_array *commands);
void markdown_write_columns(const command_array *commands);

#endif
