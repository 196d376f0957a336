/* The JVM's row: what --jvm asks of the agent, and how that gets into a launched or a running JVM. */
#include "base/error.h"
#include "os/cpu_time.h"
#include "os/perf_event.h"
#include "os/procfs.h"
#include "record/runtimes/jvm/java_attach.h"
#include "record/runtimes/jvm/java_events.h"
#include "record/runtimes/runtimes.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    USUAL_ALLOC_INTERVAL_BYTES = 512 << 10,
    /* Each sample interrupts a Java thread twice, for the sampler and for the agent. This rate is the usual
     * kernel's tick, which the agent gets nearly for free. */
    FRAMELESS_HZ = 250,
};

struct jvm {
    struct recording *recording;
    char *agent_path;
    struct java_settings settings;
    struct java_events *events;
};

/* Gives the agent's path in this installation, which the caller frees. */
static int find_agent(char **out)
{
    char *folder;
    int rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    char *path = string_format("%s/%s/" JAVA_AGENT_FILE, folder, (const char *)getauxval(AT_PLATFORM));
    free(folder);
    if (!access(path, R_OK)) {
        *out = path;
        return 0;
    }
    free(path);
    return fail(-ENOENT,
                "this judder was built without JDK headers, so it has no agent for the JVM; install a JDK "
                "(default-jdk-headless) or set JAVA_HOME, and build judder again");
}

static bool has_agent(void)
{
    char *path = NULL;
    int rc = find_agent(&path);
    free(path);
    return rc >= 0;
}

static int check_method(const struct judder_record_options *options)
{
    const char *method = watched_function(options);
    if (!method)
        return 0;
    const char *dot = memrchr(method, '.', strcspn(method, "("));
    if (!dot || dot == method || !strcspn(dot + 1, "(") ||
        strlen(method) >= sizeof((struct java_settings *)NULL)->method)
        return fail(-EINVAL,
                    "with --jvm, frames come from a method with its class, such as pkg.Class.method");
    return options->process
               ? fail(-ENOTSUP,
                      "frames from a method need a breakpoint, and a running JVM grants none; launch it "
                      "with `judder record --jvm --frame-on METHOD -- java ...`")
               : 0;
}

static int plan_jvm(const struct judder_record_options *options, struct recording_plan *plan)
{
    bool has_java_state =
        options->states >= JUDDER_STATE_JAVA_BLOCKED && options->states <= JUDDER_STATE_JAVA_TIMED_WAITING;
    if (has_java_state)
        plan->states = JUDDER_STATE_BLOCKED;
    if (!(options->flags & JUDDER_RECORD_JVM)) {
        if (getenv(JAVA_AGENT_VARIABLE)) /* from a recording of this recorder */
            array_push(&plan->variables, string_copy(JAVA_AGENT_VARIABLE "="));
        return has_java_state && options->states != JUDDER_STATE_JAVA_BLOCKED
                   ? fail(-EINVAL, "WAITING and TIMED_WAITING are Java's states, and need --jvm")
                   : 0;
    }
    plan->needs_sampler = plan->sampling.has_agent = true;
    plan->sampling.hz = options->hz ? options->hz : FRAMELESS_HZ;
    plan->arena.record_flags.sampling_bytes = options->alloc_interval_bytes ? options->alloc_interval_bytes
                                              : options->flags & JUDDER_RECORD_ALLOCATIONS
                                                  ? USUAL_ALLOC_INTERVAL_BYTES
                                                  : 0;
    return check_method(options);
}

static struct java_settings settings_of(const struct judder_record_options *options,
                                        const struct recording_plan *plan)
{
    bool has_perf = !perf_events_denial();
    int64_t period_ns = SECOND_NS / (options->hz ? options->hz : DEFAULT_HZ);
    struct java_settings settings = {
        (plan->sampling.wants_running ? JAVA_WANTS_SAMPLES : 0) |
            (plan->sampling.wants_blocked ? JAVA_WANTS_SNAPSHOTS : 0) |
            (options->flags & JUDDER_RECORD_LOCKS ? JAVA_WANTS_LOCKS : 0) |
            (options->flags & JUDDER_RECORD_LOSSLESS ? JAVA_WANTS_NO_LOSS : 0) |
            (options->frame_call ? JAVA_WANTS_CALLS : 0) |
            (has_perf           ? JAVA_MAY_USE_PERF
             : options->process ? JAVA_WANTS_ALL_THREADS
                                : 0),
        has_perf ? period_ns : MAX(period_ns, cpu_time_tick_ns()),
        .frameless_period_ns = MAX(SECOND_NS / plan->sampling.hz, has_perf ? 0 : cpu_time_tick_ns()),
        .alloc_interval_bytes = (int64_t)plan->arena.record_flags.sampling_bytes};
    if (watched_function(options))
        snprintf(settings.method, sizeof settings.method, "%s", watched_function(options));
    return settings;
}

