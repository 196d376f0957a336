#include "import/symbols/late_symbols.h"

#include "base/error.h"
#include "import/core/output.h"
#include "import/symbols/symbol_sources.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    COPY_BYTES = 64 << 10
};

/* The shared lock fails while there is a recorder, and keeps the next one away. */
static int open_input(const char *path, bool is_replaced, struct capture **capture)
{
    int fd = above_standard_error(
        open(path, (is_replaced ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (fd < 0)
        return fail(-EIO, "cannot %s %s: %s", is_replaced && errno != ENOENT ? "change" : "open", path,
                    strerror(errno));
    struct stat file;
    int rc;
    if (fstat(fd, &file) || !S_ISREG(file.st_mode))
        rc = fail(-EINVAL, "%s is not a plain file", path);
    else if ((flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK) || !is_file_at(fd, path))
        rc = fail(-EBUSY, "%s is still being recorded; try again when the recording has ended", path);
    else if ((rc = capture_open_fd(capture, fd, path)) == -EINVAL)
        rc = fail(rc, "%s is not a judder capture; only those take symbols, and not compressed ones", path);
    close(fd);
    return rc;
}

static int copy_part(const struct capture *capture, uint64_t start, uint64_t end, FILE *to)
{
    char bytes[COPY_BYTES];
    for (ssize_t got; start < end; start += (size_t)got) {
        got = TEMP_FAILURE_RETRY(pread(capture->fd, bytes, MIN(end - start, sizeof bytes), (off_t)start));
        if (got <= 0)
            return fail(-EIO, "cannot read %s: %s", capture->path, got ? strerror(errno) : "it has shrunk");
        fwrite(bytes, 1, (size_t)got, to);
    }
    return 0;
}

/* Every byte stays. The new blocks go before the end block, or before a last one that was cut short. */
static int write_capture(const struct capture *capture, const byte_array *blocks, FILE *to)
{
    uint64_t middle = capture->end_offset ? capture->end_offset : capture->next_offset;
    int rc = copy_part(capture, 0, middle, to);
    if (blocks->count)
        fwrite(blocks->items, 1, blocks->count, to);
    return rc < 0 ? rc : copy_part(capture, middle, capture->file_bytes, to);
}

static int write_elsewhere(const struct capture *capture, const byte_array *blocks, const char *path)
{
    struct output output;
    int rc = output_open(&output, path, true, (struct export_test){0});
    if (rc < 0)
        return rc;
    return output_close(&output, isatty(fileno(output.file))
                                     ? fail(-EINVAL, "%s is a terminal; give -o a file name", output.path)
                                     : write_capture(capture, blocks, output.file));
}

static int cannot_replace(const struct capture *capture)
{
    return fail(-EIO, "cannot replace %s: %s", capture->path, strerror(errno));
}

static int fill_draft(const struct capture *capture, const byte_array *blocks, const struct draft *draft)
{
    struct stat old;
    int fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0)
        return cannot_replace(capture);
    FILE *to = memory_require(fdopen(fd, "w"));
    int rc = write_capture(capture, blocks, to);
    if (rc >= 0 && (fflush(to) || ferror(to) || fsync(fd) || fstat(capture->fd, &old)))
        rc = cannot_replace(capture);
    /* With another group the same mode would let others in, so then the file stays private. */
    if (rc >= 0 && !fchown(fd, old.st_uid, old.st_gid))
        fchmod(fd, old.st_mode & ACCESSPERMS);
    fclose(to);
    return rc < 0 || (is_file_at(capture->fd, capture->path) && (uint64_t)old.st_size == capture->file_bytes)
               ? rc
               : fail(-EBUSY, "%s is still being written; try again when it is whole", capture->path);
}

/* NAME.old is left alone: it is an earlier recording, and this one loses nothing. */
static int replace(const struct capture *capture, const byte_array *blocks)
{
    struct draft draft;
    int rc = draft_open(&draft, capture->path, PRIVATE_MODE) ? cannot_replace(capture)
                                                             : fill_draft(capture, blocks, &draft);
    if (rc >= 0 && draft_publish(&draft))
        rc = cannot_replace(capture);
    draft_close(&draft);
    return rc;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int late_symbols_apply(const char *path, const char *output, const struct debug_options *options,
                       stripped_modules *modules)
{
    bool is_replaced = !output || is_same_file(path, output);
    struct capture *capture = NULL;
    byte_array blocks = {0};
    int rc = debug_options_check(options);
    rc = rc < 0 ? rc : open_input(path, is_replaced, &capture);
    if (rc >= 0) {
        *modules = stripped_modules_list(capture);
        rc = symbol_sources_name(capture, modules, options, &blocks);
    }
    if (rc >= 0 && !is_replaced)
        rc = write_elsewhere(capture, &blocks, output);
    else if (rc >= 0 && blocks.count)
        rc = replace(capture, &blocks);
    array_free(&blocks);
    capture_close(capture);
    return rc;
}
