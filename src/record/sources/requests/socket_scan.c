#include "record/sources/requests/socket_scan.h"

#include "base/units.h"
#include "os/procfs.h"
#include "os/sockets.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define LASTING_NS (2 * MILLISECOND_NS) /* most connections for one request are gone by then */
#define RESTLESS_NS (100 * MILLISECOND_NS)

enum {
    FREE_NUMBERS = 2, /* the lowest may have been used and freed again */
    MOST_NUMBERS = 1 << 20,
};

static void list_descriptors(pid_t tid, fd_array *fds)
{
    int fd = procfs_open(tid, tid, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            array_push(fds, (int)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
}

static bool read_link(pid_t tid, int fd, uint32_t *inode)
{
    static const char start[] = "socket:[";
    char link[PATH_MAX];
    bool is_open = procfs_descriptor_link(tid, fd, link, sizeof link);
    *inode = is_open && !strncmp(link, start, strlen(start))
                 ? (uint32_t)strtoul(link + strlen(start), NULL, 10)
                 : 0;
    return is_open;
}

static void read_descriptor(struct socket_scan *scan, size_t fd, int64_t now_ns)
{
    struct scanned_descriptor *known = &scan->all.items[fd];
    uint32_t inode;
    bool is_open = read_link(scan->tid, (int)fd, &inode);
    if (is_open != known->is_open || inode != known->inode)
        *known = (struct scanned_descriptor){is_open, false, inode, .changed_ns = now_ns,
                                             .due_ns = now_ns + LASTING_NS};
}

static void read_all(struct socket_scan *scan)
{
    fd_array fds = {0};
    list_descriptors(scan->tid, &fds);
    array_each (fd, &fds) {
        if (*fd >= MOST_NUMBERS)
            continue;
        array_extend(&scan->all, (size_t)*fd + 1);
        scan->all.items[*fd].is_open = read_link(scan->tid, *fd, &scan->all.items[*fd].inode);
    }
    array_free(&fds);
}

static void offer(struct socket_scan *scan, int fd, new_socket_array *found)
{
    struct scanned_descriptor *known = &scan->all.items[fd];
    int family = socket_tcp_family(scan->tid, fd);
    if (family)
        array_push(found, (struct new_socket){fd, family, known->inode, known->changed_ns});
    known->is_settled = !family;
}

static size_t next_open(const struct socket_scan *scan, size_t after, bool is_new_file)
{
    for (size_t step = 1; step <= scan->all.count; step++) {
        size_t fd = (after + step) % scan->all.count;
        const struct scanned_descriptor *known = &scan->all.items[fd];
        if (known->is_open && (!is_new_file || (known->changed_ns && !known->inode)))
            return fd;
    }
    return SIZE_MAX;
}

int64_t socket_scan_run(struct socket_scan *scan, int64_t now_ns, new_socket_array *found)
{
    int64_t due_ns = INT64_MAX;
    if (!scan->all.count)
        read_all(scan);
    scan->has_doubt = false;
    /* Any other may have been closed too, so each gets its turn. A file that was opened lately soon will be.
     */
    scan->next = next_open(scan, scan->next, false);
    scan->next_file = next_open(scan, scan->next_file, true);
    for (size_t fd = 0, free_numbers = 0; fd < scan->all.count || free_numbers < FREE_NUMBERS; fd++) {
        array_extend(&scan->all, fd + 1);
        struct scanned_descriptor *known = &scan->all.items[fd];
        if (fd == scan->next || fd == scan->next_file || now_ns - known->changed_ns < RESTLESS_NS ||
            (!known->is_open && free_numbers < FREE_NUMBERS))
            read_descriptor(scan, fd, now_ns);
        free_numbers += !known->is_open;
        if (known->inode && !known->is_settled && now_ns >= known->due_ns)
            offer(scan, (int)fd, found);
        else if (known->inode && !known->is_settled)
            due_ns = MIN(due_ns, known->due_ns);
    }
    return due_ns;
}

void socket_scan_answer(struct socket_scan *scan, int fd, bool is_settled, int64_t now_ns)
{
    struct scanned_descriptor *known = &scan->all.items[fd];
    known->is_settled = is_settled;
    known->due_ns = now_ns + (now_ns - known->changed_ns);
}

void socket_scan_doubt(struct socket_scan *scan, int fd, int64_t now_ns)
{
    if ((size_t)fd < scan->all.count) /* the pid may have been used again */
        scan->all.items[fd].changed_ns = now_ns;
    scan->has_doubt = true;
}

bool socket_scan_has_news(const struct socket_scan *scan, int64_t now_ns)
{
    array_each (known, &scan->all)
        if (known->inode && !known->is_settled &&
            (now_ns - known->changed_ns < RESTLESS_NS || now_ns >= known->due_ns))
            return true;
    return scan->has_doubt;
}

void socket_scan_free(struct socket_scan *scan)
{
    array_free(&scan->all);
}

bool process_has_socket(pid_t pid, const struct map *inodes)
{
    fd_array fds = {0};
    pid_t tid = procfs_live_thread(pid);
    list_descriptors(tid, &fds);
    bool has_one = false;
    for (size_t at = 0; at < fds.count && !has_one; at++) {
        uint32_t inode;
        has_one = read_link(tid, fds.items[at], &inode) && inode && map_get(inodes, inode);
    }
    array_free(&fds);
    return has_one;
}
