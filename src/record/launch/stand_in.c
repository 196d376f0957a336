#include "record/launch/stand_in.h"

#include "base/error.h"
#include "base/units.h"
#include "record/launch/launch.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char program_pid[16];

/* An exec keeps our children and our blocked signals, and ends every thread and source of the recording. */
static void start_anew(void)
{
    execv("/proc/self/exe", (char *[]){"judder", STAND_IN_ARGUMENT, program_pid, NULL});
}

void stand_in_prepare(pid_t program)
{
    if (program)
        snprintf(program_pid, sizeof program_pid, "%d", program);
    memory_set_last_resort(program ? start_anew : NULL);
}

int stand_in_run(const char *pid)
{
    uint64_t program = 0;
    if (parse_whole_number(pid, 1, INT32_MAX, &program) < 0 ||
        waitid(P_PID, (id_t)program, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT))
        return fail(-ECHILD, STAND_IN_ARGUMENT " is for judder's own use");
    prctl(PR_SET_NAME, "judder");
    fputs("judder: warning: the recording has ended; the program runs on\n", stderr);
    struct launch launch;
    int rc = launch_take_over(&launch, (pid_t)program);
    while (rc >= 0 && !(getpid() == 1 ? launch_is_over(&launch) : launch.has_exited))
        launch_stand_by(&launch);
    launch_close(&launch);
    return rc;
}
