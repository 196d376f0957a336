/* The abstract Unix sockets through which a launched program reaches the recorder and the function watcher.
 *
 * Such a socket needs no inherited descriptor and no file, and goes with its process. It is seen in every
 * namespace but another network's. So a process that makes a new network connects first, then listens there
 * under the same name, and sends that listener along with its secret.
 *
 * Every packet starts with the sender's secret. Both sides come from one installation, or do not meet. */
#ifndef JUDDER_WIRE_SOCKET_H
#define JUDDER_WIRE_SOCKET_H

#include <stdint.h>

enum {
    SOCKET_NAME_BYTES = 32,
    SOCKET_FILTER_DIGITS = 4,
};

/* Anyone can connect to an abstract socket, and take its name once it is free. So each side has a secret.
 * As text, these are hexadecimal numbers with a colon between them, and the last has SOCKET_FILTER_DIGITS. */
struct socket_locator {
    uint64_t name, programs_secret, hosts_secret;
    uint64_t seccomp_filters; /* a process that has no more than these is known to survive the calls */
};

/* Nothing here uses the C library. */

/* Fills a sun_path's first SOCKET_NAME_BYTES. */
static inline void socket_name(char *path, uint64_t name)
{
    const char start[] = "\0judder-socket--";
    for (unsigned i = 0; i < SOCKET_NAME_BYTES / 2; i++) {
        path[i] = start[i];
        path[SOCKET_NAME_BYTES - 1 - i] = "0123456789abcdef"[name >> 4 * i & 15];
    }
}

/* Moves past a number in lower case, and past the colon that may follow. */
static inline uint64_t locator_take_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        number = number * base + (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text == ':';
    return number;
}

/* Reads what follows the first '@' of a variable's value. Without one, all is 0. */
static inline struct socket_locator socket_locator_in(const char *text)
{
    while (*text && *text++ != '@')
        continue;
    struct socket_locator locator;
    locator.name = locator_take_number(&text, 16);
    locator.programs_secret = locator_take_number(&text, 16);
    locator.hosts_secret = locator_take_number(&text, 16);
    locator.seccomp_filters = locator_take_number(&text, 16);
    return locator;
}

#endif
