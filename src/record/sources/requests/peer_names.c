#include "record/sources/requests/peer_names.h"

#include "base/units.h"
#include "os/cpu_time.h"
#include "os/sockets.h"
#include "record/sources/waits/descriptors.h"

#define FRESH_NS (10 * SECOND_NS)
#define BURST_NS (50 * MILLISECOND_NS)

enum {
    SHARE_DIVISOR = 500
};

static struct peer peer_at(const struct tcp_socket *socket)
{
    struct socket_address address = {.host.s6_addr32 = {0, 0, htonl(0xffff), socket->id.idiag_dst[0]},
                                     .port = ntohs(socket->id.idiag_dport)};
    if (socket->family == AF_INET6)
        memcpy(&address.host, socket->id.idiag_dst, sizeof address.host);
    struct peer peer = {0};
    socket_address_spell(&address, peer.address, sizeof peer.address);
    return peer;
}

static const struct named_peer *find_fresh(const struct peer_names *names, const struct peer *peer)
{
    int64_t now_ns = monotonic_ns();
    for (size_t at = 0; at < MIN(names->count, COUNT_OF(names->recent)); at++)
        if (!strcmp(names->recent[at].is.address, peer->address) &&
            now_ns - names->recent[at].found_ns < FRESH_NS)
            return &names->recent[at];
    return NULL;
}

struct peer peer_names_recall(const struct peer_names *names, const struct tcp_socket *socket)
{
    struct peer peer = peer_at(socket);
    const struct named_peer *known = find_fresh(names, &peer);
    return known ? known->is : peer;
}

struct peer peer_names_find(struct peer_names *names, int diag, const struct tcp_socket *socket)
{
    struct peer peer = peer_names_recall(names, socket);
    int64_t now_ns = monotonic_ns();
    names->budget = (struct time_budget){BURST_NS, SHARE_DIVISOR, names->budget.repaid_ns};
    if (find_fresh(names, &peer) || now_ns < time_budget_opens_ns(&names->budget))
        return peer;
    uint32_t inode = tcp_diag_other_end(diag, socket);
    if (!inode)
        return peer;
    int64_t cpu_ns = cpu_time_of_caller();
    peer.pid = descriptors_holder_of_socket(inode);
    peer.name = peer.pid ? procfs_name(peer.pid, peer.pid) : peer.name;
    time_budget_spend(&names->budget, now_ns, cpu_time_of_caller() - cpu_ns);
    names->recent[names->count++ % COUNT_OF(names->recent)] = (struct named_peer){peer, now_ns};
    return peer;
}
