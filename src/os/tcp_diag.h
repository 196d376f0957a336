/* The counters of TCP sockets, which sock_diag(7) gives to any user. It shows no
 * data, and takes no descriptor of the socket. */
#ifndef JUDDER_OS_TCP_DIAG_H
#define JUDDER_OS_TCP_DIAG_H

#include "base/intervals.h"

#include <linux/inet_diag.h>

struct tcp_socket {
    struct inet_diag_sockid id;
    uint8_t family;
    bool is_listening;
    uint32_t inode; /* 0 while no process has it */
};

typedef ARRAY(struct tcp_socket) tcp_socket_array;

/* One direction of a connection. */
struct tcp_flow {
    uint32_t data_segments, empty_segments; /* these wrap around */
    int64_t age_ns;                         /* of the last data, in whole ticks of the kernel's */
};

struct tcp_reading {
    struct interval taken; /* it holds for some moment in here, on CLOCK_MONOTONIC */
    struct tcp_flow in, out;
    bool awaits_acknowledgement; /* of anything that the program has written */
};

/* These two give a descriptor, or a negative errno. It is for the network of that process if the caller may
 * enter it, and otherwise for the caller's. The second hears of closed sockets. */
int tcp_diag_open(pid_t pid);
int tcp_diag_open_closings(pid_t pid);

/* Adds the listeners of one family, and perhaps its connections. For those the kernel walks a table whose
 * size follows the machine's memory. Returns whether the list is whole. */
bool tcp_diag_list(int fd, int family, bool with_connections, tcp_socket_array *sockets);

/* Holds the socket's lock for a moment. Returns false once no process has the socket. */
bool tcp_diag_read(int fd, const struct tcp_socket *socket, struct tcp_reading *reading);

/* The inode of the connection's other end, or 0 if no process in this network has it. */
uint32_t tcp_diag_other_end(int fd, const struct tcp_socket *socket);

/* While anyone listens, the kernel frees each TCP socket of the network in a worker, which first tells its
 * last counters. */
void tcp_diag_hear_closings(int fd, bool hears);

/* Takes the next of those, if there is one. It leaves `taken` empty. */
bool tcp_diag_next_closing(int fd, uint64_t *cookie, struct tcp_reading *reading);

/* No other socket ever has the same. */
static inline uint64_t tcp_socket_cookie(const struct tcp_socket *socket)
{
    return (uint64_t)socket->id.idiag_cookie[1] << 32 | socket->id.idiag_cookie[0];
}

bool tcp_socket_came_through(const struct tcp_socket *socket, const struct tcp_socket *listener);

#endif
