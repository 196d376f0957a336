#include "record/doctor/doctor.h"

#include "base/error.h"
#include "base/units.h"
#include "os/cpu_time.h"
#include "os/perf_event.h"
#include "os/procfs.h"
#include "os/remote_memory.h"
#include "record/doctor/permissions.h"
#include "record/launch/environment.h"
#include "record/runtimes/runtimes.h"
#include "record/sources/sampler/perf/sampler_events.h"
#include "record/timebase.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void add(diagnosis_array *diagnoses, const char *name, enum health health, char *finding,
                const char *remedy)
{
    array_push(diagnoses, (struct diagnosis){name, health, finding, remedy});
}

struct child_access {
    bool can_read, can_trace;
};

static struct child_access try_on_child(void)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(10);
        _exit(0);
    }
    struct child_access access = {0};
    if (child < 0)
        return access;
    char byte;
    access.can_read = procfs_system_call(child, child, &(struct system_call){0}) >= 0 &&
                      remote_memory_read(child, (uintptr_t)&access, &byte, 1);
    access.can_trace = !ptrace(PTRACE_SEIZE, child, NULL, NULL);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return access;
}

static void examine_sampling(diagnosis_array *diagnoses, int perf_errno, struct child_access access)
{
    const char *remedy = perf_errno ? perf_remedy(perf_errno) : NULL;
    bool has_times = procfs_scheduler_times(getpid(), getpid(), &(struct scheduler_times){0});
    if (perf_errno && !has_times)
        add(diagnoses, "samples", HEALTH_MISSING, string_copy("neither perf events nor /proc/PID/schedstat"),
            remedy);
    else if (perf_errno)
        add(diagnoses, "samples", HEALTH_REDUCED,
            string_format(
                "perf events are denied (%s); CPU timers give %ld Hz, and only in launched programs",
                strerror(perf_errno), SECOND_NS / cpu_time_tick_ns()),
            remedy);
    else
        add(diagnoses, "samples", HEALTH_OK,
            string_format("perf events, at up to %ld Hz",
                          MIN(procfs_kernel_setting("perf_event_max_sample_rate", HIGHEST_HZ), HIGHEST_HZ)),
            NULL);
    add(diagnoses, "kernel time", HEALTH_OK,
        string_copy(perf_events_see_kernel() ? "sampled directly"
                                             : "found from the samples that do not come"),
        NULL);

    if (perf_errno && !has_times)
        add(diagnoses, "waits", HEALTH_MISSING, string_copy("neither perf events nor /proc/PID/schedstat"),
            remedy);
    else if (!access.can_read)
        add(diagnoses, "waits", HEALTH_REDUCED,
            string_copy("without stacks, since a child's memory cannot be read"),
            "allow ptrace: kernel.yama.ptrace_scope at most 1 (Docker: --cap-add SYS_PTRACE)");
    else
        add(diagnoses, "waits", perf_errno ? HEALTH_REDUCED : HEALTH_OK,
            string_copy(perf_errno ? "polled, to about 1 ms" : "every switch, with stacks"), remedy);

    struct rlimit locked;
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    uint64_t each = geteuid() ? MIN(locked.rlim_cur, UINT32_MAX) / (uint64_t)cpus +
                                    (uint64_t)procfs_kernel_setting("perf_event_mlock_kb", 0) * 1024
                              : UINT32_MAX;
    if (!perf_errno && each < 1 << 20)
        add(diagnoses, "buffers", HEALTH_REDUCED,
            string_format("%s for each of %ld processors, so high rates may miss samples",
                          spell_size(each).text, cpus),
            "raise `ulimit -l`");
}

static void examine_functions(diagnosis_array *diagnoses, int perf_errno, struct child_access access)
{
    const char *otherwise = !perf_errno        ? "through perf events"
                            : access.can_trace ? "through ptrace, which stops the thread at each call"
                                               : "not at all, since ptrace is denied too";
    add(diagnoses, "--frame-on", perf_errno ? HEALTH_REDUCED : HEALTH_OK,
        string_format("through a jump; in running, static and Go programs %s", otherwise),
        perf_errno ? perf_remedy(perf_errno) : NULL);

    if (procfs_kernel_setting("yama/ptrace_scope", 0) > 0 && geteuid())
        add(diagnoses, "-p", HEALTH_REDUCED,
            string_copy("Yama closes the memory of running programs, so their waits have no stacks"),
            ptrace_remedy());
    else
        add(diagnoses, "-p", perf_errno ? HEALTH_REDUCED : HEALTH_OK,
            string_format("attaches to %s%s", geteuid() ? "this user's programs" : "any program",
                          perf_errno ? ", but without CPU samples" : ""),
            perf_errno ? perf_remedy(perf_errno) : NULL);
}

static void examine_installation(diagnosis_array *diagnoses)
{
    char *folder;
    if (environment_library_folder(&folder) < 0) {
        add(diagnoses, "present calls", HEALTH_MISSING, string_copy(error_message()), NULL);
        return;
    }
    char *layer = string_format("%s/vulkan/implicit_layer.d", folder);
    bool has_layer = !access(layer, R_OK);
    add(diagnoses, "present calls", has_layer ? HEALTH_OK : HEALTH_REDUCED,
        string_copy(has_layer ? "SDL, GLX, EGL and Vulkan" : "SDL, GLX and EGL, but not Vulkan"),
        has_layer ? NULL : "build judder with the Vulkan headers installed");
    free(layer);
    free(folder);
}

void doctor_examine(diagnosis_array *diagnoses)
{
    int perf_errno = perf_events_denial();
    struct child_access access = try_on_child();
    bool has_counter = time_stamp_counter_is_trusted();
    add(diagnoses, "zones", has_counter ? HEALTH_OK : HEALTH_REDUCED,
        string_copy(
            has_counter
                ? "timed by the time-stamp counter"
                : "timed by clock_gettime, which costs more; the time-stamp counter is not trusted here"),
        NULL);
    examine_installation(diagnoses);
    struct sampler_options usual = {.hz = DEFAULT_HZ, .wants_running = true, .wants_blocked = true};
    examine_sampling(diagnoses, perf_errno ?: -sampler_events_try(&usual), access);
    examine_functions(diagnoses, perf_errno, access);
    runtimes_examine(diagnoses);
}

void diagnoses_free(diagnosis_array *diagnoses)
{
    array_each (diagnosis, diagnoses)
        free(diagnosis->finding);
    array_free(diagnoses);
}
