/* Finds the very file that a process mapped, which its path may no longer lead to. */
#ifndef JUDDER_SYMBOLS_MAPPED_FILE_H
#define JUDDER_SYMBOLS_MAPPED_FILE_H

#include "symbols/mapping.h"
#include "symbols/process_root.h"

/* The path without the kernel's " (deleted)", for the caller to free. */
char *mapped_file_path(const struct mapping *mapping);

/* Returns a descriptor, or -1 when no way leads to that file. */
int mapped_file_open(pid_t pid, const struct process_root *root, const struct mapping *mapping);

#endif
