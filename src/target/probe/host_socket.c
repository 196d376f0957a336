#include "target/probe/host_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PATIENCE_S = 2, /* only a stopped host takes that long */
    ADDRESS_BYTES = sizeof(sa_family_t) + SOCKET_NAME_BYTES,
};

union descriptor_note {
    struct cmsghdr header;
    int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
};

#define DESCRIPTOR_IN(note) ((note).words[CMSG_LEN(0) / sizeof(int)])

/* Makes only calls that the loader has made too. The last line that starts with "Seccomp" has the count, or
 * before Linux 5.9 the mode. */
static uint64_t count_filters(void)
{
    static const char field[] = "\nSeccomp";
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UINT64_MAX;
    uint64_t count = 0;
    size_t matched = 0;
    char text[512] = {0};
    for (long length; (length = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + length; at++) {
            if (matched < sizeof field - 1 || *at == '\n')
                matched = *at == '\n' ? 1 : *at == field[matched] ? matched + 1 : 0;
            else if (*at == ':')
                count = 0;
            else if (*at >= '0' && *at <= '9')
                count = 10 * count + (uint64_t)(*at - '0');
        }
    }
    syscall(SYS_close, fd);
    return count;
}

/* Flatpak adds one filter, which allows Unix sockets and never kills. */
static bool is_safe(const struct socket_locator *locator)
{
    uint64_t filters = count_filters();
    return filters <= locator->seccomp_filters ||
           (filters == locator->seccomp_filters + 1 && !stat("/.flatpak-info", &(struct stat){0}));
}

static int open_socket(long connect_or_bind, uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socket_name(address.sun_path, name);
    int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !syscall(connect_or_bind, fd, &address, ADDRESS_BYTES))
        return fd;
    syscall(SYS_close, fd);
    return -1;
}

int judder_socket_connect(const struct socket_locator *locator)
{
    return locator->name && is_safe(locator) ? open_socket(SYS_connect, locator->name) : -1;
}

static bool send_secret(int line, uint64_t secret, int fd)
{
    union descriptor_note note = {.words = {0}};
    note.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    DESCRIPTOR_IN(note) = fd;
    struct msghdr message = {.msg_iov = &(struct iovec){&secret, sizeof secret},
                             .msg_iovlen = 1,
                             .msg_control = &note,
                             .msg_controllen = fd < 0 ? 0 : sizeof note};
    return syscall(SYS_sendmsg, line, &message, MSG_NOSIGNAL) > 0;
}

static bool await_answer(int line)
{
    long left[2] = {PATIENCE_S}; /* the kernel's timespec, which it counts down */
    long ready;
    do
        ready = syscall(SYS_ppoll, &(struct pollfd){.fd = line, .events = POLLIN}, 1L, left, NULL, 0L);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

int judder_socket_ask(int line, const struct socket_locator *locator)
{
    if (!send_secret(line, locator->programs_secret, -1) || !await_answer(line))
        return -1;
    uint64_t secret = 0;
    union descriptor_note note = {.words = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&secret, sizeof secret},
                             .msg_iovlen = 1,
                             .msg_control = &note,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    if (syscall(SYS_recvmsg, line, &message, MSG_CMSG_CLOEXEC) < 0 || note.header.cmsg_type != SCM_RIGHTS)
        return -1;
    if (secret == locator->hosts_secret)
        return DESCRIPTOR_IN(note);
    syscall(SYS_close, DESCRIPTOR_IN(note));
    return -1;
}

void judder_socket_invite(int line, const struct socket_locator *locator)
{
    int listener = open_socket(SYS_bind, locator->name);
    if (listener < 0)
        return;
    if (!syscall(SYS_listen, listener, SOMAXCONN))
        send_secret(line, locator->programs_secret, listener);
    syscall(SYS_close, listener);
}
