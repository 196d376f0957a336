/* Notices the new TCP sockets among a process's descriptors. A new descriptor takes the lowest free number,
 * so a scan reads only a few, however many there are. */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_SOCKET_SCAN_H
#define JUDDER_RECORD_SOURCES_REQUESTS_SOCKET_SCAN_H

#include "base/map.h"
#include "base/memory.h"

struct scanned_descriptor {
    bool is_open;
    bool is_settled; /* it is a socket that needs no more attention */
    uint32_t inode;  /* of a socket, or 0 */
    int64_t changed_ns;
    int64_t due_ns; /* when to offer it next */
};

/* With the first field set, it is ready. */
struct socket_scan {
    pid_t tid;
    ARRAY(struct scanned_descriptor) all; /* by number */
    size_t next, next_file;
    bool has_doubt;
};

struct new_socket {
    int fd, family;
    uint32_t inode;
    int64_t seen_ns; /* first */
};

typedef ARRAY(struct new_socket) new_socket_array;

/* Adds the sockets that have lasted long enough to matter, and that are not settled. Returns when the next
 * of the others will have, or INT64_MAX. */
int64_t socket_scan_run(struct socket_scan *scan, int64_t now_ns, new_socket_array *found);

/* Unless it is settled, the socket is offered again once it is twice as old. */
void socket_scan_answer(struct socket_scan *scan, int fd, bool is_settled, int64_t now_ns);

/* The descriptor has probably been closed. */
void socket_scan_doubt(struct socket_scan *scan, int fd, int64_t now_ns);

/* Whether a scan is due even if the process has not run. */
bool socket_scan_has_news(const struct socket_scan *scan, int64_t now_ns);
void socket_scan_free(struct socket_scan *scan);

/* Whether the process has a socket whose inode is a key of the map. It reads every descriptor. */
bool process_has_socket(pid_t pid, const struct map *inodes);

#endif
