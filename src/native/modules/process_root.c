#include "native/modules/process_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_HELD_ROOTS = 64 /* each costs two descriptors; later ones last only as long as their process */
};

struct root_identity {
    dev_t device;
    ino_t inode, mount_namespace;
};

struct process_root {
    struct root_identity identity;
    pid_t pid;
    int folder_fd;
    int namespace_fd; /* without it, the mounts below the root would go with the last process */
};

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(pid_t pid, const char *entry)
{
    struct proc_path path;
    if (pid)
        snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, entry);
    else
        snprintf(path.text, sizeof path.text, "/proc/thread-self/%s", entry);
    return path;
}

static bool identify(pid_t pid, struct root_identity *out)
{
    struct stat folder, mounts;
    if (stat(proc_path(pid, "root").text, &folder) || stat(proc_path(pid, "ns/mnt").text, &mounts))
        return false;
    *out = (struct root_identity){folder.st_dev, folder.st_ino, mounts.st_ino};
    return true;
}

static bool same_root(const struct root_identity *a, const struct root_identity *b)
{
    return a->device == b->device && a->inode == b->inode && a->mount_namespace == b->mount_namespace;
}

static int open_root_folder(pid_t pid)
{
    return open(proc_path(pid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool process_roots_find(process_roots *roots, pid_t pid, const struct process_root **root)
{
    struct root_identity theirs, ours;
    if (!identify(pid, &theirs) || !identify(0, &ours))
        return false;
    if (same_root(&theirs, &ours)) {
        *root = NULL;
        return true;
    }
    array_each (known, roots) {
        if (same_root(&(*known)->identity, &theirs) && ((*known)->folder_fd >= 0 || (*known)->pid == pid)) {
            *root = *known;
            return true;
        }
    }

    struct process_root *added = memory_zeroed(1, sizeof *added);
    *added = (struct process_root){.identity = theirs, .pid = pid, .folder_fd = -1, .namespace_fd = -1};
    if (roots->count < MAX_HELD_ROOTS) {
        added->folder_fd = open_root_folder(pid);
        added->namespace_fd = open(proc_path(pid, "ns/mnt").text, O_RDONLY | O_CLOEXEC);
    }
    array_push(roots, added);
    *root = added;
    return true;
}

void process_roots_free(process_roots *roots)
{
    array_each (root, roots) {
        if ((*root)->folder_fd >= 0)
            close((*root)->folder_fd);
        if ((*root)->namespace_fd >= 0)
            close((*root)->namespace_fd);
        free(*root);
    }
    array_free(roots);
}

static int resolve(const struct process_root *root, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (!root)
        return open(path, flags);

    int folder = root->folder_fd >= 0 ? root->folder_fd : open_root_folder(root->pid);
    if (folder < 0)
        return -1;
    /* Only openat2 keeps an absolute symbolic link inside the root. Old kernels and filters refuse it. */
    struct open_how how = {.flags = (uint64_t)flags, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (fd < 0 && errno != ENOENT)
        fd = openat(folder, path + strspn(path, "/"), flags);
    if (folder != root->folder_fd)
        close(folder);
    return fd;
}

bool process_root_stat(const struct process_root *root, const char *path, struct stat *out)
{
    if (!root)
        return !stat(path, out);
    int handle = resolve(root, path, 0);
    if (handle < 0)
        return false;
    bool has_status = !fstat(handle, out);
    close(handle);
    return has_status;
}

int process_root_open(const struct process_root *root, const char *path, int flags)
{
    /* Opening a FIFO blocks and opening a device has effects, so look before opening for real. */
    int handle = resolve(root, path, flags);
    if (handle < 0)
        return -errno;

    struct stat status;
    int result = -EINVAL;
    if (!fstat(handle, &status) && S_ISREG(status.st_mode)) {
        char again[64];
        snprintf(again, sizeof again, "/proc/thread-self/fd/%d", handle);
        result = open(again, O_RDONLY | O_CLOEXEC);
        if (result < 0)
            result = -errno;
    }
    close(handle);
    return result;
}
