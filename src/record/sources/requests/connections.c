#include "record/sources/requests/connections.h"

#include "base/time_budget.h"
#include "os/cpu_time.h"
#include "record/sources/requests/dialogue.h"
#include "record/sources/requests/peer_names.h"
#include "record/sources/requests/socket_scan.h"

#include <netinet/in.h>
#include <unistd.h>

#define SHORTEST_REST_NS MILLISECOND_NS
#define BUSY_REST_NS (3 * MILLISECOND_NS)
#define LONGEST_REST_NS (32 * MILLISECOND_NS)
#define BURST_NS (10 * MILLISECOND_NS)
#define IN_USE_NS SECOND_NS
#define HEARING_NS (100 * MILLISECOND_NS) /* for a closed socket's last counters */
#define LATEST_CLOSING_NS SECOND_NS       /* on a busy machine, the kernel's worker tells them late */
#define LONGEST_HEARD_NS (60 * SECOND_NS)
#define MATCHING_NS (40 * MILLISECOND_NS) /* for the news of a peer's answer */

enum {
    LOOKING_DIVISOR = 66,
    LISTING_DIVISOR = 100,
    PRECISION_DIVISOR = 16, /* a wait, or a calm, gets this many looks each time that it doubles */
    IDLE_READINGS = 2,      /* at least, in each look, of connections that are not in use */
    MOST_CLOSINGS = 512,
};

struct served_process {
    pid_t pid;
    struct socket_scan scan;
    int64_t cpu_ns;
};

struct connection {
    struct tcp_socket socket;
    pid_t pid;
    int fd;
    struct dialogue dialogue;
    struct peer peer;  /* of an outgoing one, once it has been waited for */
    int64_t closed_ns; /* when it was found closed, or 0 */
};

struct connections {
    int diag, closings;
    int64_t tick_ns;
    ARRAY(struct served_process) processes;
    ARRAY(struct connection) all;
    struct map by_inode, by_cookie; /* their positions, plus 1 */
    size_t next_idle, in_use;
    int64_t active_ns; /* when a process last ran */
    int64_t heard_ns, hears_until_ns;
    bool hears;
    struct time_budget looking, listing;
    int64_t cpu_ns; /* of the thread, as far as a budget has been charged for it */
    int64_t gaps_ns, gap_count;
    struct peer_names names;
    struct peer_matching matching;
};

struct connections *connections_open(pid_t pid)
{
    int diag = tcp_diag_open(pid);
    if (diag < 0)
        return NULL;
    struct connections *connections = memory_zeroed(1, sizeof *connections);
    int64_t tick_ns = cpu_time_tick_ns();
    *connections = (struct connections){diag,
                                        tcp_diag_open_closings(pid),
                                        tick_ns,
                                        .looking = {BURST_NS, .share_divisor = LOOKING_DIVISOR},
                                        .listing = {BURST_NS, .share_divisor = LISTING_DIVISOR},
                                        .matching.slack_ns = MAX(tick_ns, BUSY_REST_NS)};
    return connections;
}

