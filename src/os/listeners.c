#include "os/listeners.h"

#include "base/error.h"
#include "os/procfs.h"
#include "os/seccomp.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct listener {
    int fd;
    pid_t maker; /* 0: this process */
};

union descriptor_note {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void wake_for(const struct listeners *listeners, int fd)
{
    epoll_ctl(listeners->wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static void add_listener(struct listeners *listeners, int fd, pid_t maker)
{
    array_push(&listeners->all, (struct listener){fd, maker});
    wake_for(listeners, fd);
}

static bool listen_under(int fd, uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socket_name(address.sun_path, name);
    return !bind(fd, (struct sockaddr *)&address, sizeof address.sun_family + SOCKET_NAME_BYTES) &&
           !listen(fd, SOMAXCONN);
}

int listeners_open(struct listeners *listeners)
{
    *listeners = (struct listeners){.wakeups = -1};
    struct socket_locator *locator = &listeners->locator;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || getrandom(locator, sizeof *locator, 0) != sizeof *locator ||
        !listen_under(fd, locator->name) || (listeners->wakeups = epoll_create1(EPOLL_CLOEXEC)) < 0) {
        int rc = fail(-errno, "%s", strerror(errno));
        if (fd >= 0)
            close(fd);
        return rc;
    }
    add_listener(listeners, fd, 0);
    locator->seccomp_filters = seccomp_filter_count(PROCFS_SELF, 0);
    snprintf(listeners->text, sizeof listeners->text, "@%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%0*x",
             locator->name, locator->programs_secret, locator->hosts_secret, SOCKET_FILTER_DIGITS,
             (unsigned)locator->seccomp_filters);
    return 0;
}

/* A forked child of ours may hold a copy of the descriptor. */
void listeners_hang_up(const struct listeners *listeners, int line)
{
    epoll_ctl(listeners->wakeups, EPOLL_CTL_DEL, line, NULL);
    shutdown(line, SHUT_RDWR);
    close(line);
}

void listeners_close(struct listeners *listeners)
{
    array_each (listener, &listeners->all)
        listeners_hang_up(listeners, listener->fd);
    array_free(&listeners->all);
}

bool listeners_include(const struct listeners *listeners, int fd)
{
    array_each (listener, &listeners->all)
        if (listener->fd == fd)
            return true;
    return false;
}

/* Of a listener, this is who called listen(). */
static struct ucred peer_of(int fd)
{
    struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

int listeners_accept(const struct listeners *listeners, int fd, struct ucred *peer)
{
    int line = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (line < 0)
        return -errno;
    *peer = peer_of(line);
    wake_for(listeners, line);
    return line;
}

static void adopt(struct listeners *listeners, int fd, bool knows_secret)
{
    int is_listening = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof is_listening});
    pid_t maker = knows_secret && is_listening ? peer_of(fd).pid : 0;
    if (maker > 0)
        add_listener(listeners, fd, maker);
    else
        close(fd);
    listeners_tend(listeners);
}

size_t listeners_receive(struct listeners *listeners, int line, void *request, size_t capacity)
{
    union descriptor_note note = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){request, capacity},
                             .msg_iovlen = 1,
                             .msg_control = &note,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t bytes = recvmsg(line, &message, MSG_CMSG_CLOEXEC);
    const uint64_t *secret = &listeners->locator.programs_secret;
    bool knows_secret = bytes >= (ssize_t)sizeof *secret && !memcmp(request, secret, sizeof *secret);
    if (note.header.cmsg_type != SCM_RIGHTS)
        return knows_secret ? (size_t)bytes : 0;
    int fd;
    memcpy(&fd, CMSG_DATA(&note.header), sizeof fd);
    adopt(listeners, fd, knows_secret);
    return 0;
}

bool listeners_send(int line, const void *packet, size_t bytes, int fd)
{
    union descriptor_note note = {.bytes = {0}};
    note.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&note.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)packet, bytes},
                             .msg_iovlen = 1,
                             .msg_control = &note,
                             .msg_controllen = fd < 0 ? 0 : sizeof note};
    return sendmsg(line, &message, MSG_NOSIGNAL) > 0;
}

bool listeners_tend(struct listeners *listeners)
{
    for (size_t i = listeners->all.count; i-- > 1;) {
        struct listener *listener = &listeners->all.items[i];
        if (kill(listener->maker, 0) && errno == ESRCH) {
            listeners_hang_up(listeners, listener->fd);
            *listener = listeners->all.items[--listeners->all.count];
        }
    }
    return listeners->all.count > 1;
}

bool socket_is_seen_by(const struct socket_locator *locator, pid_t pid)
{
    char path[48], name[SOCKET_NAME_BYTES + 1] = "", line[256];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    if (stat(path, &theirs) || stat("/proc/self/ns/net", &ours) || ours.st_ino == theirs.st_ino)
        return true;
    socket_name(name, locator->name);
    snprintf(path, sizeof path, "/proc/%d/net/unix", pid);
    FILE *sockets = fopen(path, "re");
    bool is_seen = false;
    while (sockets && !is_seen && fgets(line, sizeof line, sockets))
        is_seen = strstr(line, name + 1);
    if (sockets)
        fclose(sockets);
    return is_seen;
}
