/* Waits for one kind of thing in each thread, for as long as standard input is open. */
#include "scenarios.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <sys/wait.h>

static pthread_mutex_t world_lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static int port, fifo, from_child[2];
static pid_t child;
static volatile char sink;

static void *read_from(int fd)
{
    char byte;
    REQUIRE(fd >= 0 && read(fd, &byte, 1) >= 0);
    return NULL;
}

static int connect_to(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM, 0);
    REQUIRE(!connect(fd, address, length));
    /* Nobody holds the other end until it has been accepted. */
    while (recv(fd, &(char){0}, 1, MSG_DONTWAIT) != 1)
        usleep(1000);
    return fd;
}

static int connect_by_tcp(void)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return connect_to((struct sockaddr *)&address, sizeof address);
}

static void await_either(void)
{
    int set = epoll_create1(0);
    REQUIRE(!epoll_ctl(set, EPOLL_CTL_ADD, connect_by_tcp(), &(struct epoll_event){.events = EPOLLIN}) &&
            !epoll_ctl(set, EPOLL_CTL_ADD, from_child[0], &(struct epoll_event){.events = EPOLLIN}));
    epoll_wait(set, &(struct epoll_event){0}, 1, -1);
}

static void *await(void *name)
{
    pthread_setname_np(pthread_self(), name);
    if (!strcmp(name, "pipe"))
        read_from(from_child[0]);
    if (!strcmp(name, "fifo"))
        read_from(fifo);
    if (!strcmp(name, "tcp"))
        poll(&(struct pollfd){.fd = connect_by_tcp(), .events = POLLIN}, 1, -1);
    if (!strcmp(name, "unix"))
        read_from(connect_to((struct sockaddr *)&(struct sockaddr_un){AF_UNIX, "fonts.sock"},
                             sizeof(struct sockaddr_un)));
    if (!strcmp(name, "either"))
        await_either();
    if (!strcmp(name, "file lock"))
        flock(open("profile.lock", O_RDONLY), LOCK_EX);
    if (!strcmp(name, "mutex"))
        pthread_mutex_lock(&world_lock);
    while (!strcmp(name, "condition") && !pthread_mutex_lock(&queue_lock))
        pthread_cond_wait(&queue_changed, &queue_lock);
    if (!strcmp(name, "child"))
        waitpid(child, NULL, 0);
    if (!strcmp(name, "timer"))
        sleep(1000);
    return NULL;
}

static void everything(void)
{
    static char *const names[] = {"pipe",      "fifo",  "tcp",       "unix",  "either",
                                  "file lock", "mutex", "condition", "child", "timer"};
    REQUIRE(!pipe(from_child) && !pthread_mutex_lock(&world_lock));
    if (!(child = fork()))
        _exit(read_from(STDIN_FILENO) != NULL);
    close(from_child[1]);
    fifo = open("news.fifo", O_RDONLY);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        start_thread(await, names[i]);
    printf("%d\n", child);
    fflush(stdout);
    read_from(STDIN_FILENO);
}

enum {
    FILE_BYTES = 1 << 20,
    STRIDE_BYTES = 1 << 14,
};

__attribute__((noinline)) static void read_cold(int fd)
{
    char block[512];
    for (off_t at = 0; at < FILE_BYTES; at += STRIDE_BYTES)
        REQUIRE(pread(fd, block, sizeof block, at) == sizeof block);
}

__attribute__((noinline)) static void touch_cold(int fd)
{
    char *pages = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    REQUIRE(!madvise(pages, FILE_BYTES, MADV_RANDOM));
    for (size_t at = 0; at < FILE_BYTES; at += STRIDE_BYTES)
        sink = pages[at];
    munmap(pages, FILE_BYTES);
}

static void use_disk(void (*use)(int fd))
{
    int fd = open("music.pak", O_RDONLY);
    REQUIRE(!fsync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
    while (!poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 5)) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        use(fd);
    }
}

static void cold_reads(void)
{
    use_disk(read_cold);
}

static void major_faults(void)
{
    use_disk(touch_cold);
}

int main(int argc, char **argv)
{
    port = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    SCENARIO(everything)
    SCENARIO(cold_reads)
    SCENARIO(major_faults)
    return 2;
}
