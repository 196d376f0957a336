#include "record/runtimes/jvm/java_attach.h"

#include "base/error.h"
#include "base/units.h"
#include "capture/codec/block.h"
#include "os/procfs.h"
#include "wire/java.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_NS (10 * SECOND_NS)
#define STARTING_NS (3 * SECOND_NS)

enum {
    RETRY_US = 2000
};

/* Returns the first piece of a file that holds `text`, and the one after it in `*next`. The caller frees
 * both. */
static char *piece_with(const char *path, int delimiter, const char *text, char **next)
{
    FILE *file = fopen(path, "re");
    char *piece = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (file && !is_found && getdelim(&piece, &capacity, delimiter, file) > 0)
        is_found = strstr(piece, text);
    for (capacity = 0; is_found && next && getdelim(next, &capacity, delimiter, file) == 1;)
        continue;
    if (file)
        fclose(file);
    if (!is_found)
        free(piece);
    return is_found ? piece : NULL;
}

static char *piece_in_proc(pid_t pid, const char *file, int delimiter, const char *text)
{
    char *path = string_format("/proc/%d/%s", pid, file), *piece = piece_with(path, delimiter, text, NULL);
    free(path);
    return piece;
}

static bool proc_mentions(pid_t pid, const char *file, int delimiter, const char *text)
{
    char *piece = piece_in_proc(pid, file, delimiter, text);
    free(piece);
    return piece != NULL;
}

bool java_is_loaded_in(pid_t pid)
{
    return proc_mentions(pid, "maps", '\n', "/libjvm.so");
}

int java_attach_check(pid_t pid)
{
    char path[32];
    struct stat owner = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    if (!stat(path, &owner) && owner.st_uid != geteuid())
        return fail(
            -EPERM,
            "process %d belongs to another user (%u), and a JVM takes an agent only from its own; run "
            "judder as that user",
            pid, owner.st_uid);
    for (int64_t limit_ns = monotonic_ns() + STARTING_NS; !java_is_loaded_in(pid); usleep(RETRY_US))
        if (monotonic_ns() > limit_ns ||
            !(proc_mentions(pid, "maps", '\n', "/libjli.so") || !strcmp(procfs_name(pid, pid).text, "java")))
            return fail(-EINVAL, "process %d (%s) is not a JVM; leave out --jvm, or name the java process",
                        pid, procfs_name(pid, pid).text);
    return 0;
}

/* Such a JVM would answer the signal with a thread dump on its output. The counters that `jstat` reads tell,
 * from wherever the option came. */
static bool refuses_attach(pid_t pid)
{
    static const char option[] = "-XX:+DisableAttachMechanism";
    char *line = piece_in_proc(pid, "maps", '\n', "/hsperfdata_"), *abilities = NULL;
    char *path = line ? string_format("/proc/%d/root%.*s", pid, (int)strcspn(strchr(line, '/'), "\n"),
                                      strchr(line, '/'))
                      : NULL;
    free(path ? piece_with(path, '\0', "sun.rt.jvmCapabilities", &abilities) : NULL);
    bool refuses = abilities ? *abilities == '0'
                             : proc_mentions(pid, "cmdline", '\0', option) ||
                                   proc_mentions(pid, "environ", '\0', option);
    free(abilities);
    free(path);
    free(line);
    return refuses;
}

/* SIGQUIT would kill a JVM that has yet to install its handler, or that runs with -Xrs and never does. */
static bool takes_quit_signal(pid_t pid)
{
    pid_array tids = {0};
    bool has_dispatcher = false;
    procfs_list_threads(pid, &tids);
    array_each (tid, &tids)
        has_dispatcher = has_dispatcher || !strcmp(procfs_name(pid, *tid).text, "Signal Dispatch");
    array_free(&tids);
    return has_dispatcher && procfs_status_number(pid, pid, "SigCgt", 16) >> (SIGQUIT - 1) & 1;
}

/* Returns -1 unless that very process listens. */
static int connect_to(pid_t pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/%d/root/tmp/.java_pid%d", pid,
             procfs_inner_tid(pid, pid));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval patience = {PATIENCE_NS / SECOND_NS, 0};
    struct ucred peer;
    if (fd < 0 ||
        (!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) &&
         !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) &&
         !connect(fd, (const struct sockaddr *)&address, sizeof address) &&
         !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) && peer.pid == pid))
        return fd;
    close(fd);
    return -1;
}

/* A JVM starts to listen when it gets SIGQUIT while this file exists. A second signal would make it dump its
 * threads, so recorders take turns by the file's lock. */
