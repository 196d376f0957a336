#include "symbols/mapped_file.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum likeness {
    OTHER_FILE,
    CANNOT_TELL,
    SAME_FILE
};

char *mapped_file_path(const struct mapping *mapping)
{
    static const char mark[] = " (deleted)";
    char *path = string_copy(mapping->path);
    size_t length = strlen(path), mark_length = sizeof mark - 1;
    if (length > mark_length && !strcmp(path + length - mark_length, mark))
        path[length - mark_length] = '\0';
    return path;
}

static enum likeness compare_identity(int fd, const struct mapping *mapping)
{
    struct stat file;
    struct statfs file_system;
    if (fstat(fd, &file) || fstatfs(fd, &file_system))
        return OTHER_FILE;
    if (!mapping->inode)
        return CANNOT_TELL;
    if (file.st_ino == mapping->inode && file.st_dev == makedev(mapping->device_major, mapping->device_minor))
        return SAME_FILE;

    switch ((uint32_t)file_system.f_type) {
    case OVERLAYFS_SUPER_MAGIC:
        /* A mapping may name the file in the layer below. stat() then differs in the device, in the high
         * bits of the inode under `xino`, and in the whole inode once the file has been copied up. */
        return (uint32_t)file.st_ino == (uint32_t)mapping->inode ? SAME_FILE : CANNOT_TELL;
    case BTRFS_SUPER_MAGIC: /* stat() gives each subvolume a device of its own */
        return file.st_ino == mapping->inode ? SAME_FILE : OTHER_FILE;
    default:
        return OTHER_FILE;
    }
}

int mapped_file_open(pid_t pid, const struct process_root *root, const struct mapping *mapping)
{
    char *path = mapped_file_path(mapping);
    char *program = string_format("/proc/%d/exe", pid);
    char *by_address = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
                                     mapping->start + mapping->length);
    const struct {
        const struct process_root *root;
        const char *path;
        bool needs_proof;
    } ways[] = {
        {root, path, strcmp(path, mapping->path) != 0},
        {NULL, by_address, false}, /* needs privileges */
        {NULL, program, true},
        {NULL, path, true}, /* /proc/PID/maps spells a chrooted process's paths from our root */
    };

    int best = -1;
    enum likeness best_likeness = OTHER_FILE;
    for (size_t i = 0; i < COUNT_OF(ways) && best_likeness != SAME_FILE; i++) {
        int fd = process_root_open(ways[i].root, ways[i].path, 0);
        if (fd < 0)
            continue;
        enum likeness likeness = compare_identity(fd, mapping);
        if (likeness <= best_likeness || (ways[i].needs_proof && likeness != SAME_FILE)) {
            close(fd);
            continue;
        }
        if (best >= 0)
            close(best);
        best = fd;
        best_likeness = likeness;
    }
    free(by_address);
    free(program);
    free(path);
    return best;
}
