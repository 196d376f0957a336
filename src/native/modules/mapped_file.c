#include "native/modules/mapped_file.h"

#include "native/modules/file_time.h"
#include "wire/module_header.h"

#include <dirent.h>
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

int64_t mapped_file_written_ns(const struct stat *file)
{
    /* A copy may keep the original's time of modification. Deleting a file sets the other time. */
    return file_time_ns(file->st_nlink ? file->st_ctim : file->st_mtim);
}

/* Files are overwritten in place, and the number of a deleted one goes to the next that is made. */
static bool is_another_build(int fd, const struct stat *file, const struct mapping *mapping)
{
    char header[WIRE_HEADER_BYTES] = {0};
    return (mapping->time_ns && mapped_file_written_ns(file) > mapping->time_ns) ||
           (mapping->header_hash &&
            (pread(fd, header, sizeof header, 0) < 0 || wire_header_hash(header) != mapping->header_hash));
}

static enum likeness compare_identity(int fd, const struct mapping *mapping)
{
    struct stat file;
    struct statfs file_system;
    if (fstat(fd, &file) || fstatfs(fd, &file_system) || is_another_build(fd, &file, mapping))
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

/* Whoever loads from a memfd often keeps it open. */
static int open_by_descriptor(pid_t task, const struct mapping *mapping)
{
    char *path = string_format("/proc/%d/fd", task);
    DIR *folder = opendir(path);
    int fd = -1;
    for (const struct dirent *entry; folder && fd < 0 && (entry = readdir(folder));) {
        /* Compare the link first: a look at each file itself could hang on a dead server. */
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0 ||
            strcmp(target, mapping->path) != 0)
            continue;
        char *link = string_format("%s/%s", path, entry->d_name);
        fd = process_root_open(NULL, link, 0);
        free(link);
        if (fd >= 0 && compare_identity(fd, mapping) != SAME_FILE) {
            close(fd);
            fd = -1;
        }
    }
    if (folder)
        closedir(folder);
    free(path);
    return MAX(fd, -1);
}

int mapped_file_open(pid_t task, const struct process_root *root, const struct mapping *mapping)
{
    char *path = mapping_file_path(mapping);
    char *program = string_format("/proc/%d/exe", task);
    char *by_address = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, task, mapping->start,
                                     mapping->start + mapping->length);
    const struct {
        const struct process_root *root;
        const char *path;
        bool needs_proof;
    } ways[] = {
        {root, path, mapping_is_deleted(mapping)},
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
    return best < 0 && mapping_is_deleted(mapping) ? open_by_descriptor(task, mapping) : best;
}
