#include "record/output_file.h"

#include "base/error.h"
#include "capture/write/earlier_file.h"
#include "record/retention/retention_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int cannot_write(const struct output_file *file)
{
    return fail(-errno, "cannot write %s: %s", file->path, strerror(errno));
}

static int open_regular(struct output_file *file, bool is_new)
{
    struct stat status;
    file->fd = above_standard_error(open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, PRIVATE_MODE));
    if (file->fd < 0 || fstat(file->fd, &status))
        return cannot_write(file);
    int kind = earlier_file_claim(file->fd, file->path, NULL);
    file->is_new = is_new && kind == EARLIER_NOTHING;
    file->has_name = status.st_nlink;
    if (kind == EARLIER_CAPTURE && file->has_name && draft_open(&file->successor, file->path, PRIVATE_MODE))
        return fail(-errno, "cannot keep the earlier %s, since its folder cannot be written: %s", file->path,
                    strerror(errno));
    return kind;
}

int output_file_open(struct output_file *file, const char *path, bool is_compacted)
{
    *file = (struct output_file){.path = path, .fd = -1};
    if (!strcmp(path, "-"))
        return fail(-EINVAL, "standard output belongs to the program; give the capture a file name");
    struct stat status;
    bool is_new = stat(path, &status) != 0;
    int rc = is_new || S_ISREG(status.st_mode) ? open_regular(file, is_new)
                                               : (file->fd = earlier_file_open_special(path));
    return rc < 0 ? rc : is_compacted ? retention_thread_check_file(file->fd, path) : 0;
}

/* A file that is mounted into a container is busy, and is written in place. */
static int replace_capture(struct output_file *file)
{
    int rc = earlier_file_keep(file->fd, file->successor.target);
    if (rc >= 0 && (draft_publish(&file->successor) ? errno != EBUSY
                                                    : dup3(file->successor.fd, file->fd, O_CLOEXEC) < 0))
        rc = cannot_write(file);
    draft_close(&file->successor);
    return rc;
}

int output_file_start(struct output_file *file)
{
    file->is_started = true;
    struct stat status;
    int rc = file->successor.target ? replace_capture(file) : 0;
    if (rc < 0 || fstat(file->fd, &status) || !S_ISREG(status.st_mode))
        return rc;
    fchmod(file->fd, PRIVATE_MODE); /* an empty file that was made for us may be open to all */
    return ftruncate(file->fd, 0) ? cannot_write(file) : 0;
}

int output_file_check_kept(int fd, const char *path)
{
    struct stat status;
    return fstat(fd, &status) || status.st_nlink
               ? 0
               : fail(-ESTALE, "%s was deleted during the recording, so the capture is lost", path);
}

int output_file_close(struct output_file *file)
{
    if (!file->path || file->fd < 0)
        return 0;
    draft_close(&file->successor);
    if (file->is_new && !file->is_started)
        unlink(file->path);
    int rc = close(file->fd) ? cannot_write(file) : 0;
    file->fd = -1;
    return rc;
}
