/* Reaches a memory file that the recorder shares with the programs that it has launched.
 *
 * Its locator is "fd:FD:PID:INODE", then '@' and a `struct socket_locator`. Three ways are tried in turn. The
 * inherited descriptor FD crosses everything, unless a launcher closes it. /proc/PID/fd/FD is closed to other
 * user namespaces. The socket is not, but has to wait for the recorder. */
#ifndef JUDDER_TARGET_PROBE_SHARED_FILE_H
#define JUDDER_TARGET_PROBE_SHARED_FILE_H

#include <stdbool.h>
#include <stdint.h>

struct reached_file {
    int fd; /* -1: out of reach */
    bool is_inherited;
    uint64_t bytes;
};

/* Both may change errno, and may run before a sanitizer has started. */
struct reached_file judder_shared_file_open(const char *locator);
void judder_shared_file_close(struct reached_file file);

#endif
