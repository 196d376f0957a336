/* Preloaded into a recorder, this stands in for the perf events of 64 processors. Each ring is a file in
 * REPLAY_FOLDER, which replay_threads.c fills, and no larger than an ordinary user would get. */
#include "replay.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static int ring_fds[REPLAY_PROCESSORS];

static int open_event(const struct perf_event_attr *event, pid_t tid, int cpu)
{
    if (!event->exclude_kernel) {
        errno = EACCES;
        return -1;
    }
    if (tid || cpu < 0)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    return ring_fds[cpu] = open(replay_ring_path(cpu).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED long sysconf(int name)
{
    return name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? REPLAY_PROCESSORS
                                                                        : NEXT(sysconf)(name);
}

EXPORTED long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open)
        return open_event((const void *)words[0], (pid_t)words[1], (int)words[2]);
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

EXPORTED int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    uint64_t *argument = va_arg(arguments, uint64_t *);
    va_end(arguments);
    if (request == PERF_EVENT_IOC_ID)
        *argument = (uint64_t)fd;
    return _IOC_TYPE(request) == _IOC_TYPE(PERF_EVENT_IOC_ID) ? 0 : NEXT(ioctl)(fd, request, argument);
}

EXPORTED void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    bool is_ring = false;
    for (int cpu = 0; cpu < REPLAY_PROCESSORS; cpu++)
        is_ring |= fd > 0 && fd == ring_fds[cpu];
    if (is_ring && (bytes != REPLAY_PAGE_BYTES + REPLAY_RING_BYTES || ftruncate(fd, (off_t)bytes)))
        return MAP_FAILED;
    struct perf_event_mmap_page *page = NEXT(mmap)(address, bytes, protection, flags, fd, offset);
    if (is_ring && page != MAP_FAILED) {
        page->data_offset = REPLAY_PAGE_BYTES;
        page->data_size = REPLAY_RING_BYTES;
    }
    return page;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
