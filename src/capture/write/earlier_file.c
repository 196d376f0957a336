#include "capture/write/earlier_file.h"

#include "base/error.h"
#include "base/memory.h"
#include "capture/codec/block.h"
#include "capture/write/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 1 << 20, /* a line of folded stacks can be long */
    LOCK_TRIES = 200,
    COPY_BYTES = 1 << 30,
};

int earlier_file_open_special(const char *path)
{
    struct stat file;
    if (!stat(path, &file) && S_ISBLK(file.st_mode))
        return fail(-EEXIST, "%s is a disk, so judder does not overwrite it", path);
    int fd = above_standard_error(open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
    return fd < 0 ? fail(-errno, "cannot write %s: %s", path, strerror(errno)) : fd;
}

/* A reader takes a shared lock for a moment, to see whether there is a recorder. */
static bool take_lock(int fd)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (!flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
            return true;
        if (flock(fd, LOCK_SH | LOCK_NB))
            return false;
        flock(fd, LOCK_UN);
        poll(NULL, 0, 1);
    }
    return false;
}

static int claim(int fd, const char *path, const struct export_test *test)
{
    /* A compaction moves the recorder's lock to a new file. */
    if (!take_lock(fd) || !is_file_at(fd, path))
        return fail(-EBUSY, "another recorder is writing %s", path);
    size_t most = test ? HEAD_BYTES : SIGNATURE_BYTES;
    char *head = memory_zeroed(most + 1, 1);
    ssize_t bytes = pread(fd, head, most, 0);
    int kind;
    if (bytes <= 0)
        kind = bytes ? fail(-errno, "cannot read %s: %s", path, strerror(errno)) : EARLIER_NOTHING;
    else if (!memcmp(head, CAPTURE_SIGNATURE, MIN((size_t)bytes, SIGNATURE_BYTES)))
        kind = EARLIER_CAPTURE;
    else if (test && test->passes(test->context, head, (size_t)bytes))
        kind = EARLIER_EXPORT;
    else
        kind = fail(-EEXIST, "%s is not %s, so judder does not overwrite it", path,
                    test ? "judder's own output" : "a capture");
    free(head);
    return kind;
}

/* That name, too, may be one of the user's. */
static int check_old_name(const char *path)
{
    char *real_path = realpath(path, NULL), *old = string_format("%s.old", real_path ? real_path : path);
    int fd = open(old, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK), rc = 0;
    if (fd >= 0) {
        rc = claim(fd, old, NULL);
        close(fd);
    } else if (errno != ENOENT) {
        rc = fail(-errno, "cannot replace %s: %s", old, strerror(errno));
    }
    free(real_path);
    free(old);
    return rc < 0 ? fail(rc, "cannot keep the earlier %s: %s", path, error_message()) : EARLIER_CAPTURE;
}

int earlier_file_claim(int fd, const char *path, const struct export_test *test)
{
    int kind = claim(fd, path, test);
    kind = kind == EARLIER_CAPTURE ? check_old_name(path) : kind;
    return kind < 0 ? fail(kind, "%s; choose a different file", error_message()) : kind;
}

static int copy_to(int fd, const char *path)
{
    struct draft draft;
    ssize_t rc = draft_open(&draft, path, PRIVATE_MODE) ? -1 : 1;
    for (off_t offset = 0; rc > 0;)
        rc = sendfile(draft.fd, fd, &offset, COPY_BYTES);
    int cause = rc < 0 || draft_publish(&draft) ? errno : 0;
    draft_close(&draft);
    errno = cause;
    return cause ? -1 : 0;
}

/* With a link, the name is never free for another recorder to take. Not every file system has links, and a
 * file that is mounted into a container cannot be renamed either. */
int earlier_file_keep(int fd, const char *real_path)
{
    char *old = string_format("%s.old", real_path);
    unlink(old);
    int rc = link(real_path, old) && rename(real_path, old) && copy_to(fd, old)
                 ? fail(-errno, "cannot keep the earlier capture as %s: %s", old, strerror(errno))
                 : 0;
    free(old);
    return rc;
}
