/* Names the other end of a connection that the program made: its address, and its process if that is here. */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_PEER_NAMES_H
#define JUDDER_RECORD_SOURCES_REQUESTS_PEER_NAMES_H

#include "base/time_budget.h"
#include "os/tcp_diag.h"
#include "record/sources/requests/peers.h"

/* Zeroed, it is ready. */
struct peer_names {
    struct named_peer {
        struct peer is;
        int64_t found_ns;
    } recent[32];
    size_t count;
    struct time_budget budget;
};

/* For a connection that is still open. Finding the process takes a look at all others, so the answer for an
 * address is kept for a while, and may be left out. */
struct peer peer_names_find(struct peer_names *names, int diag, const struct tcp_socket *socket);

/* Without any new search. */
struct peer peer_names_recall(const struct peer_names *names, const struct tcp_socket *socket);

#endif
