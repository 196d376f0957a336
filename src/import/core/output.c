#include "formats/output.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

/* A launcher may start us with standard error closed, and warnings must not land in a file. */
static int above_standard_error(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return higher;
}

int temporary_file(void)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    char *path = string_format("%s/judder-XXXXXX", folder);
    int fd = above_standard_error(mkostemp(path, O_CLOEXEC));
    if (fd < 0)
        fd = fail(-errno, "cannot make a temporary file in %s: %s; set TMPDIR", folder, strerror(errno));
    else
        unlink(path);
    free(path);
    return fd;
}

static int cannot_write(const struct output *output)
{
    return fail(-EIO, "cannot write %s: %s", output->path, strerror(errno));
}

/* Where the file system allows it, the draft has no name yet, so that a killed process leaves nothing. */
static int open_draft(struct output *output)
{
    output->target = realpath(output->path, NULL);
    output->target = output->target ? output->target : string_copy(output->path);
    char *copy = string_copy(output->target);
    const char *folder = dirname(copy);
    output->draft = string_format("%s/.judder-%d-%lx", folder, getpid(), (unsigned long)(uintptr_t)output);
    int fd = access("/proc/self/fd", X_OK) ? -1 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    free(copy);
    return fd >= 0 ? fd : open(output->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

int output_open(struct output *output, const char *path)
{
    bool is_stdout = !strcmp(path, "-");
    *output = (struct output){.path = is_stdout ? "standard output" : path};
    struct stat old;
    bool exists = !is_stdout && !stat(path, &old);
    int fd = is_stdout                          ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
             : exists && !S_ISREG(old.st_mode)  ? open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY)
             : exists && access(path, W_OK) < 0 ? -1
                                                : open_draft(output);
    if ((fd = above_standard_error(fd)) < 0)
        return output_close(output, cannot_write(output));
    if (exists && output->draft)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    if (!(output->file = fdopen(fd, "w")))
        abort();
    return 0;
}

static bool name_draft(const struct output *output)
{
    struct stat draft;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(output->file));
    return !fstat(fileno(output->file), &draft) &&
           (draft.st_nlink || !linkat(AT_FDCWD, link, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW));
}

int output_close(struct output *output, int rc)
{
    if (rc >= 0 && (fflush(output->file) || ferror(output->file) || (output->draft && !name_draft(output))))
        rc = cannot_write(output);
    if (output->file && fclose(output->file) && rc >= 0)
        rc = cannot_write(output);
    if (rc >= 0 && output->draft && rename(output->draft, output->target))
        rc = cannot_write(output);
    if (rc < 0 && output->draft)
        unlink(output->draft);
    free(output->draft);
    free(output->target);
    *output = (struct output){0};
    return MIN(rc, 0);
}
