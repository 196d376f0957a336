/* The commands of `judder`. */
#ifndef JUDDER_APP_CLI_COMMANDS_H
#define JUDDER_APP_CLI_COMMANDS_H

#include "app/cli/arguments.h"
#include "judder-kit.h"
#include "output/report/report.h"

enum {
    STATUS_BAD_USE = 2
};

typedef ARRAY(struct command) command_array;

/* All of them, in the order of the help. */
command_array commands_list(void);
void commands_free(command_array *commands);

struct command command_record(void);
struct command command_view(void);
struct command command_doctor(void);
struct command command_columns(void);
struct command command_convert(void);
struct command command_symbolize(void);
struct command command_read(const struct report_kind *kind);

/* Opens one capture from the files, as --from, --show-hidden and the flags of import_open() say. */
int open_files(struct capture **out, const struct query *query, char **files, int count, uint64_t flags);
void print_warning(void *progress, const char *message); /* takes NULL */

/* Fails if keeping the earlier capture at `path` would replace one of the files that are read. */
int check_inputs_survive(const char *path, char **files, int count);

#endif
