/* Tells what a thread's descriptors stand for, and who holds their other ends. That takes a look at every
 * process, so it is done for many at a time, and away from the sampler's reader. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_DESCRIPTORS_H
#define JUDDER_RECORD_SOURCES_WAITS_DESCRIPTORS_H

#include "base/memory.h"
#include "capture/model/object_model.h"
#include "os/procfs.h"

enum descriptor_use {
    USE_READ,
    USE_WRITE,
    USE_LOCK,
    USES
};

struct descriptor {
    pid_t tid;
    int fd;
    enum descriptor_use use;
    const char *link; /* as /proc had it during the wait */

    /* These are found out. */
    enum object_type type;
    char *name;     /* for the caller to free */
    pid_t peer_pid; /* if just one process holds the other end, or the lock */
    struct task_name peer;
};

/* Sets the type and the name, as far as the link alone tells them. */
void descriptor_guess(struct descriptor *descriptor);
void descriptors_examine(struct descriptor *descriptors, size_t count);

/* The one process that has the socket, or 0. */
pid_t descriptors_holder_of_socket(uint64_t inode);

#endif
