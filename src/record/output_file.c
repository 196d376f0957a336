#include "record/output_file.h"

#include "base/error.h"
#include "night/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot_write(const struct output_file *file)
{
    return fail(-errno, "cannot write %s: %s", file->path, strerror(errno));
}

static bool is_regular(const struct output_file *file)
{
    struct stat status;
    return !fstat(file->fd, &status) && S_ISREG(status.st_mode);
}

int output_file_open(struct output_file *file, const char *path, bool is_compacted)
{
    *file = (struct output_file){.path = path, .fd = -1};
    if (!strcmp(path, "-"))
        return fail(-EINVAL, "standard output belongs to the program; give the capture a file name");
    bool is_new = access(path, F_OK) != 0;
    int low_fd = open(path, (is_compacted ? O_RDWR : O_WRONLY) | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (low_fd < 0)
        return cannot_write(file);
    /* A launcher may start us with standard error closed, and warnings must not land in the capture. */
    file->fd = fcntl(low_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low_fd);
    if (file->fd < 0)
        return cannot_write(file);
    if (is_regular(file) && flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return fail(-EBUSY, "another recorder is writing %s; choose a different file with -o", path);
    file->is_new = is_new;
    return is_compacted ? keeper_check_file(file->fd, path) : 0;
}

int output_file_start(struct output_file *file)
{
    file->is_started = true;
    return is_regular(file) && ftruncate(file->fd, 0) ? cannot_write(file) : 0;
}

int output_file_close(struct output_file *file)
{
    if (file->fd < 0)
        return 0;
    if (file->is_new && !file->is_started)
        unlink(file->path);
    int rc = close(file->fd) ? cannot_write(file) : 0;
    file->fd = -1;
    return rc;
}
