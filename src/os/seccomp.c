#include "os/seccomp.h"

#include "os/procfs.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

uint32_t seccomp_filter_count(pid_t pid, pid_t tid)
{
    uint64_t count = procfs_status_number(pid, tid, "Seccomp_filters", 10);
    return (uint32_t)(count ? count : procfs_status_number(pid, tid, "Seccomp", 10));
}

bool seccomp_forbids(bool (*calls)(unsigned argument), unsigned argument)
{
    if (!seccomp_filter_count(getpid(), gettid()))
        return false;
    /* Unlike fork(), this runs no handlers, and the child's end raises no signal and satisfies no wait(). */
    pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGSYS, SIG_DFL);
        syscall(SYS_exit_group, !calls(argument));
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, (int)__WCLONE) < 0 && errno == EINTR)
        continue;
    return status != 0;
}
