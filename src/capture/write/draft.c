#include "capture/write/draft.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

int above_standard_error(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return higher;
}

bool is_file_at(int fd, const char *path)
{
    struct stat opened, named;
    return !fstat(fd, &opened) && !stat(path, &named) && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* A draft that nobody has locked is that of a killed process. */
static void remove_abandoned(const char *name)
{
    int fd = open(name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    if (!flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
        unlink(name);
    close(fd);
}

/* Where the file system allows it, the draft has no name yet, so that a killed process leaves nothing. */
int draft_open(struct draft *draft, const char *path, mode_t mode)
{
    char *target = realpath(path, NULL);
    target = target ? target : string_copy(path);
    const char *slash = strrchr(target, '/'), *file = slash ? slash + 1 : target;
    char *folder = string_format("%.*s.", (int)(file - target), target);
    *draft = (struct draft){-1, target, .name = string_format("%s%.200s.judder-draft", folder, file)};
    remove_abandoned(draft->name);
    int fd = access("/proc/self/fd", X_OK) ? -1 : open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    free(folder);
    if (fd < 0) {
        fd = open(draft->name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        draft->has_name = fd >= 0;
    }
    if ((draft->fd = above_standard_error(fd)) < 0)
        return -1;
    flock(draft->fd, LOCK_EX | LOCK_NB);
    return 0;
}

/* A link cannot replace a file, so it goes by way of the draft's own name. */
int draft_publish(struct draft *draft)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", draft->fd);
    if (!draft->has_name && linkat(AT_FDCWD, link, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW))
        return -1;
    draft->has_name = rename(draft->name, draft->target) != 0;
    return draft->has_name ? -1 : 0;
}

void draft_close(struct draft *draft)
{
    if (draft->has_name)
        unlink(draft->name);
    if (draft->target && draft->fd >= 0)
        close(draft->fd);
    free(draft->target);
    free(draft->name);
    *draft = (struct draft){0};
}
