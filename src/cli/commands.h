/* Each command takes its own name as argv[0], and returns the exit status. */
#ifndef JUDDER_CLI_COMMANDS_H
#define JUDDER_CLI_COMMANDS_H

#include "judder-kit.h"
#include "report/report.h"

enum {
    STATUS_BAD_USE = 2
};

int command_record(int argc, char **argv);
int command_view(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_columns(int argc, char **argv);
int command_convert(int argc, char **argv);
int command_read(const struct report_kind *kind, int argc, char **argv);

/* Opens one capture from the files, as --from, --show-hidden and the flags of import_open() say. */
int open_files(struct capture **out, const struct query *query, char **files, int count, uint64_t flags);
void print_warning(void *progress, const char *message); /* takes NULL */

#endif
