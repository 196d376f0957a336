#include "app/cli/viewer.h"

#include "app/cli/commands.h"
#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

const struct option_spec viewer_options[] = {
    {"port", "N", "serve the viewer on this port, not on any free one",
     STORE_NUMBER(viewer, port, 0, UINT16_MAX)},
    {"no-open", NULL, "only print the viewer's address, and open no browser",
     STORE_FLAG(viewer, opens_no_browser)},
    {0},
};

/* The browser gets a session of its own, and none of our input or output, so that it outlives us quietly. */
static _Noreturn void run_opener(int line, const char *address)
{
    char go;
    int nothing = open("/dev/null", O_RDWR);
    setsid();
    dup2(line, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (read(STDIN_FILENO, &go, 1) != 1)
        _exit(0);
    int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDOUT_FILENO, STDIN_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    execlp("xdg-open", "xdg-open", address, NULL);
    dprintf(errors, "judder: warning: cannot run xdg-open: %s; open the address in a browser\n",
            strerror(errno));
    _exit(1);
}

int viewer_prepare(struct viewer *viewer)
{
    int ends[2], rc = server_listen(&viewer->server, (uint16_t)viewer->port);
    if (rc < 0 || viewer->opens_no_browser || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return rc;
    pid_t child = fork();
    if (!child && !fork())
        run_opener(ends[1], server_entrance(viewer->server));
    if (!child)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[1]);
    viewer->opener = ends[0];
    return 0;
}

static sigset_t ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

int viewer_start(struct viewer *viewer, struct capture *capture, struct capture *old_capture,
                 bool is_recording)
{
    /* The server's threads inherit this. */
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int rc = server_start(viewer->server, capture, old_capture, &viewer->settings, is_recording);
    if (rc >= 0 && viewer->opener)
        send(viewer->opener, "", 1, MSG_NOSIGNAL);
    return rc;
}

int viewer_wait(struct viewer *viewer, bool needs_page)
{
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (bool has_failed = false, has_data;
         (!needs_page || server_is_watched(viewer->server)) &&
         sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = SECOND_NS / 10}) < 0;) {
        if (has_failed || server_check(viewer->server, &has_data) >= 0)
            continue;
        if (!has_data)
            return -EIO;
        print_warning(NULL, error_message());
        has_failed = true;
    }
    /* A second one ends the wait for a slow request. */
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    return 0;
}

void viewer_close(struct viewer *viewer)
{
    if (viewer->opener)
        close(viewer->opener);
    server_close(viewer->server);
    array_free(&viewer->settings);
}
