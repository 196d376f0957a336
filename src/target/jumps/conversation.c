#include "target/jumps/conversation.h"

#include "target/jumps/kernel.h"
#include "target/jumps/reports.h"
#include "target/jumps/routines.h"
#include "target/jumps/sites.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    GLANCE_NS = 50000000,
    MAX_GLANCES = 200, /* the symbols of a huge program take seconds to read */
};

struct line {
    long fd;
    int watcher; /* 0 from another pid namespace */
};

/* A filter that the program has added may kill it for making a socket. */
static bool is_sandboxed(const struct socket_locator *locator)
{
    long filters = kernel_status(0, "\nSeccomp_filters:\t");
    if (filters < 0) /* before Linux 5.9, or without /proc */
        filters = KERNEL(prctl, PR_GET_SECCOMP) > 0;
    return (uint64_t)filters > locator->seccomp_filters;
}

static bool call_watcher(struct line *line, uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socket_name(address.sun_path, name);
    struct ucred peer = {0};
    socklen_t length = sizeof peer;
    if (KERNEL(connect, line->fd, (long)&address, sizeof address.sun_family + SOCKET_NAME_BYTES))
        return false;
    KERNEL(getsockopt, line->fd, SOL_SOCKET, SO_PEERCRED, (long)&peer, (long)&length);
    line->watcher = peer.pid;
    return true;
}

static bool send_request(const struct line *line, struct watcher_request *request, const char *path)
{
    for (int i = 0; i < SITE_COUNT; i++) {
        request->states[i] = sites[i].state;
        request->entries[i] = sites[i].entry;
    }
    request->has_ring = reports_have_ring();
    routines_list(request->routines);
    struct iovec parts[] = {{request, sizeof *request}, {(void *)path, 0}};
    while (path[parts[1].iov_len])
        parts[1].iov_len++;
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    return KERNEL(sendmsg, line->fd, (long)&message, MSG_NOSIGNAL) > 0;
}

static bool await_step(const struct line *line)
{
    for (int glances = 0; glances < MAX_GLANCES; glances++) {
        struct pollfd source = {.fd = (int)line->fd, .events = POLLIN};
        struct timespec left = {.tv_nsec = GLANCE_NS}; /* the kernel counts it down */
        long ready;
        do
            ready = KERNEL(ppoll, (long)&source, 1, (long)&left);
        while (ready == -EINTR);
        if (ready)
            return ready > 0;
        long state = line->watcher ? kernel_status(line->watcher, "\nState:\t") : 0;
        if (state == 'T' || state == 't')
            break;
    }
    return false;
}

/* `fd` is the descriptor that came with it, or stays as it is. */
static bool receive_step(const struct line *line, struct watcher_step *step, int *fd)
{
    union {
        struct cmsghdr header;
        int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
    } control = {.words = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){step, sizeof *step},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    long bytes = await_step(line) ? KERNEL(recvmsg, line->fd, (long)&message, MSG_CMSG_CLOEXEC) : 0;
    if (control.header.cmsg_type == SCM_RIGHTS)
        *fd = control.words[CMSG_LEN(0) / sizeof(int)];
    return bytes == sizeof *step;
}

static void take_step(const struct line *line, const struct watcher_step *step, int fd)
{
    if (step->kind == STEP_MAP_RING)
        reports_map_ring(step, fd);
    else if (step->kind == STEP_WRITE_JUMP)
        sites_write_jump(step, fd);
    else if (step->kind == STEP_SET_STATE)
        sites_set_state(step);
    else if (step->kind == STEP_ALLOW_TRACER && line->watcher)
        KERNEL(prctl, PR_SET_PTRACER, line->watcher);
}

bool conversation_hold(const struct socket_locator *locator, struct watcher_request *request,
                       const char *path)
{
    if (is_sandboxed(locator))
        return false;
    struct line line = {.fd = KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (line.fd < 0)
        return false;
    request->secret = locator->programs_secret;
    struct watcher_step step = {.kind = STEP_ASK_AGAIN};
    bool is_well = call_watcher(&line, locator->name);
    while (is_well && step.kind != STEP_END) {
        int fd = -1;
        is_well = (step.kind != STEP_ASK_AGAIN || send_request(&line, request, path)) &&
                  receive_step(&line, &step, &fd) && step.secret == locator->hosts_secret;
        if (is_well)
            take_step(&line, &step, fd);
        if (fd >= 0)
            KERNEL(close, fd);
    }
    KERNEL(close, line.fd);
    return is_well;
}
