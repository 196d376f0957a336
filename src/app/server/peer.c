#include "app/server/peer.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READINGS = 3, /* the kernel may skip a row while other sockets come and go */
    FIELDS_FROM_STATE_TO_USER = 4,
};

/* Returns the user of the row that holds `ends`, or -1. */
static long find_user(const char *table, const char *ends)
{
    FILE *rows = fopen(table, "re");
    long user = -1;
    for (char row[256]; rows && user < 0 && fgets(row, sizeof row, rows);) {
        const char *field = strstr(row, ends);
        field = field ? field + strlen(ends) : NULL;
        for (int i = 1; field && i < FIELDS_FROM_STATE_TO_USER; i++)
            field = strchr(field + 1, ' ');
        user = field ? strtol(field, NULL, 10) : -1;
    }
    if (rows)
        fclose(rows);
    return user;
}

/* TCP has no SO_PEERCRED. Only an established socket (state 01) counts: a closed one is listed as root's. */
bool peer_is_own_user(int fd)
{
    struct sockaddr_in own = {0}, peer = {0};
    if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) ||
        getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}))
        return false;
    char mapped[32], ends[128];
    snprintf(mapped, sizeof mapped, "%016X%08X", 0, htonl(0xffff));
    long user = -1;
    for (int i = 0; i < 2 * READINGS && user < 0; i++) {
        const char *prefix = i % 2 ? mapped : "";
        snprintf(ends, sizeof ends, ": %s%08X:%04X %s%08X:%04X 01", prefix, peer.sin_addr.s_addr,
                 ntohs(peer.sin_port), prefix, own.sin_addr.s_addr, ntohs(own.sin_port));
        user = find_user(i % 2 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp", ends);
    }
    return user == 0 || user == (long)geteuid();
}
