#include "os/sockets.h"

#include "os/procfs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel prints each word of an address as it lies in memory. */
static struct socket_address parse_address(const char *text)
{
    struct socket_address address = {.host.s6_addr32[2] = htonl(0xffff)};
    size_t words = MIN(strcspn(text, ":") / 8, 4);
    for (size_t at = 4 - words; at < 4; at++, text += 8) {
        char word[9] = "";
        address.host.s6_addr32[at] = (uint32_t)strtoul(memcpy(word, text, 8), NULL, 16);
    }
    address.port = *text ? (uint16_t)strtoul(text + 1, NULL, 16) : 0;
    return address;
}

static void read_table(struct socket_tables *tables, pid_t tid, const char *file)
{
    int fd = procfs_open(tid, tid, file, O_RDONLY);
    if (fd < 0)
        return;
    FILE *table = memory_require(fdopen(fd, "r"));
    bool is_tcp = strstr(file, "tcp");
    for (char line[512], local[40], remote[40], state[4], inode[24]; fgets(line, sizeof line, table);)
        if (sscanf(line, "%*d: %39s %39s %3s %*s %*s %*s %*s %*s %23s", local, remote, state, inode) == 4)
            array_push(&tables->all,
                       (struct internet_socket){strtoull(inode, NULL, 10), parse_address(local),
                                                parse_address(remote), is_tcp,
                                                is_tcp && strtoul(state, NULL, 16) == TCP_LISTEN});
    fclose(table);
}

static void load_network(struct socket_tables *tables, pid_t tid)
{
    static const char *const files[] = {"net/tcp", "net/tcp6", "net/udp", "net/udp6"};
    uint64_t network = procfs_namespace(tid, "net");
    if (network == tables->network)
        return;
    tables->network = network;
    tables->all.count = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        read_table(tables, tid, files[i]);
}

static bool are_same(const struct socket_address *a, const struct socket_address *b)
{
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->host, &b->host);
}

static bool spell_host(const struct socket_address *address, char host[INET6_ADDRSTRLEN])
{
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&address->host);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address->host.s6_addr32[is_v4 ? 3 : 0], host, INET6_ADDRSTRLEN);
    return is_v4;
}

void socket_address_spell(const struct socket_address *address, char *into, size_t capacity)
{
    char host[INET6_ADDRSTRLEN];
    snprintf(into, capacity, spell_host(address, host) ? "%s:%u" : "[%s]:%u", host, address->port);
}

static struct socket_end end_of_internet(const struct socket_tables *tables,
                                         const struct internet_socket *own)
{
    struct socket_end end = {0};
    bool was_accepted = false;
    array_each (other, &tables->all) {
        if (other->is_tcp != own->is_tcp)
            continue;
        was_accepted |= other->is_listening && other->local.port == own->local.port;
        if (are_same(&other->local, &own->remote) && are_same(&other->remote, &own->local))
            end.peer_inode = other->inode;
    }
    char host[INET6_ADDRSTRLEN];
    spell_host(&own->remote, host);
    /* A client's own port is a different one each time, and means nothing. */
    if (!own->remote.port)
        snprintf(end.name, sizeof end.name, "%s port %u", own->is_tcp ? "TCP" : "UDP", own->local.port);
    else if (was_accepted)
        snprintf(end.name, sizeof end.name, "port %u, from %s", own->local.port, host);
    else
        socket_address_spell(&own->remote, end.name, sizeof end.name);
    return end;
}

static void take_unix_attribute(struct socket_end *end, const struct rtattr *attribute)
{
    const char *bytes = RTA_DATA(attribute);
    int length = (int)RTA_PAYLOAD(attribute);
    if (attribute->rta_type == UNIX_DIAG_PEER)
        end->peer_inode = *(const uint32_t *)RTA_DATA(attribute);
    else if (attribute->rta_type == UNIX_DIAG_NAME && length)
        snprintf(end->name, sizeof end->name, "%c%.*s", *bytes ?: '@', length - 1, bytes + 1);
}

/* No file under /proc tells a Unix socket's peer. Returns whether the kernel knows the socket. */
static bool ask_about_unix(uint64_t inode, struct socket_end *end)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                 {AF_UNIX, .udiag_ino = (uint32_t)inode, .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                  .udiag_cookie = {~0u, ~0u}}};
    union {
        struct nlmsghdr header;
        char bytes[1024];
    } reply;
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    ssize_t got =
        send(fd, &request, sizeof request, 0) < 0 ? -1 : recv(fd, &reply, sizeof reply, MSG_DONTWAIT);
    close(fd);
    ssize_t start = NLMSG_SPACE(sizeof(struct unix_diag_msg)), left = got - start;
    if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    for (struct rtattr *attribute = (void *)(reply.bytes + start); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left))
        take_unix_attribute(end, attribute);
    return true;
}

struct protocol {
    char name[16];
};

static struct protocol protocol_of(pid_t tid, int fd)
{
    char path[48];
    struct protocol protocol = {""};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    getxattr(path, "system.sockprotoname", protocol.name, sizeof protocol.name - 1);
    return protocol;
}

static bool is_unix(pid_t tid, int fd)
{
    return !strncmp(protocol_of(tid, fd).name, "UNIX", strlen("UNIX"));
}

int socket_tcp_family(pid_t tid, int fd)
{
    struct protocol protocol = protocol_of(tid, fd);
    return !strcmp(protocol.name, "TCP") ? AF_INET : !strcmp(protocol.name, "TCPv6") ? AF_INET6 : 0;
}

struct socket_end socket_find_end(struct socket_tables *tables, pid_t tid, int fd, uint64_t inode)
{
    struct socket_end end = {0}, peer = {0};
    if (is_unix(tid, fd)) {
        /* Only the server's end has a name. */
        if (!ask_about_unix(inode, &end) || !end.peer_inode)
            return end;
        size_t length = strlen(end.name);
        if (length)
            snprintf(end.name + length, sizeof end.name - length, ", from a client");
        else if (ask_about_unix(end.peer_inode, &peer))
            memcpy(end.name, peer.name, sizeof end.name);
        return end;
    }
    load_network(tables, tid);
    array_each (own, &tables->all)
        if (own->inode == inode)
            return end_of_internet(tables, own);
    return end;
}

void socket_tables_free(struct socket_tables *tables)
{
    array_free(&tables->all);
    tables->network = 0;
}