static struct served_process *process_of(const struct connections *connections, pid_t pid)
{
    array_each (process, &connections->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

void connections_add_process(struct connections *connections, pid_t pid)
{
    if (!process_of(connections, pid))
        array_push(&connections->processes,
                   (struct served_process){pid, .scan.tid = procfs_live_thread(pid)});
}

/* Charges all since the last call, so the cost of waking up counts too. */
static void charge(struct connections *connections, struct time_budget *budget)
{
    int64_t cpu_ns = cpu_time_of_caller();
    time_budget_spend(budget, monotonic_ns(), cpu_ns - connections->cpu_ns);
    connections->cpu_ns = cpu_ns;
}

static void take_reading(struct connections *connections, struct connection *connection,
                         const struct tcp_reading *reading)
{
    struct timing timing;
    if (!dialogue_take(&connection->dialogue, reading, &timing))
        return;
    struct exchange exchange = {timing.time, connection->pid, tcp_socket_cookie(&connection->socket),
                                .errors = timing.errors};
    if (!connection->dialogue.is_outgoing) {
        array_push(&connections->matching.requests, exchange);
        return;
    }
    exchange.peer = *connection->peer.address ? connection->peer
                                              : peer_names_recall(&connections->names, &connection->socket);
    array_push(&connections->matching.calls, exchange);
}

static void read_connection(struct connections *connections, struct connection *connection, int64_t now_ns)
{
    struct tcp_reading reading;
    if (tcp_diag_read(connections->diag, &connection->socket, &reading)) {
        take_reading(connections, connection, &reading);
        return;
    }
    connection->closed_ns = monotonic_ns();
    struct served_process *process = process_of(connections, connection->pid);
    if (process)
        socket_scan_doubt(&process->scan, connection->fd, now_ns);
}

static void index_connection(struct connections *connections, size_t position)
{
    const struct tcp_socket *socket = &connections->all.items[position].socket;
    map_put(&connections->by_inode, socket->inode, (uint32_t)position + 1);
    map_put(&connections->by_cookie, tcp_socket_cookie(socket), (uint32_t)position + 1);
}

static void remove_connection(struct connections *connections, size_t position)
{
    struct connection *connection = &connections->all.items[position];
    map_remove(&connections->by_inode, connection->socket.inode);
    map_remove(&connections->by_cookie, tcp_socket_cookie(&connection->socket));
    *connection = connections->all.items[--connections->all.count];
    if (position < connections->all.count)
        index_connection(connections, position);
}

/* A reply and the close after it often fall between two looks. Only the last counters tell that from a close
 * without a reply. */
static void hear_closings_from(struct connections *connections, int64_t now_ns)
{
    if (!connections->hears) {
        tcp_diag_hear_closings(connections->closings, connections->hears = true);
        connections->heard_ns = now_ns;
    }
    connections->hears_until_ns = now_ns + HEARING_NS;
}

static void take_closings(struct connections *connections, int64_t now_ns)
{
    if (!connections->hears)
        return;
    if (now_ns > connections->hears_until_ns)
        tcp_diag_hear_closings(connections->closings, connections->hears = false);
    struct tcp_reading reading;
    uint64_t cookie;
    for (size_t taken = 0; taken < MOST_CLOSINGS; taken++) {
        int64_t before_ns = monotonic_ns();
        if (!tcp_diag_next_closing(connections->closings, &cookie, &reading)) {
            connections->heard_ns = before_ns;
            return;
        }
        uint32_t number = map_get(&connections->by_cookie, cookie);
        if (!number)
            continue;
        struct connection *connection = &connections->all.items[number - 1];
        reading.taken = (struct interval){
            MAX(connections->heard_ns, connection->dialogue.latest.taken.start_ns), monotonic_ns()};
        take_reading(connections, connection, &reading);
        struct served_process *process = process_of(connections, connection->pid);
        if (process)
            socket_scan_doubt(&process->scan, connection->fd, now_ns);
        remove_connection(connections, number - 1);
    }
}

/* The kernel's lists of one look, by family. */
struct listing {
    bool is_made[2];
    tcp_socket_array sockets, listeners;
    struct map by_inode;
};

/* On a busy machine quick requests last a while too, so they must leave half of the burst for slow ones. */
static bool make_listing(struct connections *connections, struct listing *listing,
                         const struct new_socket *found, int64_t now_ns)
{
    int family = found->family;
    int64_t reserve_ns = now_ns - found->seen_ns < LEAST_REQUEST_NS ? BURST_NS / 2 * LISTING_DIVISOR : 0;
    bool *is_made = &listing->is_made[family == AF_INET6];
    if (*is_made || now_ns < time_budget_opens_ns(&connections->listing) + reserve_ns)
        return *is_made;
    hear_closings_from(connections, now_ns);
    charge(connections, &connections->looking);
    size_t first = listing->sockets.count;
    tcp_diag_list(connections->diag, family, true, &listing->sockets);
    for (size_t at = first; at < listing->sockets.count; at++) {
        map_put(&listing->by_inode, listing->sockets.items[at].inode, (uint32_t)at + 1);
        if (listing->sockets.items[at].is_listening)
            array_push(&listing->listeners, listing->sockets.items[at]);
    }
    charge(connections, &connections->listing);
    return *is_made = true;
}

static void add_connection(struct connections *connections, const struct listing *listing,
                           struct connection connection, int64_t now_ns)
{
    connection.dialogue = (struct dialogue){.is_outgoing = true, connections->tick_ns};
    array_each (listener, &listing->listeners)
        connection.dialogue.is_outgoing &= !tcp_socket_came_through(&connection.socket, listener);
    array_push(&connections->all, connection);
    index_connection(connections, connections->all.count - 1);
    read_connection(connections, array_last(&connections->all), now_ns);
}

static void take_socket(struct connections *connections, struct listing *listing,
                        struct served_process *process, const struct new_socket *found, int64_t now_ns)
{
    uint32_t number = map_get(&connections->by_inode, found->inode);
    if (number) { /* it was handed on, as to a child */
        connections->all.items[number - 1].pid = process->pid;
        connections->all.items[number - 1].fd = found->fd;
    } else if (!make_listing(connections, listing, found, now_ns)) {
        return;
    } else if ((number = map_get(&listing->by_inode, found->inode)) &&
               !listing->sockets.items[number - 1].is_listening) {
        add_connection(connections, listing,
                       (struct connection){listing->sockets.items[number - 1], process->pid, .fd = found->fd},
                       now_ns);
    }
    socket_scan_answer(&process->scan, found->fd, number, now_ns);
}

/* Returns when a new socket will have lasted long enough for a closer look. */
static int64_t look_at_processes(struct connections *connections, int64_t now_ns)
{
    int64_t due_ns = TIME_LIMIT_NS;
    struct listing listing = {0};
    new_socket_array found = {0};
    for (size_t at = connections->processes.count; at--;) {
        struct served_process *process = &connections->processes.items[at];
        int64_t cpu_ns = cpu_time_of_process(process->pid);
        if (cpu_ns < 0) {
            socket_scan_free(&process->scan);
            *process = connections->processes.items[--connections->processes.count];
            continue;
        }
        bool has_run = cpu_ns != process->cpu_ns;
        process->cpu_ns = cpu_ns;
        connections->active_ns = has_run ? now_ns : connections->active_ns;
        if (!has_run && !socket_scan_has_news(&process->scan, now_ns))
            continue;
        found.count = 0;
        int64_t its_due_ns = socket_scan_run(&process->scan, now_ns, &found);
        due_ns = MIN(due_ns, its_due_ns);
        array_each (socket, &found)
            take_socket(connections, &listing, process, socket, now_ns);
    }
    array_free(&found);
    array_free(&listing.sockets);
    array_free(&listing.listeners);
    map_free(&listing.by_inode);
    return due_ns;
}

static void prepare_for_answer(struct connections *connections, struct connection *connection, int64_t now_ns)
{
    hear_closings_from(connections, now_ns);
    if (!connection->dialogue.is_outgoing || *connection->peer.address)
        return;
    charge(connections, &connections->looking);
    connection->peer = peer_names_find(&connections->names, connections->diag, &connection->socket);
    connections->cpu_ns = cpu_time_of_caller(); /* that has a budget of its own */
}

/* Returns how soon an open exchange wants another look. */
static int64_t look_at_connection(struct connections *connections, struct connection *connection,
                                  bool has_turn, int64_t now_ns)
{
    const struct dialogue *dialogue = &connection->dialogue;
    int64_t unread_ns = now_ns - dialogue->latest.taken.end_ns,
            waited_ns = dialogue_waited_ns(dialogue, now_ns);
    bool has_run = connections->active_ns > dialogue->latest.taken.end_ns;
    bool is_in_use = now_ns - dialogue->moved_ns < IN_USE_NS;
    connections->in_use += is_in_use;
    if (is_in_use && connections->active_ns == now_ns && unread_ns > 0) {
        connections->gaps_ns += unread_ns;
        connections->gap_count++;
    }
    if (unread_ns > 0 &&
        (is_in_use || (has_turn && has_run) || (waited_ns && unread_ns > waited_ns / PRECISION_DIVISOR / 2)))
        read_connection(connections, connection, now_ns);
    waited_ns = dialogue_waited_ns(dialogue, now_ns);
    if (waited_ns < LEAST_REQUEST_NS / 2 || connection->closed_ns)
        return TIME_LIMIT_NS;
    if (waited_ns < LONGEST_HEARD_NS)
        prepare_for_answer(connections, connection, now_ns);
    return MAX(waited_ns / PRECISION_DIVISOR, SHORTEST_REST_NS);
}

static int64_t look_at_connections(struct connections *connections, int64_t now_ns)
{
    int64_t rest_ns = TIME_LIMIT_NS;
    size_t count = connections->all.count, idle_readings = IDLE_READINGS + connections->in_use / 2;
    connections->in_use = 0;
    size_t first_idle = count ? connections->next_idle % count : 0;
    connections->next_idle = first_idle + idle_readings;
    for (size_t at = count; at--;) {
        struct connection *connection = &connections->all.items[at];
        bool has_turn = (at + count - first_idle) % count < idle_readings;
        if (!connection->closed_ns) {
            int64_t its_rest_ns = look_at_connection(connections, connection, has_turn, now_ns);
            rest_ns = MIN(rest_ns, its_rest_ns);
        } else if (dialogue_waited_ns(&connection->dialogue, now_ns) && connections->hears &&
                   now_ns - connection->closed_ns < LATEST_CLOSING_NS) {
            hear_closings_from(connections, now_ns);
        } else {
            remove_connection(connections, at);
        }
    }
    return rest_ns;
}

int64_t connections_look(struct connections *connections, bool is_last, exchange_array *requests)
{
    int64_t now_ns = monotonic_ns();
    take_closings(connections, now_ns);
    int64_t due_ns = look_at_processes(connections, now_ns);
    int64_t rest_ns = look_at_connections(connections, now_ns);
    peer_matching_settle(&connections->matching, is_last ? INT64_MAX : now_ns - MATCHING_NS, requests);
    charge(connections, &connections->looking);
    /* Routine looks leave half of the burst for the ends of slow requests. */
    int64_t opens_ns = time_budget_opens_ns(&connections->looking),
            calm_ns = MAX((now_ns - connections->active_ns) / PRECISION_DIVISOR, BUSY_REST_NS);
    return MIN(MAX(MIN(now_ns + rest_ns, due_ns), opens_ns),
               MAX(now_ns + MIN(calm_ns, LONGEST_REST_NS), opens_ns + BURST_NS / 2 * LOOKING_DIVISOR));
}

int64_t connections_period_ns(const struct connections *connections)
{
    return connections->gap_count ? connections->gaps_ns / connections->gap_count : 0;
}

void connections_close(struct connections *connections)
{
    array_each (process, &connections->processes)
        socket_scan_free(&process->scan);
    array_free(&connections->processes);
    array_free(&connections->all);
    map_free(&connections->by_inode);
    map_free(&connections->by_cookie);
    peer_matching_free(&connections->matching);
    close(connections->diag);
    if (connections->closings >= 0)
        close(connections->closings);
    free(connections);
}
