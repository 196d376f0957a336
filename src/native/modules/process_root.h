/* The file system as another process sees it, kept reachable after that process has gone. */
#ifndef JUDDER_NATIVE_MODULES_PROCESS_ROOT_H
#define JUDDER_NATIVE_MODULES_PROCESS_ROOT_H

#include "base/memory.h"

#include <sys/stat.h>

/* Never changes once made. NULL stands for our own root. */
struct process_root;

typedef ARRAY(struct process_root *) process_roots;

/* Processes with the same view share one root. Leaves `*root` alone, and returns false, if the process
 * cannot be inspected. */
bool process_roots_find(process_roots *roots, pid_t pid, const struct process_root **root);
void process_roots_free(process_roots *roots);

/* Opens a regular file for reading, and never a FIFO or a device. `flags` is 0 or O_NOFOLLOW.
 * Returns the descriptor or a negative errno. */
int process_root_open(const struct process_root *root, const char *path, int flags);

bool process_root_stat(const struct process_root *root, const char *path, struct stat *out);

#endif
