#include "record/launch.h"

#include "base/error.h"
#include "base/units.h"
#include "sampling/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a program may take over its own shutdown, which is worth recording too. */
#define SHUTDOWN_GRACE_NS (2 * SECOND_NS)

/* `timeout` signals its child and then its whole group, which is one request and not two. */
#define SAME_REQUEST_NS (100 * MILLISECOND_NS)

#define TIMED_OUT_STATUS 124 /* of `timeout` */

/* SIGXFSZ and SIGPIPE are taken so that the write fails, with a reason, instead of killing the recorder. */
static int take_signals(struct launch *launch)
{
    sigset_t taken;
    sigemptyset(&taken);
    const int always[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGXFSZ, SIGPIPE};
    for (size_t i = 0; i < sizeof always / sizeof *always; i++)
        sigaddset(&taken, always[i]);
    if (launch->takes_saves)
        sigaddset(&taken, SIGUSR1);
    struct sigaction hangup;
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
        sigaddset(&taken, SIGHUP);
    /* A launcher that ignores SIGCHLD passes that on, and it would discard the program's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->callers_child_action);
    pthread_sigmask(SIG_BLOCK, &taken, &launch->callers_mask);
    return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void restore_signals(const struct launch *launch)
{
    sigaction(SIGCHLD, &launch->callers_child_action, NULL);
    pthread_sigmask(SIG_SETMASK, &launch->callers_mask, NULL);
}

static _Noreturn void run_child(const struct launch *launch, int line, const char *const *command,
                                char *const *environment, int inherited_fd)
{
    char go;
    close(launch->line);
    if (TEMP_FAILURE_RETRY(read(line, &go, 1)) == 1) {
        if (inherited_fd >= 0)
            fcntl(inherited_fd, F_SETFD, 0);
        restore_signals(launch);
        execvpe(command[0], (char *const *)command, environment);
        int error = errno;
        send(line, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(127);
}

int launch_open(struct launch *launch, const char *const *command, char *const *environment, int inherited_fd,
                pid_t tracer)
{
    *launch = (struct launch){
        .program = command[0], .line = -1, .takes_saves = launch->takes_saves, .is_open = true};
    /* Orphans become our children, which is how we know when the last descendant has gone. */
    prctl(PR_GET_CHILD_SUBREAPER, &launch->was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    launch->signal_fd = take_signals(launch);
    children_list(&launch->earlier_children);
    int ends[2];
    if (launch->signal_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(-errno, "cannot start %s: %s", launch->program, strerror(errno));
    launch->line = ends[0];
    launch->pid = fork();
    if (!launch->pid) {
        if (tracer)
            prctl(PR_SET_PTRACER, tracer);
        send(ends[1], "", 1, MSG_NOSIGNAL);
        run_child(launch, ends[1], command, environment, inherited_fd);
    }
    int rc = launch->pid < 0 ? fail(-errno, "cannot start %s: %s", launch->program, strerror(errno)) : 0;
    close(ends[1]);
    char ready;
    TEMP_FAILURE_RETRY(read(launch->line, &ready, 1));
    return rc;
}

int launch_follow_running(struct launch *launch, pid_t pid)
{
    *launch = (struct launch){
        .pid = pid, .line = -1, .takes_saves = launch->takes_saves, .is_open = true, .is_foreign = true};
    prctl(PR_GET_CHILD_SUBREAPER, &launch->was_subreaper);
    launch->signal_fd = take_signals(launch);
    return launch->signal_fd < 0 ? fail(-errno, "cannot follow process %d: %s", pid, strerror(errno)) : 0;
}

/* The search for a program also ends in EACCES when it is nowhere and one folder of PATH is closed to us. */
static bool is_missing_from_path(const char *program)
{
    const char *folder = strchr(program, '/') ? NULL : getenv("PATH");
    for (bool exists = false; folder && !exists; folder++) {
        size_t length = strcspn(folder, ":");
        char *path = string_format("%.*s%s%s", (int)length, folder, length ? "/" : "", program);
        exists = !access(path, F_OK);
        free(path);
        folder += length;
        if (!*folder)
            return !exists;
    }
    return false;
}

int launch_release(struct launch *launch)
{
    int error = 0;
    send(launch->line, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(launch->line, &error, sizeof error)) == sizeof error) {
        if (error == EACCES && is_missing_from_path(launch->program))
            error = ENOENT;
        return fail(-error, "cannot run %s: %s", launch->program, strerror(error));
    }
    close(launch->line);
    launch->line = -1;
    return 0;
}

static void request_stop(struct launch *launch, const struct signalfd_siginfo *signal)
{
    if (launch->is_foreign) {
        launch->are_all_gone = true;
        return;
    }
    if (launch->stop_signal == (int)signal->ssi_signo &&
        monotonic_ns() - launch->stop_requested_ns < SAME_REQUEST_NS)
        return;
    /* What the terminal sends reaches the program by itself. What is sent to its wrapper is meant for it. */
    if (signal->ssi_code != SI_KERNEL && !launch->has_exited && signal->ssi_pid != (uint32_t)launch->pid)
        kill(launch->pid, (int)signal->ssi_signo);
    launch->stop_signal = (int)signal->ssi_signo;
    if (!launch->stop_requests++)
        launch->stop_requested_ns = monotonic_ns();
}

void launch_check(struct launch *launch)
{
    for (struct signalfd_siginfo signal; read(launch->signal_fd, &signal, sizeof signal) == sizeof signal;)
        if (signal.ssi_signo == SIGUSR1)
            launch->wants_save = true;
        else if (signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGXFSZ && signal.ssi_signo != SIGPIPE)
            request_stop(launch, &signal);
    if (launch->is_foreign)
        return;
    pid_t pid;
    for (int status; (pid = children_reap(&launch->earlier_children, &status)) > 0;) {
        if (pid == launch->pid) {
            launch->has_exited = true;
            launch->was_killed = WIFSIGNALED(status);
            launch->exit_ns = monotonic_ns();
            launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
    launch->are_all_gone = pid < 0 && errno == ECHILD;
    if (!launch->has_exited && launch->stop_signal)
        launch->status = 128 + launch->stop_signal;
}

bool launch_is_over(const struct launch *launch)
{
    return launch->are_all_gone || (launch->is_foreign && !procfs_is_alive(launch->pid)) ||
           launch->stop_requests > 1 ||
           (launch->stop_requests && monotonic_ns() - launch->stop_requested_ns > SHUTDOWN_GRACE_NS);
}

int64_t launch_cut_off_ns(const struct launch *launch, int64_t end_ns, pid_t *wrapper)
{
    int64_t asked_ns = launch->stop_requests ? launch->stop_requested_ns : end_ns;
    if (launch->is_foreign)
        return procfs_is_alive(launch->pid) ? end_ns : 0;
    if (launch->was_killed)
        return MIN(asked_ns, launch->exit_ns);
    *wrapper = launch->has_exited ? launch->pid : 0;
    if (launch->has_exited &&
        (launch->status == TIMED_OUT_STATUS || (launch->status > 128 && launch->status <= 128 + SIGRTMAX)))
        return MIN(asked_ns, launch->exit_ns);
    return launch->are_all_gone ? 0 : asked_ns;
}

void launch_close(struct launch *launch)
{
    if (!launch->is_open)
        return;
    if (launch->line >= 0) {
        close(launch->line);
        if (launch->pid > 0)
            waitpid(launch->pid, NULL, 0);
    }
    if (launch->signal_fd >= 0) {
        for (struct signalfd_siginfo pending; read(launch->signal_fd, &pending, sizeof pending) > 0;)
            continue;
        close(launch->signal_fd);
    }
    restore_signals(launch);
    prctl(PR_SET_CHILD_SUBREAPER, launch->was_subreaper);
    array_free(&launch->earlier_children);
    launch->is_open = false;
}
