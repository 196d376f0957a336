#include "os/tcp_diag.h"

#include "base/thread.h"
#include "base/units.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

/* The header that names the states cannot be included beside the one with the whole of tcp_info. */
enum {
    STATE_ESTABLISHED = 1,
    STATE_SYN_SENT = 2,
    STATE_FIN_WAIT1 = 4,
    STATE_FIN_WAIT2 = 5,
    STATE_CLOSE_WAIT = 8,
    STATE_LISTEN = 10,
    CONNECTED_STATES = 1 << STATE_ESTABLISHED | 1 << STATE_SYN_SENT | 1 << STATE_FIN_WAIT1 |
                       1 << STATE_FIN_WAIT2 | 1 << STATE_CLOSE_WAIT,
};

union answer {
    struct nlmsghdr header;
    char bytes[8192];
};

static int open_here(void)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    return fd < 0 ? -errno : fd;
}

/* Replaces a network's descriptor with the result. The thread ends, so it need not find its way back. */
static void *open_inside(void *fd)
{
    setns(*(int *)fd, CLONE_NEWNET);
    *(int *)fd = open_here();
    return NULL;
}

int tcp_diag_open(pid_t pid)
{
    bool is_elsewhere = procfs_namespace(pid, "net") != procfs_namespace(PROCFS_SELF, "net");
    int network = is_elsewhere ? procfs_open(pid, pid, "ns/net", O_RDONLY) : -1, fd = network;
    if (network < 0)
        return open_here();
    pthread_t thread;
    if (thread_start(&thread, open_inside, &fd))
        fd = open_here();
    else
        pthread_join(thread, NULL);
    close(network);
    return fd;
}

/* Broadcasts pass over a socket that has no address. */
int tcp_diag_open_closings(pid_t pid)
{
    int fd = tcp_diag_open(pid);
    struct sockaddr_nl address = {.nl_family = AF_NETLINK};
    if (fd >= 0)
        (void)!bind(fd, (struct sockaddr *)&address, sizeof address);
    return fd;
}

static bool ask(int fd, uint16_t flags, struct inet_diag_req_v2 body)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | flags}, body};
    question.body.sdiag_protocol = IPPROTO_TCP;
    return send(fd, &question, sizeof question, 0) > 0;
}

static const struct inet_diag_msg *socket_in(const struct nlmsghdr *header)
{
    return header->nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   header->nlmsg_len >= NLMSG_SPACE(sizeof(struct inet_diag_msg))
               ? NLMSG_DATA(header)
               : NULL;
}

bool tcp_diag_list(int fd, int family, bool with_connections, tcp_socket_array *sockets)
{
    uint32_t states = 1 << STATE_LISTEN | (with_connections ? CONNECTED_STATES : 0);
    if (!ask(fd, NLM_F_DUMP, (struct inet_diag_req_v2){(uint8_t)family, .idiag_states = states}))
        return false;
    union answer answer;
    for (ssize_t left; (left = recv(fd, &answer, sizeof answer, 0)) > 0;) {
        for (struct nlmsghdr *header = &answer.header; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            const struct inet_diag_msg *found = socket_in(header);
            if (!found)
                return header->nlmsg_type == NLMSG_DONE;
            array_push(sockets, (struct tcp_socket){found->id, found->idiag_family,
                                                    found->idiag_state == STATE_LISTEN, found->idiag_inode});
        }
    }
    return false;
}

