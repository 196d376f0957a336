/* The program's end of a socket of wire/socket.h.
 *
 * The calls go through syscall(), so none is a cancellation point, and no sanitizer needs to have started.
 * All of this may change errno. */
#ifndef JUDDER_TARGET_PROBE_HOST_SOCKET_H
#define JUDDER_TARGET_PROBE_HOST_SOCKET_H

#include "wire/socket.h"

/* Returns a connection, or -1. It does not try under a seccomp filter that might kill for it. */
int judder_socket_connect(const struct socket_locator *locator);

/* Returns the descriptor that the host answers with, or -1. */
int judder_socket_ask(int line, const struct socket_locator *locator);

/* Lets the host listen in the calling thread's network too, for as long as this process lives. */
void judder_socket_invite(int line, const struct socket_locator *locator);

#endif
