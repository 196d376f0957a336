/* Finds the very file that a process mapped, which its path may no longer lead to. */
#ifndef JUDDER_NATIVE_MODULES_MAPPED_FILE_H
#define JUDDER_NATIVE_MODULES_MAPPED_FILE_H

#include "native/modules/mapping.h"
#include "native/modules/process_root.h"

/* When a file last got other contents, as far as its times tell. */
int64_t mapped_file_written_ns(const struct stat *file);

/* Returns a descriptor, or -1 when no way leads to that file as it was when it was mapped. */
int mapped_file_open(pid_t task, const struct process_root *root, const struct mapping *mapping);

#endif
