/* Captures that lie in memory. */
#ifndef JUDDER_API_SELF_PROFILE_MEMORY_FILE_H
#define JUDDER_API_SELF_PROFILE_MEMORY_FILE_H

#include <stdint.h>

#define MEMORY_FILE_NAME "a profile in memory"

/* These two return a descriptor: of an empty file, and of the same file. */
int memory_file_new(void);
int memory_file_share(int fd);

/* Moves a descriptor above the standard ones, if there is room. */
void memory_file_lift(int *fd);

/* Appends the first `bytes` of `from` to any file. */
int memory_file_copy(int to, const char *to_name, int from, uint64_t bytes);

#endif