static char *spell_settings(const struct java_settings *settings)
{
    return string_format("%u:%" PRId64 ":%" PRId64 ":%" PRId64 ":%s", settings->flags, settings->period_ns,
                         settings->frameless_period_ns, settings->alloc_interval_bytes, settings->method);
}

static int open_jvm(struct recording *recording, void **self)
{
    if (!(recording->options->flags & JUDDER_RECORD_JVM))
        return 0;
    struct jvm *jvm = *self = memory_zeroed(1, sizeof *jvm);
    *jvm = (struct jvm){recording, .settings = settings_of(recording->options, &recording->plan)};
    int rc = find_agent(&jvm->agent_path);
    if (rc < 0)
        return rc;
    if (recording->running_pid)
        return java_attach_check(recording->running_pid);
    char *settings = spell_settings(&jvm->settings);
    array_push(&recording->plan.variables,
               string_format(JAVA_AGENT_VARIABLE "=-agentpath:%s=%s", jvm->agent_path, settings));
    free(settings);
    return 0;
}

static uint64_t seccomp_filters(pid_t pid)
{
    return procfs_status_number(pid, pid, "Seccomp", 10) +
           procfs_status_number(pid, pid, "Seccomp_filters", 10);
}

/* The first load brings the probe, so that a second recorder is turned away before it disturbs the first. */
static int attach_agent(void *self)
{
    struct jvm *jvm = self;
    struct recording *recording = jvm->recording;
    pid_t pid = recording->running_pid;
    if (!pid)
        return 0;
    /* A sandbox that judder is not in may kill a process that opens a perf event. */
    if (seccomp_filters(pid) > seccomp_filters(getpid()))
        jvm->settings.flags &= ~(unsigned)JAVA_MAY_USE_PERF;
    int rc = arena_host_attach(&recording->host, pid, recording->plan.arena);
    if (rc == -ENOENT && (rc = java_attach_load(pid, jvm->agent_path, "")) >= 0)
        rc = arena_host_attach(&recording->host, pid, recording->plan.arena);
    if (rc == -EBUSY)
        error_set("another recorder is recording it, and a JVM serves one at a time");
    char *settings = spell_settings(&jvm->settings);
    rc = rc < 0 ? rc : java_attach_load(pid, jvm->agent_path, settings);
    free(settings);
    /* That took long, and is no part of the recording. */
    timebase_start(&recording->timebase, recording->timebase.use_counter);
    return rc < 0 ? fail(rc, "cannot attach to the JVM in process %d: %s", pid, error_message()) : 0;
}

static void read_agents(void *self)
{
    struct jvm *jvm = self;
    struct recording *recording = jvm->recording;
    jvm->events =
        java_events_open(recording->options, &jvm->settings, &recording->pipeline, &recording->timebase);
}

static int finish_jvm(void *self)
{
    const struct jvm *jvm = self;
    int rc = java_events_finish(jvm->events, jvm->recording->pipeline.writer);
    if (rc >= 0 && java_events_lack_calls(jvm->events))
        recording_warn_of_no_calls(jvm->recording);
    return rc;
}

static void close_jvm(void *self)
{
    struct jvm *jvm = self;
    java_events_free(jvm->events);
    free(jvm->agent_path);
    free(jvm);
}

static const struct record_source jvm_source = {
    .plan = plan_jvm,
    .open = open_jvm,
    .follow = attach_agent,
    .begin = read_agents,
    .finish = finish_jvm,
    .close = close_jvm,
};

static bool has_signed(const struct wire_arena *arena)
{
    return arena->header.java_sign == WIRE_JAVA_SIGN;
}

static char *advise(void)
{
    return string_format("the program runs a JVM; %s",
                         has_agent() ? "add --jvm to see its Java methods, objects, locks and collections"
                                     : error_message());
}

static struct diagnosis examine(void)
{
    if (has_agent())
        return (struct diagnosis){"--jvm", HEALTH_OK, string_copy("an agent for HotSpot"), NULL};
    return (struct diagnosis){"--jvm", HEALTH_REDUCED, string_copy("no agent, so Java methods get no names"),
                              "build judder with a JDK installed"};
}

const struct runtime jvm_runtime = {
    .source = &jvm_source,
    .examine = examine,
    .agent_flag = JUDDER_RECORD_JVM,
    .is_loaded_in = java_is_loaded_in,
    .has_signed = has_signed,
    .advise = advise,
};
