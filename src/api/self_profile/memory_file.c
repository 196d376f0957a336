#include "api/self_profile/memory_file.h"

#include "base/error.h"
#include "base/memory.h"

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

static int checked(int fd)
{
    return fd < 0 ? fail(-errno, "cannot open " MEMORY_FILE_NAME ": %s", strerror(errno)) : fd;
}

/* With standard error closed, the program's warnings would land in a low descriptor. */
int memory_file_share(int fd)
{
    return checked(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void memory_file_lift(int *fd)
{
    int higher = *fd >= 0 && *fd <= STDERR_FILENO ? memory_file_share(*fd) : -1;
    if (higher >= 0) {
        close(*fd);
        *fd = higher;
    }
}

int memory_file_new(void)
{
    int fd = checked(memfd_create("judder-profile", MFD_CLOEXEC));
    memory_file_lift(&fd);
    return fd;
}
