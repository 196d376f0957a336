/* What stands where judder is told to write. Only judder's own output gives way, and a capture stays as
 * NAME.old. */
#ifndef JUDDER_CAPTURE_WRITE_EARLIER_FILE_H
#define JUDDER_CAPTURE_WRITE_EARLIER_FILE_H

#include <stdbool.h>
#include <stddef.h>

enum earlier_kind {
    EARLIER_NOTHING, /* or an empty file */
    EARLIER_CAPTURE,
    EARLIER_EXPORT,
};

/* Tells an export by its first bytes, which end with an extra 0. */
struct export_test {
    bool (*passes)(const void *context, const char *head, size_t bytes);
    const void *context;
};

/* Opens a pipe or a device, which is written directly, but no disk. Returns a descriptor or fails. */
int earlier_file_open_special(const char *path);

/* Locks the regular file that `fd` has open for reading and writing, and returns its kind. Fails if it is in
 * use or somebody else's. Without a test, so is every export. */
int earlier_file_claim(int fd, const char *path, const struct export_test *test);

/* Makes a claimed capture NAME.old. It may stay at `real_path` too, until something is renamed over it. */
int earlier_file_keep(int fd, const char *real_path);

#endif