static int ask_to_listen(pid_t pid)
{
    char *path = string_format("/proc/%d/root/tmp/.attach_pid%d", pid, procfs_inner_tid(pid, pid));
    int trigger = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600), fd = -1;
    if (trigger < 0) {
        fd = fail(-errno, "no file can be made in its /tmp: %s", strerror(errno));
    } else {
        flock(trigger, LOCK_EX);
        if ((fd = connect_to(pid)) < 0)
            kill(pid, SIGQUIT);
        for (int64_t limit_ns = monotonic_ns() + PATIENCE_NS;
             fd < 0 && monotonic_ns() < limit_ns && procfs_is_alive(pid); fd = connect_to(pid))
            usleep(RETRY_US);
        unlink(path);
        close(trigger);
        fd = fd < 0 ? fail(-ETIMEDOUT, "it does not answer") : fd;
    }
    free(path);
    return fd;
}

static int open_line(pid_t pid)
{
    for (int64_t limit_ns = monotonic_ns() + STARTING_NS; monotonic_ns() < limit_ns; usleep(RETRY_US)) {
        char state = procfs_state(pid, pid);
        if (state == 'T' || !procfs_is_alive(pid))
            return fail(-ESRCH, state == 'T' ? "it is stopped" : "it has ended");
        int fd = connect_to(pid);
        if (fd >= 0)
            return fd;
        bool takes_signal = takes_quit_signal(pid);
        if (refuses_attach(pid))
            return fail(-EPERM,
                        "it runs with -XX:+DisableAttachMechanism; launch it with `judder record --jvm`");
        if (takes_signal)
            return ask_to_listen(pid);
    }
    return fail(-ENOTSUP,
                "it neither listens nor takes SIGQUIT, as under -Xrs once its socket in /tmp is deleted");
}

static int explain(enum java_outcome outcome)
{
    switch (outcome) {
    case JAVA_STARTED:
        return 0;
    case JAVA_NOT_READY:
        return fail(-EAGAIN, "it is not ready for the agent");
    case JAVA_NOT_HOTSPOT:
        return fail(-ENOTSUP, "the agent needs HotSpot");
    case JAVA_OLD_PROBE:
        return fail(-ENOTSUP, "a library in it has judder's probe of an older release; launch it instead");
    default:
        return fail(-EIO, "the agent cannot start in it (%d)", outcome);
    }
}

/* The answer is the listener's status and then the agent's, or else a message. */
static int request_load(pid_t pid, const char *path, const char *options)
{
    int fd = open_line(pid);
    if (fd < 0)
        return fd;
    const char *words[] = {"1", "load", path, "true", options};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        send(fd, words[i], strlen(words[i]) + 1, MSG_NOSIGNAL);
    char answer[1024] = "";
    ssize_t length = recv(fd, answer, sizeof answer - 1, MSG_WAITALL);
    close(fd);
    while (length > 0 && answer[length - 1] == '\n')
        answer[--length] = '\0';
    static const char success[] = "0\nreturn code: ";
    if (!strncmp(answer, success, strlen(success)))
        return explain((enum java_outcome)strtol(answer + strlen(success), NULL, 10));
    char *message = answer + strcspn(answer, "\n");
    for (char *at = message; (at = strchr(at, '\n'));)
        *at = ' ';
    return *message ? fail(strstr(message, "live phase") ? -EAGAIN : -EIO, "it says:%s", message)
                    : fail(-ETIMEDOUT, "it does not answer");
}

/* For a JVM in a container. Under the same name again, the loader finds the copy that it has. Returns that
 * name, or NULL. */
static char *copy_into_tmp(pid_t pid, const char *path, const struct stat *file)
{
    const int64_t identity[] = {(int64_t)file->st_ino, file->st_mtime, pid};
    char *inner = string_format("/tmp/%08x-" JAVA_AGENT_FILE, block_check(identity, sizeof identity));
    char *outer = string_format("/proc/%d/root%s", pid, inner);
    unlink(outer);
    int from = open(path, O_RDONLY | O_CLOEXEC),
        to = open(outer, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    bool is_copied = sendfile(to, from, NULL, (size_t)file->st_size) == file->st_size;
    close(from);
    close(to);
    free(outer);
    if (!is_copied)
        free(inner);
    return is_copied ? inner : NULL;
}

int java_attach_load(pid_t pid, const char *path, const char *options)
{
    char *as_seen = string_format("/proc/%d/root%s", pid, path), *copy = NULL;
    struct stat ours = {0}, theirs = {0};
    stat(path, &ours);
    stat(as_seen, &theirs);
    free(as_seen);
    if ((ours.st_ino != theirs.st_ino || ours.st_dev != theirs.st_dev) &&
        !(copy = copy_into_tmp(pid, path, &ours)))
        return fail(-EIO, "it cannot see %s, and no copy can be made in its /tmp", path);
    int rc;
    for (int64_t limit_ns = monotonic_ns() + STARTING_NS;
         (rc = request_load(pid, copy ? copy : path, options)) == -EAGAIN && monotonic_ns() < limit_ns;)
        usleep(10 * RETRY_US);
    if (copy) {
        char *outer = string_format("/proc/%d/root%s", pid, copy);
        unlink(outer);
        free(outer);
    }
    free(copy);
    return rc;
}
