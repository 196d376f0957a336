/* Captures that lie in memory. */
#ifndef JUDDER_PROFILE_MEMORY_FILE_H
#define JUDDER_PROFILE_MEMORY_FILE_H

#include "capture/reader.h"

#define MEMORY_FILE_NAME "a profile in memory"

/* These two return a descriptor: of an empty file, and of the same file. */
int memory_file_new(void);
int memory_file_share(int fd);

/* Appends the first `bytes` of `from` to any file. */
int memory_file_copy(int to, const char *to_name, int from, uint64_t bytes);

/* `name` stands for the path in reports and messages. */
int memory_file_read(struct capture **out, int fd, const char *name);

#endif
