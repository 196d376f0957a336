#include "record/launch/witness.h"

#include "base/error.h"
#include "base/units.h"
#include "record/launch/environment.h"
#include "record/launch/witness_program/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel signals a group's members one by one, so our own copy may come a little after the witness's. */
#define SIGHTING_LIFE_NS (100 * MILLISECOND_NS)
#define PATIENCE_NS (5 * SECOND_NS)

enum {
    ANSWER_WAIT_MS = 20
};

struct sighting {
    uint32_t number, sender;
    int32_t code;
    int64_t time_ns;
    bool is_used;
};

static int spawn(pid_t *pid, const char *path, int line)
{
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, line, STDIN_FILENO);
    if (!error)
        error =
            posix_spawn(pid, path, &actions, &attributes, (char *[]){WITNESS_NAME, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

int witness_open(struct witness *witness)
{
    char *folder;
    int ends[2], rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    char *path = string_format("%s/" WITNESS_NAME, folder);
    int error = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? errno : 0;
    if (!error) {
        int line = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        error = line < 0 ? errno : spawn(&witness->pid, path, ends[1]);
        witness->line = MAX(line, 0);
        close(ends[0]);
        close(ends[1]);
    }
    rc = error ? fail(-error, "cannot start %s: %s", path, strerror(error)) : 0;
    free(path);
    free(folder);
    return rc;
}

void witness_listen(struct witness *witness, int timeout_ms)
{
    if (!witness->pid || poll(&(struct pollfd){.fd = witness->line, .events = POLLIN}, 1, timeout_ms) <= 0)
        return;
    for (struct signalfd_siginfo seen; recv(witness->line, &seen, sizeof seen, MSG_DONTWAIT) == sizeof seen;)
        if (seen.ssi_signo)
            array_push(&witness->sightings, (struct sighting){seen.ssi_signo, seen.ssi_pid, seen.ssi_code,
                                                              .time_ns = monotonic_ns()});
        else
            witness->unanswered--;
}

static bool has_changed(const struct witness *witness, int how)
{
    siginfo_t change = {0};
    return witness->pid && !waitid(P_PID, (id_t)witness->pid, &change, how | WNOHANG) && change.si_pid;
}

void witness_await(struct witness *witness, pid_t pid)
{
    if (witness->pid && send(witness->line, &pid, sizeof pid, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof pid)
        witness->unanswered++;
}

void witness_catch_up(struct witness *witness)
{
    witness_await(witness, 0);
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    while (witness->pid && witness->unanswered && monotonic_ns() < deadline_ns &&
           !has_changed(witness, WEXITED | WNOWAIT)) {
        if (has_changed(witness, WSTOPPED)) /* with the group, of which only we were continued */
            kill(witness->pid, SIGCONT);
        witness_listen(witness, ANSWER_WAIT_MS);
    }
}

static struct sighting *find(const struct witness *witness, const struct signalfd_siginfo *signal)
{
    array_each (sighting, &witness->sightings)
        if (sighting->number == signal->ssi_signo && sighting->sender == signal->ssi_pid &&
            sighting->code == signal->ssi_code && !(sighting->is_used && (int)sighting->number >= SIGRTMIN))
            return sighting;
    return NULL;
}

bool witness_saw(const struct witness *witness, const struct signalfd_siginfo *signal)
{
    return find(witness, signal);
}

/* Ordinary signals merge while they wait, so either of us may have got more of them than the other. */
bool witness_vouch(struct witness *witness, const struct signalfd_siginfo *signal)
{
    struct sighting *sighting = find(witness, signal);
    if (sighting)
        sighting->is_used = true;
    return sighting;
}

void witness_forget(struct witness *witness)
{
    size_t kept = 0;
    array_each (sighting, &witness->sightings)
        if (!sighting->is_used && monotonic_ns() - sighting->time_ns < SIGHTING_LIFE_NS)
            witness->sightings.items[kept++] = *sighting;
    witness->sightings.count = kept;
}

bool witness_was_stopped(const struct witness *witness)
{
    return has_changed(witness, WCONTINUED);
}

void witness_close(struct witness *witness)
{
    if (witness->pid) {
        kill(witness->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
    }
    if (witness->line)
        close(witness->line);
    array_free(&witness->sightings);
    *witness = (struct witness){0};
}
