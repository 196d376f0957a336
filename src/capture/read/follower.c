#include "capture/read/follower.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A recorder holds a lock on its file. */
bool capture_look_for_recorder(struct capture *capture)
{
    bool is_locked = flock(capture->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    flock(capture->fd, LOCK_UN);
    capture->had_recorder |= is_locked;
    return is_locked;
}

/* A file that never had a recorder in sight may be a copy that still grows, so it is awaited for good. */
int capture_await(struct capture *capture, int64_t rest_ns)
{
    while (!capture->is_complete && !capture->has_ended) {
        bool is_recorded = capture_look_for_recorder(capture);
        poll(NULL, 0, (int)MAX(rest_ns / MILLISECOND_NS, 20));
        struct stat file;
        if (fstat(capture->fd, &file) || (uint64_t)file.st_size < capture->next_offset)
            return fail(-ESTALE, "%s was started anew", capture->path);
        int taken = capture_update(capture, INT_MAX);
        if (taken || (!is_recorded && !capture->feed && (capture->had_recorder || !file.st_nlink)))
            return taken;
    }
    return 0;
}
