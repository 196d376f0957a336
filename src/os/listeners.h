/* The host's end of a socket of wire/socket.h: one listener, and one more for each network that a program has
 * made. Nothing here waits. */
#ifndef JUDDER_OS_LISTENERS_H
#define JUDDER_OS_LISTENERS_H

#include "base/memory.h"
#include "wire/socket.h"

#include <sys/socket.h>

struct listeners {
    struct socket_locator locator;
    char text[64]; /* the same, with the '@' before it */
    int wakeups;   /* an epoll descriptor for the listeners and their lines, with each one's `data.fd` */
    ARRAY(struct listener) all;
};

int listeners_open(struct listeners *listeners);

/* Leaves `wakeups` open, and the lines. */
void listeners_close(struct listeners *listeners);

bool listeners_include(const struct listeners *listeners, int fd);

/* Returns a new line, or a negative errno. */
int listeners_accept(const struct listeners *listeners, int fd, struct ucred *peer);
void listeners_hang_up(const struct listeners *listeners, int line);

/* Returns the size of a request, or 0 if the line has no more to say. */
size_t listeners_receive(struct listeners *listeners, int line, void *request, size_t capacity);

/* `fd` goes along unless it is negative. */
bool listeners_send(int line, const void *packet, size_t bytes, int fd);

/* A listener keeps its network and that network's devices in being, so it must go with the process that made
 * it. Call this now and then for as long as it returns true. */
bool listeners_tend(struct listeners *listeners);

/* Whether the socket is to be seen in the network of a process. */
bool socket_is_seen_by(const struct socket_locator *locator, pid_t pid);

#endif
