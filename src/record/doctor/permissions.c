#include "record/doctor/permissions.h"

#include "os/perf_event.h"
#include "os/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/statvfs.h>

/* The kernel's own refusal is EACCES, and a filter's is not. A container cannot change the kernel's settings.
 */
static bool is_in_container(int perf_errno)
{
    struct statvfs settings;
    return perf_errno != EACCES || (!statvfs("/proc/sys/kernel", &settings) && settings.f_flag & ST_RDONLY);
}

const char *perf_remedy(int perf_errno)
{
    if (perf_errno == ENOMEM)
        return "raise `ulimit -l`, or end other recordings";
    if (perf_errno == EMFILE)
        return "raise the hard limit of `ulimit -n`";
    if (!perf_events_denial())
        return "run judder as root or as the program's user";
    if (procfs_kernel_setting("perf_event_paranoid", 2) <= 2)
        return "let the sandbox allow perf_event_open (Docker: --cap-add PERFMON)";
    /* Levels above 2 are Debian's and Ubuntu's own, and yield only to CAP_SYS_ADMIN. */
    if (is_in_container(perf_errno))
        return "be root in a container with CAP_SYS_ADMIN (Docker: --cap-add SYS_ADMIN); PERFMON is enough "
               "only "
               "after `sudo sysctl kernel.perf_event_paranoid=2` on the host";
    return "run `sudo sysctl kernel.perf_event_paranoid=2`";
}

const char *ptrace_remedy(void)
{
    return procfs_kernel_setting("yama/ptrace_scope", 0)
               ? "launch the program with `judder record`, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
               : "run judder as root or as the program's user";
}

char *describe_reduction(const struct sampler_options *asked, const struct sampler_reach *reach)
{
    const char *waits = !asked->wants_blocked    ? "no waits are wanted"
                        : !reach->has_waits      ? "there are no waits"
                        : reach->has_wait_stacks ? "waits are timed to about 1 ms"
                                                 : "waits are timed to about 1 ms and have no stacks";
    if (!reach->perf_errno && asked->wants_blocked && !reach->has_wait_stacks)
        return string_format("the program's memory is closed to us, so waits have no stacks; to get them, %s",
                             ptrace_remedy());
    if (!reach->perf_errno || !(asked->wants_running || asked->wants_blocked))
        return NULL;
    char samples[64] = "there are no CPU samples";
    if (reach->hz)
        snprintf(samples, sizeof samples,
                 reach->samples_only_scripts ? "CPU samples have only a script's functions, at %u Hz,"
                                             : "CPU samples come from timers at %u Hz",
                 reach->hz);
    return string_format(
        "perf events are denied (%s), so %s and %s; to get them back, %s, or see `judder doctor`",
        strerror(reach->perf_errno), samples, waits, perf_remedy(reach->perf_errno));
}
