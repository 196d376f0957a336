/* Stands in the recorder's process group and reports the signals that it gets. witness.h tells why. */
#include "record/launch/witness_program/protocol.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LINE = STDIN_FILENO,
    LOOK_PERIOD_MS = 10,
};

static bool is_stopped(pid_t pid)
{
    char path[32], stat[64] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    const char *name_end = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    return name_end && name_end[1] && (name_end[2] == 'T' || name_end[2] == 't');
}

static void report(const struct signalfd_siginfo *signal)
{
    send(LINE, signal, sizeof *signal, MSG_NOSIGNAL);
}

int main(void)
{
    if (getsockopt(LINE, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)})) {
        fputs(WITNESS_NAME " is run by `judder record`.\n", stderr);
        return 2;
    }
    sigset_t all;
    sigfillset(&all);
    int signal_fd = signalfd(-1, &all, SFD_NONBLOCK); /* they are blocked from the start */
    pid_t recorder = getppid(), awaited = 0;
    while (signal_fd >= 0) {
        struct pollfd sources[] = {{.fd = LINE, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
        poll(sources, 2, awaited ? LOOK_PERIOD_MS : -1);
        if (sources[0].revents && read(LINE, &awaited, sizeof awaited) != sizeof awaited)
            return 0;
        for (struct signalfd_siginfo signal; read(signal_fd, &signal, sizeof signal) == sizeof signal;)
            report(&signal);
        if (sources[0].revents)
            report(&(struct signalfd_siginfo){0});
        if (awaited && !is_stopped(awaited) && getppid() == recorder)
            kill(recorder, SIGCONT);
    }
    return 1;
}
