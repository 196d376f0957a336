/* Where a socket leads, from the kernel's tables. The socket itself is not touched. */
#ifndef JUDDER_OS_SOCKETS_H
#define JUDDER_OS_SOCKETS_H

#include "base/memory.h"

#include <netinet/in.h>

struct socket_address {
    struct in6_addr host; /* IPv4 is mapped into it */
    uint16_t port;
};

struct internet_socket {
    uint64_t inode;
    struct socket_address local, remote;
    bool is_tcp, is_listening;
};

/* Zeroed, it is empty. It keeps the tables of the network that it was last asked about. */
struct socket_tables {
    uint64_t network;
    ARRAY(struct internet_socket) all;
};

struct socket_end {
    char name[128];      /* "" if nothing is known */
    uint64_t peer_inode; /* of the other end, if that is on this machine */
};

/* `fd` is the thread's descriptor of the socket. */
struct socket_end socket_find_end(struct socket_tables *tables, pid_t tid, int fd, uint64_t inode);
void socket_tables_free(struct socket_tables *tables);

/* AF_INET or AF_INET6 if the thread's descriptor is a TCP socket, or else 0. */
int socket_tcp_family(pid_t tid, int fd);
void socket_address_spell(const struct socket_address *address, char *into, size_t capacity);

#endif