/* Kernels before 4.6 do not count segments of data. */
static bool take_counters(const struct nlmsghdr *header, struct tcp_reading *reading)
{
    ssize_t start = NLMSG_SPACE(sizeof(struct inet_diag_msg)), left = header->nlmsg_len - start;
    for (const struct rtattr *attribute = (const void *)((const char *)header + start);
         RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
        struct tcp_info info;
        size_t needed = offsetof(struct tcp_info, tcpi_data_segs_out) + sizeof info.tcpi_data_segs_out;
        if (attribute->rta_type != INET_DIAG_INFO || RTA_PAYLOAD(attribute) < needed)
            continue;
        memcpy(&info, RTA_DATA(attribute), needed);
        *reading = (struct tcp_reading){
            .in = {info.tcpi_data_segs_in, info.tcpi_segs_in - info.tcpi_data_segs_in,
                   info.tcpi_last_data_recv * MILLISECOND_NS},
            .out = {info.tcpi_data_segs_out, info.tcpi_segs_out - info.tcpi_data_segs_out,
                    info.tcpi_last_data_sent * MILLISECOND_NS},
            /* The length of the queue would tell too, but is read before the socket is locked. */
            .awaits_acknowledgement = info.tcpi_unacked || info.tcpi_notsent_bytes};
        return true;
    }
    return false;
}

static const struct inet_diag_msg *find(int fd, struct inet_diag_req_v2 question, union answer *answer)
{
    ssize_t got = ask(fd, 0, question) ? recv(fd, answer, sizeof *answer, 0) : -1;
    return NLMSG_OK(&answer->header, got) ? socket_in(&answer->header) : NULL;
}

bool tcp_diag_read(int fd, const struct tcp_socket *socket, struct tcp_reading *reading)
{
    union answer answer;
    int64_t before_ns = monotonic_ns();
    const struct inet_diag_msg *found = find(
        fd,
        (struct inet_diag_req_v2){socket->family, .idiag_ext = 1 << (INET_DIAG_INFO - 1), .id = socket->id},
        &answer);
    if (!found || !found->idiag_inode || !take_counters(&answer.header, reading))
        return false;
    reading->taken = (struct interval){before_ns, monotonic_ns()};
    return true;
}

uint32_t tcp_diag_other_end(int fd, const struct tcp_socket *socket)
{
    struct inet_diag_sockid id = {socket->id.idiag_dport, socket->id.idiag_sport,
                                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    memcpy(id.idiag_src, socket->id.idiag_dst, sizeof id.idiag_src);
    memcpy(id.idiag_dst, socket->id.idiag_src, sizeof id.idiag_dst);
    union answer answer;
    const struct inet_diag_msg *found =
        find(fd, (struct inet_diag_req_v2){socket->family, .id = id}, &answer);
    /* For want of a connection, the kernel gives any listener on that port. */
    return found && found->idiag_state != STATE_LISTEN ? found->idiag_inode : 0;
}

void tcp_diag_hear_closings(int fd, bool hears)
{
    static const int groups[] = {SKNLGRP_INET_TCP_DESTROY, SKNLGRP_INET6_TCP_DESTROY};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        setsockopt(fd, SOL_NETLINK, hears ? NETLINK_ADD_MEMBERSHIP : NETLINK_DROP_MEMBERSHIP, &groups[i],
                   sizeof groups[i]);
}

bool tcp_diag_next_closing(int fd, uint64_t *cookie, struct tcp_reading *reading)
{
    union answer answer;
    for (ssize_t got; (got = recv(fd, &answer, sizeof answer, 0)) > 0 || (got < 0 && errno == ENOBUFS);) {
        const struct inet_diag_msg *found = NLMSG_OK(&answer.header, got) ? socket_in(&answer.header) : NULL;
        if (found && take_counters(&answer.header, reading)) {
            *cookie = tcp_socket_cookie(&(struct tcp_socket){.id = found->id});
            return true;
        }
    }
    return false;
}

bool tcp_socket_came_through(const struct tcp_socket *socket, const struct tcp_socket *listener)
{
    static const uint32_t any[4];
    return listener->is_listening && listener->id.idiag_sport == socket->id.idiag_sport &&
           (!memcmp(listener->id.idiag_src, any, sizeof any) ||
            !memcmp(listener->id.idiag_src, socket->id.idiag_src, sizeof any));
}
