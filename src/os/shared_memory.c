#include "os/shared_memory.h"

#include "base/thread.h"
#include "os/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOWEST_FD = 790, /* out of the way of the numbers that the program counts on getting */
    TENDING_MS = 100,
    RETRY_US = 10000,
};

struct sharing_thread {
    pthread_t id;
    struct listeners listeners;
    int memory_fd, stop_fd;
    ARRAY(int) lines;
};

static void accept_line(struct sharing_thread *thread, int listener)
{
    struct ucred peer;
    int line = listeners_accept(&thread->listeners, listener, &peer);
    if (line < 0) /* without a free descriptor the caller stays queued, which wakes us at once */
        usleep(RETRY_US);
    else if (peer.uid == geteuid())
        array_push(&thread->lines, line);
    else
        listeners_hang_up(&thread->listeners, line);
}

static void answer(struct sharing_thread *thread, int line)
{
    struct listeners *listeners = &thread->listeners;
    uint64_t secret;
    if (listeners_receive(listeners, line, &secret, sizeof secret))
        listeners_send(line, &listeners->locator.hosts_secret, sizeof secret, thread->memory_fd);
    listeners_hang_up(listeners, line);
    for (size_t i = thread->lines.count; i--;)
        if (thread->lines.items[i] == line)
            thread->lines.items[i] = thread->lines.items[--thread->lines.count];
}

static void *serve(void *argument)
{
    struct sharing_thread *thread = argument;
    struct listeners *listeners = &thread->listeners;
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(listeners->wakeups, &event, 1, listeners_tend(listeners) ? TENDING_MS : -1) != 1)
            continue;
        if (event.data.fd == thread->stop_fd)
            return NULL;
        if (listeners_include(listeners, event.data.fd))
            accept_line(thread, event.data.fd);
        else
            answer(thread, event.data.fd);
    }
}

static void free_thread(struct sharing_thread *thread)
{
    array_each (line, &thread->lines)
        listeners_hang_up(&thread->listeners, *line);
    array_free(&thread->lines);
    listeners_close(&thread->listeners);
    if (thread->listeners.wakeups >= 0)
        close(thread->listeners.wakeups);
    if (thread->stop_fd >= 0)
        close(thread->stop_fd);
    free(thread);
}

static struct sharing_thread *start_thread(int memory_fd)
{
    struct sharing_thread *thread = memory_zeroed(1, sizeof *thread);
    thread->memory_fd = memory_fd;
    thread->stop_fd = eventfd(0, EFD_CLOEXEC);
    struct epoll_event stop = {.events = EPOLLIN, .data.fd = thread->stop_fd};
    if (listeners_open(&thread->listeners) < 0 ||
        epoll_ctl(thread->listeners.wakeups, EPOLL_CTL_ADD, thread->stop_fd, &stop) ||
        thread_start(&thread->id, serve, thread)) {
        free_thread(thread);
        return NULL;
    }
    pthread_setname_np(thread->id, "judder:sharing");
    return thread;
}

static int create_file(const char *name)
{
    int low_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), fd = -1;
    if (low_fd < 0)
        return -errno;
    for (int lowest = LOWEST_FD; fd < 0 && lowest > STDERR_FILENO; lowest /= 2)
        fd = fcntl(low_fd, F_DUPFD_CLOEXEC, lowest);
    close(low_fd);
    return fd < 0 ? -EMFILE : fd;
}

int shared_memory_open(struct shared_memory *memory, const char *name, size_t bytes)
{
    *memory = (struct shared_memory){.fd = -1};
    struct rlimit file_size; /* passing it raises SIGXFSZ */
    if (!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur < bytes)
        return -EFBIG;
    int fd = create_file(name);
    if (fd < 0)
        return fd;
    /* Sealed, because a program that shrank the file would kill the recorder with SIGBUS. */
    struct stat file;
    void *start = ftruncate(fd, (off_t)bytes) ||
                          fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
                          fstat(fd, &file)
                      ? MAP_FAILED
                      : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED) {
        int rc = -errno;
        close(fd);
        return rc;
    }
    *memory = (struct shared_memory){start, bytes, fd, .thread = start_thread(fd)};
    snprintf(memory->locator, sizeof memory->locator, "fd:%d:%d:%ju%s", fd, getpid(), (uintmax_t)file.st_ino,
             memory->thread ? memory->thread->listeners.text : "");
    return 0;
}

void shared_memory_close(struct shared_memory *memory)
{
    if (!memory->start)
        return;
    if (memory->thread) {
        eventfd_write(memory->thread->stop_fd, 1);
        pthread_join(memory->thread->id, NULL);
        free_thread(memory->thread);
    }
    munmap(memory->start, memory->bytes);
    close(memory->fd);
    *memory = (struct shared_memory){.fd = -1};
}
