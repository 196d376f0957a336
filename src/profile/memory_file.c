#include "profile/memory_file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int memory_file_copy(int to, const char *to_name, int from, uint64_t bytes)
{
    char buffer[16384];
    for (uint64_t done = 0; done < bytes;) {
        ssize_t length =
            TEMP_FAILURE_RETRY(pread(from, buffer, MIN(sizeof buffer, bytes - done), (off_t)done));
        if (length > 0)
            length = TEMP_FAILURE_RETRY(write(to, buffer, (size_t)length));
        if (length <= 0) {
            int cause = length ? errno : ENODATA;
            return fail(-cause, "cannot write %s: %s", to_name, strerror(cause));
        }
        done += (uint64_t)length;
    }
    return 0;
}

/* With standard error closed, the program's warnings would land in a low descriptor. */
int memory_file_share(int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 ? fail(-errno, "cannot open " MEMORY_FILE_NAME ": %s", strerror(errno)) : copy;
}

int memory_file_new(void)
{
    int low_fd = memfd_create("judder-profile", MFD_CLOEXEC), fd = memory_file_share(low_fd);
    if (low_fd >= 0)
        close(low_fd);
    return fd;
}

int memory_file_read(struct capture **out, int fd, const char *name)
{
    char *path = string_format("/proc/thread-self/fd/%d", fd);
    int rc = capture_open(out, path);
    free(path);
    if (rc >= 0) {
        free((*out)->path);
        (*out)->path = string_copy(name);
    }
    return rc;
}
