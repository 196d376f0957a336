/* The watcher: a process apart from the recorder, so that it can disarm the program however the recorder
 * ends. */
#include "base/units.h"
#include "record/sources/function_watch/watcher/askers.h"
#include "record/sources/function_watch/watcher/attach.h"
#include "record/sources/function_watch/watcher/explain.h"
#include "record/sources/function_watch/watcher/holds.h"
#include "record/sources/function_watch/watcher/jump_calls.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/processes.h"
#include "record/sources/function_watch/watcher/samples.h"
#include "record/sources/function_watch/watcher/stops.h"
#include "record/sources/function_watch/watcher/strays.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ROUND_MS = 10,
    PRESSING_ROUND_MS = 1,
};

#define ABSENCE_WARNING_NS (2 * SECOND_NS)
/* How long the recorder is kept waiting for a thread that cannot stop, or for a warning. */
#define FINISH_PATIENCE_NS (2 * SECOND_NS)

static int signal_fd;
static bool is_ending, owes_finish_reply;
static int64_t launched_ns;

static void take_signals(void)
{
    sigset_t taken;
    sigfillset(&taken);
    sigprocmask(SIG_SETMASK, &taken, NULL);
    /* An inherited SIG_IGN would silence the reports of stops. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGINT);
    signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A breakpoint takes a descriptor for each thread and CPU. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void take_request(void)
{
    struct request request = {0};
    ssize_t bytes = recv(WATCHER_SOCKET_FD, &request, sizeof request, MSG_DONTWAIT);
    if (bytes != sizeof request) {
        is_ending |= bytes >= 0 || errno != EAGAIN;
    } else if (request.kind == REQUEST_FINISH) {
        is_ending = owes_finish_reply = true;
    } else if (request.kind == REQUEST_LAUNCHED) {
        launched_ns = monotonic_ns();
        outbox_reply(processes_follow_launched(request.pid, request.path));
    } else if (request.kind == REQUEST_RUNNING) {
        outbox_reply(attach_to_family(request.pid));
    }
    outbox_flush();
}

static void do_chores(void)
{
    processes_mark_gone();
    /* Once exits go unseen, a call that has returned would pass for an abandoned one. */
    if (!processes_are_being_left())
        calls_inspect_stacks();
    samples_take();
    calls_drop_overwritten();
    calls_report_long();
    array_each (thread, threads_all())
        calls_report_if_long((*thread)->pid, (*thread)->tid, &(*thread)->call);
    if (!rings_are_open() && !is_ending)
        strays_look();
    processes_update();
    askers_tend();
    explain_check(launched_ns && !is_ending && monotonic_ns() - launched_ns > ABSENCE_WARNING_NS);
    outbox_flush();
}

static void run_round(void)
{
    static bool has_more_stops;
    static int64_t chores_ns;
    struct pollfd sources[] = {{.fd = signal_fd, .events = POLLIN},
                               {.fd = is_ending ? -1 : WATCHER_SOCKET_FD, .events = POLLIN},
                               {.fd = rings_fd(), .events = POLLIN},
                               {.fd = askers_fd(), .events = POLLIN}};
    int round_ms = jump_calls_are_pressing() ? PRESSING_ROUND_MS : ROUND_MS;
    int ready = holds_poll(sources, COUNT_OF(sources), has_more_stops ? 0 : round_ms);
    struct signalfd_siginfo signal;
    if (sources[0].revents && read(signal_fd, &signal, sizeof signal) > 0)
        is_ending |= signal.ssi_signo != SIGCHLD;
    has_more_stops = stops_take();
    if (sources[1].revents)
        take_request();
    if (sources[3].revents)
        askers_answer();
    if (!ready || sources[2].revents || monotonic_ns() - chores_ns > round_ms * MILLISECOND_NS) {
        do_chores();
        chores_ns = monotonic_ns();
    }
}

static bool has_threads(void)
{
    threads_remove_ended();
    return threads_all()->count;
}

static void finish(void)
{
    do_chores();
    processes_leave();
    do_chores();
    calls_abandon(0, 0);
    for (int64_t start_ns = monotonic_ns(); (has_threads() || (owes_finish_reply && explain_is_busy())) &&
                                            monotonic_ns() - start_ns < FINISH_PATIENCE_NS;)
        run_round();
    if (owes_finish_reply)
        outbox_reply(search_state()->first_home ? 0 : explain_absence());
    /* A thread in vfork or waiting for a disk stops late, and must not be left with its traps. */
    while (!outbox_flush() || has_threads())
        run_round();
}

int main(int count, char **arguments)
{
    if (count != 5) {
        fputs(WATCHER_NAME " is run by `judder record --frame-on` and `--frame-call`.\n", stderr);
        return 2;
    }
    take_signals();
    allow_many_descriptors();
    struct debug_options debug = {.folder = arguments[3][0] ? arguments[3] : NULL,
                                  .debuginfod = !strcmp(arguments[4], "debuginfod")};
    search_start(arguments[1], !strcmp(arguments[2], "calls"), &debug);
    int rc = askers_listen();
    outbox_reply(rc ? rc : getpid());
    outbox_flush();
    while (!is_ending)
        run_round();
    finish();
    _exit(0);
}
