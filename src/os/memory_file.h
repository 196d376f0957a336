/* Reads a process's memory through /proc. That is slower than remote_memory.h, but passes a seccomp filter
 * that kills for process_vm_readv(). */
#ifndef JUDDER_OS_MEMORY_FILE_H
#define JUDDER_OS_MEMORY_FILE_H

#include "os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

/* `task` is any thread that has not ended. If it cannot be opened, reading gives nothing. */
static inline int memory_file_open(pid_t task)
{
    return procfs_open(task, task, "mem", O_RDONLY);
}

/* Returns whether all of it could be read. */
static inline bool memory_file_read(int fd, uint64_t address, void *into, size_t length)
{
    return fd >= 0 && pread(fd, into, length, (off_t)address) == (ssize_t)length;
}

static inline void memory_file_close(int fd)
{
    if (fd >= 0)
        close(fd);
}

#endif
