#include "import/core/output.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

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

/* Returns the kind of what is at the path. `*fd` holds its lock, and the caller closes it unless it is -1. */
static int claim_earlier(const struct output *output, int *fd)
{
    *fd = open(output->path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (*fd < 0)
        return errno == ENOENT ? EARLIER_NOTHING : cannot_write(output);
    return earlier_file_claim(*fd, output->path, output->test.passes ? &output->test : NULL);
}

static int open_draft(struct output *output, bool is_private)
{
    int earlier, rc = claim_earlier(output, &earlier);
    if (rc >= 0 && draft_open(&output->draft, output->path, is_private ? PRIVATE_MODE : DEFFILEMODE))
        rc = cannot_write(output);
    struct stat old;
    if (rc >= 0 && !is_private && earlier >= 0 && !fstat(earlier, &old))
        fchmod(output->draft.fd, old.st_mode & ACCESSPERMS);
    if (earlier >= 0)
        close(earlier);
    return rc;
}

static int duplicate(const struct output *output, int fd)
{
    fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return fd < 0 ? cannot_write(output) : fd;
}

int output_open(struct output *output, const char *path, bool is_private, struct export_test test)
{
    bool is_stdout = !strcmp(path, "-");
    *output = (struct output){.path = is_stdout ? "standard output" : path, .test = test};
    struct stat old;
    int fd;
    if (is_stdout)
        fd = duplicate(output, STDOUT_FILENO);
    else if (!stat(path, &old) && !S_ISREG(old.st_mode))
        fd = earlier_file_open_special(path);
    else if ((fd = open_draft(output, is_private)) >= 0)
        fd = duplicate(output, output->draft.fd);
    if (fd < 0)
        return output_close(output, fd);
    if (!(output->file = fdopen(fd, "w")))
        memory_run_out();
    return 0;
}

/* A recorder may have taken the name meanwhile. */
static int publish(struct output *output)
{
    int earlier, rc = claim_earlier(output, &earlier);
    if (rc == EARLIER_CAPTURE)
        rc = earlier_file_keep(earlier, output->draft.target);
    if (rc >= 0 && draft_publish(&output->draft))
        rc = cannot_write(output);
    if (earlier >= 0)
        close(earlier);
    return rc;
}

int output_close(struct output *output, int rc)
{
    if (rc >= 0 && (fflush(output->file) || ferror(output->file)))
        rc = cannot_write(output);
    if (output->file && fclose(output->file) && rc >= 0)
        rc = cannot_write(output);
    if (rc >= 0 && output->draft.target)
        rc = publish(output);
    draft_close(&output->draft);
    *output = (struct output){0};
    return MIN(rc, 0);
}
