#include "record/launch/launch.h"

#include "base/error.h"
#include "base/units.h"
#include "os/procfs.h"
#include "record/launch/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the descendants of a program that has exited may take over their shutdown, which is worth
 * recording too. The longer time is for those that got the signal and handle it. */
#define GRACE_NS (2 * SECOND_NS)
#define LONGEST_GRACE_NS (10 * SECOND_NS)

/* `timeout` signals its child and then its whole group, which is one request and not two. */
#define SAME_REQUEST_NS (100 * MILLISECOND_NS)

#define IDLE_REST_NS (100 * MILLISECOND_NS)

#define TIMED_OUT_STATUS 124 /* of `timeout` */

static _Noreturn void run_child(const struct launch *launch, int line, const char *const *command,
                                char *const *environment, int inherited_fd)
{
    char go;
    close(launch->line);
    if (TEMP_FAILURE_RETRY(read(line, &go, 1)) == 1) {
        if (inherited_fd >= 0)
            fcntl(inherited_fd, F_SETFD, 0);
        signals_restore(&launch->signals);
        execvpe(command[0], (char *const *)command, environment);
        int error = errno;
        send(line, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(127);
}

int launch_open(struct launch *launch, const char *const *command, char *const *environment, int inherited_fd,
                pid_t tracer)
{
    *launch =
        (struct launch){launch->is_wrapper, launch->takes_saves, command[0], .line = -1, .is_open = true};
    /* Orphans become our children, which is how we know when the last descendant has gone. */
    prctl(PR_GET_CHILD_SUBREAPER, &launch->was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int rc = signals_open(&launch->signals, launch->is_wrapper, launch->takes_saves);
    children_list(&launch->earlier_children);
    int ends[2];
    if (rc || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(-errno, "cannot start %s: %s", launch->program, strerror(errno));
    launch->line = ends[0];
    launch->pid = fork();
    if (!launch->pid) {
        if (tracer)
            prctl(PR_SET_PTRACER, tracer);
        send(ends[1], "", 1, MSG_NOSIGNAL);
        run_child(launch, ends[1], command, environment, inherited_fd);
    }
    rc = launch->pid < 0 ? fail(-errno, "cannot start %s: %s", launch->program, strerror(errno)) : 0;
    close(ends[1]);
    char ready;
    TEMP_FAILURE_RETRY(read(launch->line, &ready, 1));
    launch->job.looked_ns = monotonic_ns();
    return rc < 0 ? rc : witness_open(&launch->signals.witness);
}

int launch_follow_running(struct launch *launch, pid_t pid)
{
    *launch = (struct launch){
        .pid = pid, .line = -1, .takes_saves = launch->takes_saves, .is_open = true, .is_foreign = true};
    prctl(PR_GET_CHILD_SUBREAPER, &launch->was_subreaper);
    return signals_open(&launch->signals, false, launch->takes_saves)
               ? fail(-errno, "cannot follow process %d: %s", pid, strerror(errno))
               : 0;
}

int launch_take_over(struct launch *launch, pid_t pid)
{
    *launch = (struct launch){
        .is_wrapper = true, .pid = pid, .line = -1, .is_open = true, .job.looked_ns = monotonic_ns()};
    if (signals_open(&launch->signals, true, false))
        return fail(-errno, "cannot follow process %d: %s", pid, strerror(errno));
    witness_open(&launch->signals.witness); /* signals can be passed on without it */
    return 0;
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
    if (launch->is_wrapper)
        stand_in_prepare(launch->pid);
    return 0;
}

static pid_t live_program(const struct launch *launch)
{
    return launch->has_exited ? 0 : launch->pid;
}

/* To a program that runs, a hangup may mean to reload. */
static bool asks_to_end(const struct launch *launch, int number)
{
    if (number == SIGHUP)
        return !launch->signals.ignores_hangup && (launch->is_foreign || launch->has_exited);
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

static void take_request(struct launch *launch, const struct taken_signal *signal)
{
    int64_t now_ns = monotonic_ns();
    if (launch->request.is.ssi_signo == signal->is.ssi_signo && now_ns - launch->request_ns < SAME_REQUEST_NS)
        return;
    launch->are_all_gone |= launch->is_foreign;
    if (launch->has_exited)
        launch->leave_ns = launch->leave_ns ? now_ns : now_ns + GRACE_NS;
    launch->request = *signal;
    launch->request.was_for_group &= launch->leave_ns != now_ns; /* a second request gets no more grace */
    launch->request_ns = now_ns;
}

static void take_exit(struct launch *launch, int status)
{
    launch->has_exited = true;
    stand_in_prepare(0);
    launch->exit_ns = monotonic_ns();
    launch->deadly_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (launch->request_ns || launch->deadly_signal == SIGHUP)
        launch->leave_ns = launch->exit_ns + GRACE_NS;
    witness_close(&launch->signals.witness);
}

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * SECOND_NS + time.tv_usec * MICROSECOND_NS;
}

static void reap(struct launch *launch)
{
    pid_t pid;
    struct rusage usage;
    for (int status; (pid = children_reap(&launch->earlier_children, &status, &usage)) > 0;) {
        if (pid == launch->signals.witness.pid) {
            launch->signals.witness.pid = 0;
            continue;
        }
        launch->reaped_cpu_ns += ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
        if (pid == live_program(launch))
            take_exit(launch, status);
    }
    launch->are_all_gone = pid < 0 && errno == ECHILD;
}

/* A launcher's script dies of Ctrl-C at once, while the game that it started is still saving. */
static void extend_grace(struct launch *launch)
{
    int64_t now_ns = monotonic_ns();
    if (launch->leave_ns && now_ns >= launch->leave_ns && launch->request.was_for_group &&
        now_ns < MAX(launch->request_ns, launch->exit_ns) + LONGEST_GRACE_NS &&
        children_handle(&launch->earlier_children, (int)launch->request.is.ssi_signo))
        launch->leave_ns = now_ns + GRACE_NS;
}

void launch_check(struct launch *launch)
{
    bool has_child_news = false;
    signals_take(&launch->signals);
    array_each (signal, &launch->signals.taken) {
        int number = (int)signal->is.ssi_signo;
        has_child_news |= number == SIGCHLD;
        launch->wants_save |= number == SIGUSR1 && launch->takes_saves;
        if (asks_to_end(launch, number))
            take_request(launch, signal);
        if (number != SIGUSR1 && !launch->is_foreign && !launch->has_exited)
            signals_pass_on(&launch->signals, signal, launch->pid);
    }
    if (launch->is_foreign)
        return;
    job_control_look(&launch->job, &launch->signals, live_program(launch));
    /* Among earlier children, it takes a search of all processes. */
    if (has_child_news || !launch->earlier_children.count)
        reap(launch);
    extend_grace(launch);
}

bool launch_should_stop(const struct launch *launch)
{
    return launch->is_wrapper && job_control_is_due(&launch->job, &launch->signals, live_program(launch));
}

void launch_follow_stop(struct launch *launch)
{
    launch_check(launch);
    if (launch_should_stop(launch))
        job_control_follow(&launch->job, &launch->signals, live_program(launch));
}

void launch_sleep(const struct launch *launch, int64_t rest_ns, int wake_fd)
{
    struct pollfd fds[] = {{.fd = launch->signals.fd, .events = POLLIN}, {.fd = wake_fd, .events = POLLIN}};
    if (ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = MAX(rest_ns, 0)}, NULL) > 0 && fds[1].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
}

void launch_stand_by(struct launch *launch)
{
    launch_sleep(launch, IDLE_REST_NS, -1);
    launch_follow_stop(launch);
    launch->job.stops.count = 0;
}

bool launch_is_over(const struct launch *launch)
{
    return launch->are_all_gone || (launch->is_foreign && !procfs_is_alive(launch->pid)) ||
           (launch->leave_ns && launch->job.looked_ns >= launch->leave_ns);
}

int64_t launch_cut_off_ns(const struct launch *launch, int64_t end_ns, pid_t *wrapper)
{
    int64_t asked_ns = launch->request_ns ? launch->request_ns : end_ns;
    if (launch->is_foreign)
        return procfs_is_alive(launch->pid) ? end_ns : 0;
    if (launch->deadly_signal)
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
    stand_in_prepare(0);
    signals_close(&launch->signals);
    array_free(&launch->job.stops);
    prctl(PR_SET_CHILD_SUBREAPER, launch->was_subreaper);
    array_free(&launch->earlier_children);
    launch->is_open = false;
}
